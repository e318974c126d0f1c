import { z } from 'zod';
import { definePlugin, number } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { Account } from '../model/account.ts';
import type { Job } from '../model/job.ts';
import { type Limit, postsTo } from '../quota/ledger.ts';
import { judge } from './limits.ts';

const DEFAULT_FACTOR = 1.2;

const placeable = (accounts: readonly Account[], resource: string): number =>
  accounts.reduce((sum, { held, stuck }) => sum + held.of(resource) - stuck.of(resource), 0);

/** Of the queues that have a pool, and whose parents have none. */
const pooledAccounts = (session: Session): Account[] =>
  session.cluster.queues.list
    .filter((queue) => session.pool(queue) && !(queue.path[1] && session.pool(queue.path[1])))
    .map((queue) => queue.account);

export const overcommit = definePlugin({
  name: 'overcommit',
  description: 'Admits jobs while what is used and held stays within a multiple of the cluster.',
  args: z.strictObject({
    'overcommit-factor': number()
      .prefault(DEFAULT_FACTOR)
      .describe('The multiple. Below 1, the default applies.'),
  }),
  create(args, { warn }) {
    const factor = args['overcommit-factor'] < 1 ? DEFAULT_FACTOR : args['overcommit-factor'];
    if (factor !== args['overcommit-factor'])
      warn(`an overcommit-factor below 1 counts as ${DEFAULT_FACTOR}`);
    const limits = ({ queue }: Job, session: Session): Limit[] => {
      const pool = session.pool(queue!);
      if (pool && !pool.live) return [];
      const { capacity, used } = pool ?? session.cluster;
      const { all } = session.cluster.accounts;
      const [counted, apart] = pool ? [pool.accounts, []] : [[all], session.memo(pooledAccounts)];
      const limit: Limit = {
        kind: 'overcommit',
        account: all,
        name: pool?.name ?? all.name,
        of: (resource) => Math.round(capacity.of(resource) * factor),
        base: (resource) => capacity.of(resource),
        used: (resource) => used.of(resource),
        // A backlog for some nodes must not block others. So what is held in a pool counts only
        // in that pool, and what stuck jobs hold counts only in their own queue.
        held: (resource) =>
          placeable(counted, resource) - placeable(apart, resource) + queue!.account.stuck.of(resource),
        covers(holder) {
          const isIn = (account: Account): boolean => postsTo(holder, account);
          return holder.stuck ? isIn(queue!.account) : counted.some(isIn) && !apart.some(isIn);
        },
      };
      return [limit];
    };
    return {
      limits,
      jobEnqueueable: (job, session) => judge(session, limits(job, session), job, job.unmet, 'admission'),
    };
  },
});
