/** In a history with the setting, pods share a few disks, and each node attaches that many. */
import { Pods } from '../../../../pkg/api/core.ts';
import { attachLimit, boundClaim, mounts, nodeTerms } from '../../storage.ts';
import { between, oneIn, oneOf } from '../arbitraries.ts';
import { nameOf, takesRoom } from '../cluster.ts';

const DISKS = {
  first: {},
  second: {},
  zonal: { on: nodeTerms('zone', 'a') },
  exclusive: { accessModes: ['ReadWriteOncePod'] },
};
/** Later nodes attach any number. */
const LIMITED = ['node-0', 'node-1', 'node-2'];

const diskOf = ({ spec }) => spec.volumes?.[0].persistentVolumeClaim.claimName;

/** Whether the pod may join these `[pod, name of its node]` pairs. */
function mayMount({ settings }, pod, nodeName, others) {
  const disk = diskOf(pod);
  if (!disk) return true;
  if (disk === 'exclusive' && others.some(([other]) => diskOf(other) === disk)) return false;
  const attached = others.flatMap(([other, host]) => (host === nodeName && diskOf(other)) || []);
  return !LIMITED.includes(nodeName) || new Set([disk, ...attached]).size <= settings.attaches;
}

/** Whether the pod, which names its node, can have its disk beside the pods on nodes. */
export function hasItsDisk(run, pod) {
  const others = run.world.list(Pods).filter((each) => takesRoom(each) && nameOf(each) !== nameOf(pod));
  return mayMount(
    run,
    pod,
    pod.spec.nodeName,
    others.map((each) => [each, each.spec.nodeName]),
  );
}

export const volumes = {
  fields: {
    settings: { attaches: oneIn(5, between(1, 2)) },
    member: { disk: oneIn(2, oneOf(...Object.keys(DISKS))) },
  },
  options: { pod: ({ disk }, { attaches }) => (attaches && disk ? { volumes: mounts(disk) } : {}) },
  start({ world, settings }) {
    if (!settings.attaches) return;
    world.apply(Object.entries(DISKS).map(([name, options]) => boundClaim(name, options)));
    world.apply(LIMITED.map((name) => attachLimit(name, settings.attaches)));
  },
  allows(run, pod, node, placed) {
    if (diskOf(pod) === 'zonal' && node.metadata.labels.zone !== 'a') return false;
    return mayMount(
      run,
      pod,
      nameOf(node),
      placed.map(([other, host]) => [other, nameOf(host)]),
    );
  },
};
