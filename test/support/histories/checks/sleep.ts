/** Decisions depend on the cluster, the config and the time: not on who sleeps, or on what a process remembers. */
import { Pods } from '../../../../pkg/api/core.ts';
import { PodGroups } from '../../../../pkg/api/scheduling.ts';
import { nameOf } from '../cluster.ts';
import { isReliable } from '../features/flaky-api.ts';
import { isBackingOff } from '../features/stubborn-pods.ts';

/** Long enough for a status to be written. */
const PROBE_TIME = 1000;

/** The decisions that the API objects show. The reason for a wait is not one. */
function decisionsIn(world) {
  const ofPod = ({ metadata, spec, status }) => {
    if (metadata.deletionTimestamp) return 'terminating';
    if (spec.nodeName) return `on ${spec.nodeName}`;
    return status?.nominatedNodeName ? `nominated to ${status.nominatedNodeName}` : 'pending';
  };
  const ofGroup = ({ metadata: { annotations = {} }, status }) => {
    const requeues = annotations['scheduler.rota.sh/requeue-count'];
    const reservedAt = annotations['scheduler.rota.sh/reserved-at'];
    return [
      status?.phase ?? 'Pending',
      requeues && `${requeues} requeues`,
      reservedAt && `reserved at ${reservedAt}`,
    ]
      .filter(Boolean)
      .join(', ');
  };
  return new Map([
    ...world.list(Pods).map((pod) => [nameOf(pod), ofPod(pod)]),
    ...world.list(PodGroups).map((group) => [nameOf(group), ofGroup(group)]),
  ]);
}

/** If nothing is due for a while, returns a function that lets that time pass, and fails if anything was decided. */
function probe(world, { tested, fail }) {
  if (world.nextAt <= world.now + PROBE_TIME) return undefined;
  const before = decisionsIn(world);
  return () => {
    const after = decisionsIn(world.advance(PROBE_TIME));
    const changes = [...before]
      .filter(([name, state]) => after.get(name) !== state)
      .map(([name, state]) => `${name} was ${state}, and is ${after.get(name) ?? 'gone'}`);
    tested();
    if (changes.length > 0) fail(changes.join('; '));
  };
}

export const wakingChangesNothing = {
  name: 'waking every job changes no decision',
  appliesTo: isReliable,
  watch(run, verdicts) {
    function wake() {
      const compare = probe(run.world, verdicts);
      if (!compare) return;
      run.note('every job is woken');
      run.world.scheduler.cluster.wakeups.wakeAll();
      compare();
    }
    return { waited: wake, settled: wake };
  },
};

export const restartChangesNothing = {
  name: 'a restart changes no decision',
  appliesTo: isReliable,
  watch(run, verdicts) {
    let compare;
    return {
      restarting() {
        // A new process tries a refused eviction again at once.
        compare = isBackingOff(run.world) ? undefined : probe(run.world, verdicts);
      },
      restarted: () => compare?.(),
      settled: () => run.restart(),
    };
  },
};
