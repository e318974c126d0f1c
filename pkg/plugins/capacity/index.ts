/** A tree of queues, each with a guarantee, a deserved share and a capability, that borrow what lies idle. */
import { z } from 'zod';
import { definePlugin, number } from '../../framework/plugin.ts';
import type { Session } from '../../framework/session.ts';
import { bothWaits, permit, reject, type Vote } from '../../framework/votes.ts';
import { describeAmounts } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { QueueInfo } from '../../model/queue.ts';
import { Fifo } from '../fifo.ts';
import { admitWithin, allocateWithin, deservedSamples } from '../quota.ts';
import { divide, keepGuarantees, limitOf, load } from './shares.ts';
import { type Branch, Tree } from './tree.ts';

const LASTING = { hopeless: true, retryOn: [] };

/** A refusal that waiting cannot end is told before any other. */
function all(votes: readonly Vote[]): Vote | undefined {
  const waits = votes.flatMap((vote) => (vote.verdict === 'reject' ? vote.wait : []));
  const wait = waits.find(({ hopeless }) => hopeless) ?? (waits[0] && waits.reduce(bothWaits));
  return wait && { verdict: 'reject', wait };
}

export const capacity = definePlugin({
  name: 'capacity',
  description:
    'A tree of queues with a guarantee, a deserved share and a capability, that borrow what lies idle.',
  args: z.strictObject({
    ancestorReclaimLevel: number(z.int().min(0))
      .prefault(0)
      .describe('No effect: reclaim always checks every ancestor below the one that two queues share.'),
  }),
  create(_, { flags, warn }) {
    if (flags.enableHierarchy === false)
      warn("enableHierarchy: false has no effect: a queue's parent always counts");
    const fifo = new Fifo();
    let known: Tree | undefined;
    let reported: Tree | undefined;
    let cluster: Session['cluster'];
    const treeOf = (session: Session): Tree => {
      const { queues } = session.cluster;
      if (cluster !== session.cluster || known?.version !== queues.version) known = new Tree(queues);
      cluster = session.cluster;
      return known!;
    };
    const shares = (session: Session) => divide(session, treeOf(session).root);

    /** Asks `judge` about a job whose queue is a leaf of the tree. */
    const inLeaf = ({ queue }: Job, session: Session, judge: (leaf: Branch) => Vote): Vote => {
      const { branches, broken } = treeOf(session);
      const [branch, problem] = [branches.get(queue!), broken.get(queue!)];
      if (problem) return reject('InvalidQueue', `queue "${queue!.name}" is invalid: ${problem}`, LASTING);
      if (branch?.children.length === 0) return judge(branch);
      return reject(
        'QueueNotLeaf',
        `queue "${queue!.name}" has child queues, and only those take jobs`,
        LASTING,
      );
    };

    return {
      sessionOpen(session) {
        const tree = treeOf(session);
        if (tree === reported) return;
        reported = tree;
        for (const [queue, problem] of tree.broken)
          session.report(queue, 'InvalidHierarchy', `${problem}; its jobs wait until that is mended`);
        for (const [queue, problem] of tree.overpromised) session.report(queue, 'Overpromised', problem);
      },
      sessionClose: (session) => fifo.release(session),
      // Two queues are compared where their paths part.
      queueOrder(a, b, session) {
        const { branches } = treeOf(session);
        const [ours = [], theirs = []] = [branches.get(a)?.path, branches.get(b)?.path];
        const one = ours.findLast((branch) => !theirs.includes(branch));
        const other = theirs.findLast((branch) => !ours.includes(branch));
        return b.priority - a.priority || (one && other ? load(session, one) - load(session, other) : 0);
      },
      jobEnqueueable: (job, session) =>
        inLeaf(job, session, ({ path }) => {
          const refused = all(
            path.map((branch) => admitWithin(branch.queue!, limitOf(session, branch), job)),
          );
          return fifo.vote(job, 'admission', session, refused ?? permit());
        }),
      allocatable: (job, charge, session) =>
        inLeaf(job, session, (leaf) => {
          const votes = leaf.path.map((branch) =>
            allocateWithin(session, branch.queue!, limitOf(session, branch), job, charge),
          );
          const refused = all(votes) ?? keepGuarantees(session, leaf, job, charge);
          return fifo.vote(job, 'placement', session, refused ?? permit());
        }),
      queueDeserved: (queue, session) => treeOf(session).branches.get(queue)?.deserved,
      queueShare: (queue, session) => session.memo(shares).get(treeOf(session).branches.get(queue)!),
      explain(queue, session) {
        if (!(queue instanceof QueueInfo)) return [];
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
      },
      metrics: (session) =>
        [...treeOf(session).branches].flatMap(([queue, { deserved }]) => deservedSamples(queue, deserved)),
    };
  },
});
