/** Lets a Job's pods log in to each other. */
import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import sshpk from 'sshpk';
import { defineKind } from '../../../api/core.ts';
import { allContainers, checkData, definePlugin, hostsOf, mount } from './plugin.ts';

const Secrets = defineKind('v1', 'Secret', 'secrets', 'Namespaced');
const HOME = '/root/.ssh';
const FILES = ['id_rsa', 'id_rsa.pub', 'authorized_keys', 'config'];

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
    const items = FILES.map((key) => ({ key, path: `.ssh/${key}` }));
    // The files belong to root, so another user can read them only if everyone can.
    const volume = {
      name,
      secret: { secretName: name, items, defaultMode: mountPath === HOME ? 0o600 : 0o644 },
    };
    return {
      companions: [{ kind: Secrets, name, data, generate: privateKey ? undefined : newKeyFiles }],
      decorate: (pod) => mount(pod, allContainers(pod), volume, { mountPath, subPath: '.ssh' }),
    };
  },
});
