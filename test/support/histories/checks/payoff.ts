/** What is taken from one job after the last outside event leads to the start of the job that it was taken for. */
import { Pods } from '../../../../pkg/api/core.ts';
import { groupNameOf, isActive, isPending, minMemberOf, podsOf, priorityOf, queueOf } from '../cluster.ts';
import { isReliable } from '../features/flaky-api.ts';
import { follows } from '../features/peers.ts';

/** `debtsOf` lists a session's `[job, what was done for it, the pod to evict]`. */
const paysOff = (name, debtsOf) => ({
  name,
  appliesTo: isReliable,
  watch(run, { tested, fail }) {
    const { world } = run;
    const owed = new Map();
    // A job may end while it waits, as when its driver does. So may the pod that it follows.
    const waits = (pod) => isPending(pod) && !follows(pod);
    // An eviction that the API server refuses to the end takes nothing.
    const wasTaken = (pod) =>
      !pod || world.events.some(({ name, reason }) => name === pod && reason === 'Evict');
    const unpaid = () =>
      [...owed].filter(([job, { victims }]) => victims.some(wasTaken) && podsOf(world, job).some(waits));
    return {
      outsideEvent: () => owed.clear(),
      cycle(outcome) {
        for (const { task } of outcome.evictions) {
          owed.delete(groupNameOf(world.get(Pods, task.name)));
          // If it was chosen before, that eviction was refused.
          for (const debt of owed.values()) debt.victims = debt.victims.filter((name) => name !== task.name);
        }
        for (const [job, cause, victim] of debtsOf(outcome, world)) {
          tested();
          const victims = [...(owed.get(job)?.victims ?? []), victim];
          owed.set(job, {
            cause,
            victims,
            pods: new Set(world.list(Pods).map(({ metadata }) => metadata.uid)),
          });
        }
      },
      bound(pod) {
        const starter = groupNameOf(pod);
        for (const [job, { pods }] of owed) {
          // A pod of a higher priority that arrived since, in the same queue, may take what was freed.
          const overtakes =
            !pods.has(pod.metadata.uid) &&
            queueOf(world, starter) === queueOf(world, job) &&
            priorityOf(world, starter) > priorityOf(world, job);
          if (job === starter || overtakes) owed.delete(job);
        }
      },
      settled() {
        run.eventually(() => unpaid().length === 0);
        for (const [job, { cause }] of unpaid()) fail(`${cause} for ${job}, which never starts`);
      },
    };
  },
});

export const evictionPaysOff = paysOff('a job for which something was evicted starts', ({ evictions }) =>
  evictions
    .filter(({ reason }) => reason === 'Preempted' || reason === 'Reclaimed')
    .map(({ task, plan }) => [plan.claimant.name, `${task.name} was evicted`, task.name]),
);

const hasPods = (world, job) =>
  podsOf(world, job).filter((pod) => isPending(pod) || isActive(pod)).length >= minMemberOf(world, job);

export const requeuePaysOff = paysOff(
  'a job that has pods, and for which something was requeued, starts',
  ({ requeues }, world) =>
    requeues
      .filter(({ waiter }) => waiter && hasPods(world, waiter.name))
      .map(({ job, waiter }) => [waiter.name, `${job.name} was requeued`]),
);
