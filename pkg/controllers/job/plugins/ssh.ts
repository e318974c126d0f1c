/** Lets a Job's pods log in to each other. */
import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import sshpk from 'sshpk';
import { type Container, defineKind, type PodSpec } from '../../../api/core.ts';
import { addVolume, initContainer, showFiles, userOf } from './additions.ts';
import { allContainers, checkData, definePlugin, hostsOf, type PodDraft } from './plugin.ts';

const Secrets = defineKind('v1', 'Secret', 'secrets', 'Namespaced');
const HOME = '/root/.ssh';
const FILES = ['id_rsa', 'id_rsa.pub', 'authorized_keys', 'config'];

const COPY_KEYS =
  'umask 077 && mkdir -p /ssh-to/.ssh && cp -L /ssh-from/.ssh/* /ssh-to/.ssh && chmod 600 /ssh-to/.ssh/*';

const base64 = (text: string): string => Buffer.from(text).toString('base64');
/** OpenSSH refuses a key with CRLF, or without a last newline. */
const asFile = (text: string): string => base64(`${text.replaceAll('\r', '').trim()}\n`);

function keyFiles(privateKey: string, given?: string): Record<string, string> {
  const publicKey = asFile(
    given ||
      sshpk
        .parsePrivateKey(privateKey, 'auto', { filename: '--ssh-private-key' })
        .toPublic()
        .toString('ssh')
        .split(' ', 2)
        .join(' '),
  );
  return { id_rsa: asFile(privateKey), 'id_rsa.pub': publicKey, authorized_keys: publicKey };
}

async function newKeyFiles(): Promise<Record<string, string>> {
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  return keyFiles(privateKey.export({ type: 'pkcs1', format: 'pem' }).toString());
}

/** An image's own user is not known here, so then the path tells whose keys they are. */
function keysAreRoots(spec: PodSpec, container: Container, path: string): boolean {
  const user = userOf(spec, container);
  return user === 'root' ? !path.startsWith('/home/') : !user && path.startsWith('/root/');
}

/**
 * The Secret's files belong to root. Another user can read them only if everyone can, while root's ssh refuses
 * a key of its own that others can read. So each container gets the mode that suits its user.
 */
function giveKeys(pod: PodDraft, secretName: string, mountPath: string): void {
  const { spec } = pod;
  const items = FILES.map((key) => ({ key, path: `.ssh/${key}` }));
  const secret = (defaultMode: number) =>
    addVolume(pod, secretName, { secret: { secretName, items, defaultMode } });
  const show = (containers: Container[], name: string) => {
    for (const container of containers) showFiles(container, { name, mountPath, subPath: '.ssh' }, FILES);
  };
  const roots = allContainers(pod).filter((container) => keysAreRoots(spec, container, mountPath));
  const others = allContainers(pod).filter((container) => !roots.includes(container));
  if (others.length > 0) show(others, secret(0o644));
  if (roots.length === 0) return;
  const source = secret(0o600);
  if (typeof spec.securityContext?.fsGroup !== 'number') {
    show(roots, source);
    return;
  }

  // The kubelet lets fsGroup read every file of a volume, whatever its mode. Only a later copy can be private.
  const copy = addVolume(pod, `${secretName}-copy`, { emptyDir: { medium: 'Memory' } });
  const model = roots.find((container) => spec.containers.includes(container)) ?? roots[0]!;
  const copier = initContainer(pod, 'copy-ssh-keys', model, COPY_KEYS);
  copier.volumeMounts = [
    { name: source, mountPath: '/ssh-from' },
    { name: copy, mountPath: '/ssh-to' },
  ];
  spec.initContainers = [copier, ...(spec.initContainers ?? [])];
  show(roots, copy);
}

export const ssh = definePlugin({
  defaults: { 'ssh-key-file-path': HOME, 'ssh-private-key': '', 'ssh-public-key': '', 'ssh-port': 22 },
  create(args, job) {
    const {
      'ssh-key-file-path': mountPath,
      'ssh-private-key': privateKey,
      'ssh-public-key': publicKey,
    } = args;
    if (publicKey && !privateKey) throw new Error('--ssh-public-key needs --ssh-private-key');
    const entries = job.tasks
      .flatMap((task) => hostsOf(job, task))
      .map((host) => `Host ${host.split('.')[0]} ${host}\n  HostName ${host}\n  Port ${args['ssh-port']}\n`);
    const config = `StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n${entries.join('')}`;
    checkData('Secret', { config });
    const name = `${job.metadata.name}-ssh`;
    const data = { config: base64(config), ...(privateKey && keyFiles(privateKey, publicKey)) };
    const rootless = job.tasks.find(({ template: { spec } }) =>
      spec.containers.every((container) => userOf(spec, container) === 'other'),
    );
    if (rootless && mountPath === HOME) {
      job.notices.push(
        `task ${rootless.name} does not run as root, so ssh will not look in ${HOME}: set --ssh-key-file-path`,
      );
    }
    return {
      companions: [{ kind: Secrets, name, data, generate: privateKey ? undefined : newKeyFiles }],
      decorate: (pod) => giveKeys(pod, name, mountPath),
    };
  },
});
