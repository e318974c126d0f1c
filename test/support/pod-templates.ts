/** Valid pod specs that get in a Job plugin's way, and what would keep the resulting pod from working. */
import fc from 'fast-check';

const ray = ['--head=master', '--headContainer=c0', '--workerContainer=c0'];
const pytorch = ['--wait-master-enabled=true'];
export const PLUGINS = [
  { env: [] },
  { svc: [] },
  { ssh: [] },
  { ssh: ['--ssh-key-file-path=/home/user/.ssh'] },
  { pytorch },
  { tensorflow: ['--chief=master'] },
  { mpi: [] },
  { ray },
  { env: [], pytorch, tensorflow: [], mpi: [], ray },
];

const optional = (...values) => fc.constantFrom(undefined, ...values);
const PORTS = [22, 23456, 6379, 8265, 80].map((containerPort) => ({ containerPort }));
const NAMED_PORTS = ['mpijob-port', 'pytorchjob-port', 'gcs'].map((name, index) => ({
  name,
  containerPort: 9000 + index,
}));
const RESTRICTED = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] }, runAsNonRoot: true };

const container = fc.record({
  securityContext: optional({ runAsUser: 0 }, { runAsUser: 1000 }, { privileged: true }, RESTRICTED),
  resources: optional({ limits: { cpu: '1', 'nvidia.com/gpu': '1' } }),
  env: optional([{ name: 'RANK', value: '7' }]),
  paths: fc.subarray(['/etc/volcano', '/etc/volcano/own', '/root/.ssh/', '/root/.ssh/config', '/data'], {
    maxLength: 2,
  }),
});

export const podSpecs = fc
  .record({
    containers: fc.array(container, { minLength: 1, maxLength: 3 }),
    initContainers: fc.array(fc.tuple(container, optional('Always')), { maxLength: 2 }),
    ports: fc.shuffledSubarray([...PORTS, ...NAMED_PORTS], { maxLength: 4 }),
    volume: fc.constantFrom('data', 'j-svc', 'j-ssh'),
    hostNetwork: optional(true),
    dnsPolicy: optional('ClusterFirst'),
    securityContext: optional(
      { fsGroup: 2000 },
      { fsGroup: 0, runAsUser: 0 },
      { fsGroup: 2000, runAsUser: 1000 },
      { runAsNonRoot: true },
    ),
  })
  .map(({ containers, initContainers, ports, volume, ...rest }) => {
    const build = ({ paths, ...fields }, name) => ({
      name,
      image: 'busybox',
      volumeMounts: paths.map((mountPath) => ({ name: volume, mountPath })),
      ...fields,
    });
    return {
      ...rest,
      volumes: [{ name: volume, emptyDir: {} }],
      containers: containers.map((each, index) => ({
        ...build(each, `c${index}`),
        ports: ports.filter((_, position) => position % containers.length === index),
      })),
      initContainers: initContainers.map(([each, restartPolicy], index) => ({
        ...build(each, ['wait-for-master', 'copy-ssh-keys'][index]),
        restartPolicy,
      })),
    };
  });

const everyContainer = (spec) => [...(spec.initContainers ?? []), ...spec.containers];

/** Faults that the API server lets through, and that a kubelet, a resolver or ssh would not. */
export function problemsOf(spec, template, plugins) {
  const problems = [];
  if (plugins.includes('svc') && spec.hostNetwork && spec.dnsPolicy !== 'ClusterFirstWithHostNet')
    problems.push('host names do not resolve');
  for (const { name, securityContext, volumeMounts = [] } of everyContainer(spec)) {
    const own = everyContainer(template).find((each) => each.name === name);
    const { runAsUser, runAsNonRoot, fsGroup } = { ...spec.securityContext, ...securityContext };
    const mounts = volumeMounts.map((mount) => ({
      path: mount.mountPath.replace(/\/$/, ''),
      ...spec.volumes.find((volume) => volume.name === mount.name),
    }));
    const ownPaths = own?.volumeMounts.map(({ mountPath }) => mountPath.replace(/\/$/, '')) ?? [];
    const added = mounts.filter((mount) => mount.name !== template.volumes[0].name);
    if (mounts.length - added.length !== ownPaths.length) problems.push(`${name} lost a mount`);
    for (const { path, secret, configMap } of added) {
      if (ownPaths.includes(path)) problems.push(`${name} has two mounts at ${path}`);
      if ((secret || configMap) && ownPaths.some((each) => each.startsWith(`${path}/`)))
        problems.push(`${name} mounts inside the read-only ${path}`);
      if (!secret || !own) continue;
      const shared = fsGroup !== undefined || secret.defaultMode & 0o077;
      const isRoot = runAsUser === 0 || (runAsUser === undefined && !runAsNonRoot);
      if (isRoot && path.startsWith('/root/') && shared) problems.push(`ssh refuses the key of ${name}`);
      if (!isRoot && !shared) problems.push(`${name} cannot read its key`);
    }
    const has = (part) => mounts.some(({ path }) => path.includes(part));
    if (own && plugins.includes('ssh') && !has('/.ssh')) problems.push(`${name} has no keys`);
    if (own && plugins.includes('svc') && !has('/etc/volcano')) problems.push(`${name} has no hosts`);
    const { image } = everyContainer(spec).find((each) => each.name === name);
    if (image !== 'busybox' && runAsNonRoot && runAsUser === undefined)
      problems.push(`the kubelet refuses to start ${name} as root`);
  }
  return problems;
}
