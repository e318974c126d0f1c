/** A session binds enough of a gang to reach its minimum, or none of it. */
import { Pods } from '../../../../pkg/api/core.ts';
import { PodGroups } from '../../../../pkg/api/scheduling.ts';
import { groupNameOf, isActive, isPending, minMemberOf, nameOf, podsOf } from '../cluster.ts';
import { isReliable } from '../features/flaky-api.ts';

/** Counts the members of each gang that succeeded in its present run. Call `review` after each session. */
export function trackSuccesses(world) {
  const succeeded = new Map();
  world.api.listeners.push((kind, _before, pod) => {
    if (kind !== Pods || pod?.status?.phase !== 'Succeeded' || !groupNameOf(pod)) return;
    const group = groupNameOf(pod);
    succeeded.set(group, (succeeded.get(group) ?? new Set()).add(nameOf(pod)));
  });
  return {
    of: (group) => succeeded.get(group)?.size ?? 0,
    /** A run ends when no pod of it is left, unless a Job owns the group. */
    review() {
      for (const group of succeeded.keys())
        if (podsOf(world, group).length === 0 && !world.get(PodGroups, group)?.metadata.ownerReferences)
          succeeded.delete(group);
    },
  };
}

export const wholeGangs = {
  name: 'no bind starts a part of a gang',
  appliesTo: isReliable,
  watch({ world }, { tested, fail }) {
    const successes = trackSuccesses(world);
    /** The pods whose binds have been decided. One with a card may wait some sessions for its turn. */
    const decided = new Set();
    return {
      restarted: () => decided.clear(),
      cycle({ binds }) {
        successes.review();
        const groups = binds.flat().map(({ name }) => groupNameOf(world.get(Pods, name)));
        for (const { uid } of binds.flat()) decided.add(uid);
        const isPlaced = (pod) => isActive(pod) || (isPending(pod) && decided.has(pod.metadata.uid));
        for (const group of new Set(groups)) {
          const bound = groups.filter((each) => each === group).length;
          const members = podsOf(world, group).filter(isPlaced).length + successes.of(group);
          const minimum = minMemberOf(world, group);
          if (minimum > 1) tested();
          if (members < minimum) fail(`${group} gets ${bound} binds, and then has ${members} of ${minimum}`);
        }
      },
    };
  },
};
