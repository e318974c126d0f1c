/** Accounts small tasks by slot. The core counts slots as a resource; this keeps slot pods and slot nodes together. */
import { SLOTS } from '../api/names.ts';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { abstain, reject } from '../framework/votes.ts';
import { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Filter } from '../placement/rules.ts';

const UNCHARGED = ['cpu', 'memory'];

const limitOf = (node: NodeInfo): number => node.allocatable.get(SLOTS) ?? 0;
const hasSlotPods = ({ allocated, requested }: Job): boolean => allocated.has(SLOTS) || requested.has(SLOTS);

const WITH_SLOTS: Filter = { reason: 'without slots', allows: (node) => limitOf(node) > 0, mask: 'slots' };
const ORDINARY: Filter = {
  reason: 'kept for slot pods',
  allows: (node) => limitOf(node) === 0,
  mask: 'no slots',
};

/**
 * Other operators sum the CPU and memory of all their pods in `minResources`, and the gang would hold
 * that of its slot pods in vain. Once the gang exists, it holds no more than its ordinary pods ask for.
 */
function chargeInSlots(job: Job, { cluster }: Session): void {
  const { minResources, allocated, requested } = job;
  if (!hasSlotPods(job)) return;
  const asked = (resource: string): number => allocated.of(resource) + requested.of(resource);
  const overstated = UNCHARGED.filter((resource) => (minResources.get(resource) ?? 0) > asked(resource));
  if (overstated.length === 0 || job.lacks('present') > 0) return;
  const needs = [...job.tasks].map(({ shape }) => shape.slots).sort((a, b) => a - b);
  const least = needs.slice(0, job.minMember).reduce((sum, need) => sum + need, 0);
  const charged = new Map([[SLOTS, least], ...minResources]);
  for (const resource of overstated) charged.set(resource, asked(resource));
  cluster.update(job, { minResources: new Map([...charged].filter(([, amount]) => amount > 0)) });
}

function explain(about: Job | QueueInfo, session: Session): string[] {
  if (!(about instanceof Job) || !(hasSlotPods(about) || about.minResources.has(SLOTS))) return [];
  const pool = about.queue && session.pool(about.queue);
  const { used, capacity } = pool ?? session.cluster;
  const usage = `${used.of(SLOTS)} of ${capacity.of(SLOTS)} are in use in ${pool?.name ?? 'the cluster'}`;
  return [`its slot pods are charged slots, not CPU and memory; ${usage}`];
}

export const slots = definePlugin({
  name: 'slots',
  description: `Limits how many small tasks run on a node, by the annotation ${SLOTS} on both.`,
  create() {
    let largest = { layout: -1, limit: 0 };
    const largestLimit = ({ cluster: { nodes } }: Session): number => {
      if (largest.layout !== nodes.layout)
        largest = {
          layout: nodes.layout,
          limit: nodes.list.reduce((max, node) => Math.max(max, limitOf(node)), 0),
        };
      return largest.limit;
    };
    const tooLarge = (need: number, session: Session) => {
      if (need === 0 || need <= largestLimit(session)) return abstain;
      const cause =
        largest.limit > 0 ? `the largest has ${largest.limit}` : `no node has a limit in ${SLOTS}`;
      return reject(
        'NoNodeFits',
        `a pod needs more slots than any node has: it needs ${need}, and ${cause}`,
        {
          retryOn: [],
          unplaceable: true,
          hopeless: true,
          wantsNodes: true,
        },
      );
    };
    return {
      sessionOpen(session) {
        for (const jobs of [session.jobs, session.cluster.changed])
          for (const job of jobs) chargeInSlots(job, session);
      },
      nodeWithholds: (node) => (limitOf(node) > 0 ? UNCHARGED : undefined),
      shapeFilters: (shape) => [shape.slots > 0 ? WITH_SLOTS : ORDINARY],
      // Such a job is refused in any case. If one pod is the cause, this says so.
      jobEnqueueable(job, session) {
        const offered = session.cluster.capacity.of(SLOTS);
        if (!offered || (job.unmet.get(SLOTS) ?? 0) <= offered || session.pool(job.queue!)) return abstain;
        return tooLarge(
          job.pendingTasks().reduce((most, { shape }) => Math.max(most, shape.slots), 0),
          session,
        );
      },
      taskValid: (task, session) => tooLarge(task.shape.slots, session),
      explain,
      metrics: ({ cluster: { used, capacity } }) =>
        Object.entries({ used, total: capacity }).map(([state, amounts]) => ({
          name: 'rota_slots',
          help: 'Slots that pods use, and the total that Ready, schedulable nodes offer.',
          labels: { state },
          value: amounts.of(SLOTS),
        })),
    };
  },
});
