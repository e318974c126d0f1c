/** Whom an eviction may take. */
import { Pods } from '../../../../pkg/api/core.ts';
import { groupNameOf, isActive, minMemberOf, nameOf, podsOf, priorityOf, queueOf } from '../cluster.ts';
import { isReliable } from '../features/flaky-api.ts';
import { markAlwaysHolds } from '../features/tenants.ts';
import { trackSuccesses } from './whole-gangs.ts';

export const victims = {
  name: 'an eviction takes only what it may',
  appliesTo: isReliable,
  watch({ world }, { tested, fail }) {
    const successes = trackSuccesses(world);

    function judge({ task, reason, plan }, { binds, evictions }) {
      const pod = world.get(Pods, task.name);
      const group = groupNameOf(pod);
      if (!group) return 'belongs to another scheduler';
      if (pod.metadata.annotations['volcano.sh/preemptable'] === 'false' && markAlwaysHolds(world, pod))
        return 'is protected';
      if (reason !== 'Preempted' && reason !== 'Reclaimed') return undefined;
      const preemptor = plan.claimant.name;
      if (podsOf(world, preemptor).some(({ spec }) => spec.preemptionPolicy === 'Never'))
        return `${preemptor} never preempts`;
      if ((queueOf(world, group) === queueOf(world, preemptor)) !== (reason === 'Preempted'))
        return `is in the wrong queue for ${preemptor}`;
      if (reason === 'Preempted' && priorityOf(world, group) >= priorityOf(world, preemptor))
        return `has no lower priority than ${preemptor}`;
      const left = podsOf(world, group)
        .filter((each) => isActive(each) || binds.flat().some(({ name }) => name === nameOf(each)))
        .filter((each) => !evictions.some((other) => other.task.name === nameOf(each))).length;
      const broken = left > 0 && left + successes.of(group) < minMemberOf(world, group);
      return broken ? 'leaves its gang running below its minimum' : undefined;
    }

    return {
      cycle(outcome) {
        successes.review();
        for (const eviction of outcome.evictions) {
          const fault = judge(eviction, outcome);
          tested();
          if (fault) fail(`${eviction.task.name} is evicted (${eviction.reason}), and ${fault}`);
        }
      },
    };
  },
};
