/** A tree of queues, each with a guarantee, a deserved share and a capability, that borrow what lies idle. */
import { z } from 'zod';
import { boolean, definePlugin, number } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { reject, type Vote } from '../framework/votes.ts';
import { type Amounts, atLeast, describeAmounts, dominantShare, excess } from '../model/amounts.ts';
import { judgedPart } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import { QueueInfo } from '../model/queue.ts';
import type { Stage } from '../quota/ledger.ts';
import { divide, limitOf, treeLimits } from '../quota/shares.ts';
import { type Branch, type Tree, treeOf } from '../quota/tree.ts';
import { deservedSamples, limitSamples, queueHooks, usedFor } from './limits.ts';
import { halfLifeOf, lendingHooks } from './past.ts';

const LASTING = { hopeless: true, retryOn: [] };
const ALWAYS_COUNTED = 'No effect: a queue that names `deviceclass/<class>` is always held to it.';
const NOT_CONSUMABLE = 'No effect: consumable capacity is alpha, and not supported.';

/** Below 1, the part of its deserved share that it uses. From 1 on, 1 plus the part of the cluster that it borrows. */
function measureLoad(session: Session, { queue, deserved }: Branch): number {
  const has = judgedPart(session.cluster.supply.flavors, queue!.deserved, usedFor(session, queue!));
  const shared = deserved.size > 0 ? new Map([...has].filter(([resource]) => deserved.has(resource))) : has;
  const borrowed = dominantShare(excess(shared, deserved), session.cluster.capacity);
  return borrowed > 0 || queue!.deserved.size === 0 ? 1 + borrowed : dominantShare(shared, deserved);
}

const loads = (): Map<Branch, { version: number; stage: Stage; load: number }> => new Map();

/** Sorting asks for each queue's many times over. */
function load(session: Session, branch: Branch): number {
  const { stage } = session;
  const { version } = branch.queue!.account;
  const known = session.memo(loads).get(branch);
  if (known?.version === version && known.stage === stage) return known.load;
  const measured = { version, stage, load: measureLoad(session, branch) };
  session.memo(loads).set(branch, measured);
  return measured.load;
}

/** Two queues are compared where their paths part. Neither has a branch there if one lies above the other. */
function parting(a: QueueInfo, b: QueueInfo, session: Session): [Branch, Branch] | undefined {
  const { branches } = treeOf(session);
  const ours = branches.get(a)?.path ?? [];
  const theirs = branches.get(b)?.path ?? [];
  for (let i = ours.length - 1, j = theirs.length - 1; i >= 0 && j >= 0; i--, j--)
    if (ours[i] !== theirs[j]) return [ours[i]!, theirs[j]!];
  return undefined;
}

/** What it has without borrowing. */
const ownShare = ({ deserved, guarantee }: Branch): Amounts =>
  new Map([...deserved, ...atLeast(deserved, guarantee)]);

export const capacity = definePlugin({
  name: 'capacity',
  description:
    'A tree of queues with a guarantee, a deserved share and a capability, that borrow what lies idle.',
  args: z.strictObject({
    ancestorReclaimLevel: number(z.int().min(0))
      .prefault(0)
      .describe('No effect: reclaim always checks every ancestor below the one that two queues share.'),
    'half-life': halfLifeOf('Spare room goes first to the sibling that has borrowed least'),
    'capacity.DynamicResourceAllocationEnable': boolean.optional().describe(ALWAYS_COUNTED),
    'capacity.DRAConsumableCapacityEnable': boolean.optional().describe(NOT_CONSUMABLE),
  }),
  create(args, { flags, warn }) {
    if (args['capacity.DynamicResourceAllocationEnable'] === false)
      warn(`capacity.DynamicResourceAllocationEnable: ${ALWAYS_COUNTED}`);
    if (args['capacity.DRAConsumableCapacityEnable'])
      warn(`capacity.DRAConsumableCapacityEnable: ${NOT_CONSUMABLE}`);
    if (flags.enableHierarchy === false)
      warn("enableHierarchy: false has no effect: a queue's parent always counts");
    let reported: Tree | undefined;
    const shares = (session: Session) => divide(session, treeOf(session).root);

    const unlessLeaf = ({ queue }: Job, session: Session): Vote | undefined => {
      const { branches, broken } = treeOf(session);
      if (broken.has(queue!))
        return reject('InvalidQueue', `queue "${queue!.name}" is invalid: ${broken.get(queue!)}`, LASTING);
      if (branches.get(queue!)?.children.length === 0) return undefined;
      return reject(
        'QueueNotLeaf',
        `queue "${queue!.name}" has child queues, and only those take jobs`,
        LASTING,
      );
    };
    const limits = (job: Job, session: Session) =>
      treeLimits(session, treeOf(session).branches.get(job.queue!)!, job);

    const lending = lendingHooks(args['half-life'], {
      shares: (session) =>
        new Map([...treeOf(session).branches].map(([queue, each]) => [queue, ownShare(each)])),
      rivals: (a, b, session) => parting(a, b, session)?.map(({ queue }) => queue) ?? [],
    });
    const describe = (queue: QueueInfo, session: Session): string[] => {
      const { branches, broken } = treeOf(session);
      const branch = branches.get(queue);
      if (!branch) return broken.has(queue) ? [broken.get(queue)!] : [];
      const { of } = limitOf(session, branch);
      const limits = [...branch.deserved.keys(), ...queue.capability.keys()].map(
        (each) => [each, of(each)] as const,
      );
      const limit = describeAmounts(new Map(limits.filter(([, amount]) => amount < Infinity)));
      const own = `it is guaranteed ${describeAmounts(branch.guarantee)}; it deserves ${describeAmounts(branch.deserved)}`;
      return [limit === 'nothing' ? own : `${own}; it may borrow up to ${limit}`];
    };

    return {
      ...queueHooks(limits, unlessLeaf),
      ...lending,
      sessionOpen(session) {
        const tree = treeOf(session);
        if (tree === reported) return;
        reported = tree;
        for (const [queue, problem] of tree.broken)
          session.report(queue, 'InvalidHierarchy', `${problem}; its jobs wait until that is mended`);
        for (const [queue, problem] of tree.overpromised) session.report(queue, 'Overpromised', problem);
      },
      queueOrder(a, b, session) {
        if (a.priority !== b.priority) return b.priority - a.priority;
        const pair = parting(a, b, session);
        return pair ? load(session, pair[0]) - load(session, pair[1]) : 0;
      },
      queueDeserved: (queue, session) => treeOf(session).branches.get(queue)?.deserved,
      queueShare: (queue, session) => session.memo(shares).get(treeOf(session).branches.get(queue)!),
      explain: (about, session) => [
        ...(about instanceof QueueInfo ? describe(about, session) : []),
        ...(lending.explain?.(about, session) ?? []),
      ],
      metrics: (session) => [
        ...[...treeOf(session).branches].flatMap(([queue, branch]) => [
          ...deservedSamples(queue, branch.deserved),
          ...limitSamples(session, queue, limitOf(session, branch)),
        ]),
        ...(lending.metrics?.(session) ?? []),
      ],
    };
  },
});
