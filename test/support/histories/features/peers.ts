/** Rules that depend on other pods: affinity and anti-affinity by node and by zone, spread, and host ports. */

import { Nodes, Pods } from '../../../../pkg/api/core.ts';
import { apart, app, HOST, near, spread, term } from '../../peers.ts';
import { oneIn, oneOf } from '../arbitraries.ts';
import { groupNameOf, nameOf, takesRoom } from '../cluster.ts';

const ZONE = 'zone';
const PEER = 'peer';

const OPTIONS = {
  noisy: () => app('noisy'),
  /** These two share no node, or no zone, with a noisy pod. */
  quiet: () => apart(term('noisy', HOST)),
  aloof: () => apart(term('noisy', ZONE)),
  following: () => near(term('noisy', ZONE)),
  /** Its spread counts the pods of other jobs too. */
  mingled: () => ({ ...app('mingled'), ...spread('mingled', ZONE) }),
  /** These four are about the members of its own job. */
  scattered: (job) => ({ ...app(job), ...apart(term(job, HOST)) }),
  together: (job) => ({ ...app(job), ...near(term(job, ZONE)) }),
  even: (job) => ({ ...app(job), ...spread(job, ZONE) }),
  /** Its second pod shares a node with some other. */
  attended: (job, index) => (index === 1 ? near(term(job, HOST)) : app(job)),
  serving: () => ({ container: { ports: [{ containerPort: 80, hostPort: 80 }] } }),
};

export const anyPeer = oneOf('noisy', ...Object.keys(OPTIONS));

export function peerOptions(peer, job, index) {
  const options = OPTIONS[peer]?.(job, index) ?? {};
  return { ...options, labels: { ...options.labels, [PEER]: peer } };
}

const peerOf = ({ metadata }) => metadata.labels?.[PEER];
const attends = (pod) => peerOf(pod) === 'attended' && !!pod.spec.affinity?.podAffinity;
export const follows = (pod) => peerOf(pod) === 'following' || attends(pod);
const zoneOf = ({ metadata }) => metadata.labels[ZONE];

/** Whether two `[pod, node]` pairs break an anti-affinity, or share a port. */
function clash([a, nodeOfA], [b, nodeOfB]) {
  const kinds = [peerOf(a), peerOf(b)].sort().join();
  if (kinds === 'aloof,noisy') return zoneOf(nodeOfA) === zoneOf(nodeOfB);
  const isScattered = kinds === 'scattered,scattered' && groupNameOf(a) === groupNameOf(b);
  return nodeOfA === nodeOfB && (isScattered || kinds === 'noisy,quiet' || kinds === 'serving,serving');
}

/** A pod that this one, which names its node, may not run beside. */
export function clashingWith(world, pod) {
  const withNode = (each) => [each, world.get(Nodes, each.spec.nodeName)];
  const others = world.list(Pods).filter((each) => takesRoom(each) && nameOf(each) !== nameOf(pod));
  return others.map(withNode).find((other) => other[1] && clash(withNode(pod), other))?.[0];
}

export const peers = {
  fields: { job: { peer: oneIn(4, anyPeer) } },
  options: { pod: ({ peer, name, index }) => (peer ? peerOptions(peer, name, index) : {}) },
  allows(_run, pod, node, placed) {
    if (placed.some((other) => clash([pod, node], other))) return false;
    if (attends(pod) && placed.length > 0) return placed.some(([, host]) => host === node);
    const inZone = placed.filter(([, host]) => zoneOf(host) === zoneOf(node)).length;
    if (peerOf(pod) === 'together') return inZone === placed.length;
    // There are two zones. With only one, this allows less than Kubernetes does.
    return !['even', 'mingled'].includes(peerOf(pod)) || inZone <= placed.length - inZone;
  },
  mayStart: (pods) => !pods.some((pod, index) => follows(pod) && (index === 0 || !attends(pod))),
};
