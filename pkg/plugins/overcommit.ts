import { z } from 'zod';
import { describeAmount } from '../api/quantity.ts';
import { definePlugin, number } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { permit, reject } from '../framework/votes.ts';
import type { Account } from '../model/account.ts';
import type { Shortage } from '../model/wait.ts';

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
    return {
      jobEnqueueable(job, session) {
        const pool = session.pool(job.queue!);
        if (pool && !pool.live) return permit();
        const { capacity, used } = pool ?? session.cluster;
        const { all } = session.cluster.books;
        const own = job.queue!.account;
        // A backlog for some nodes must not block others. So what is held in a pool counts only
        // in that pool, and what unplaceable jobs hold counts only in their own queue.
        const [counted, apart] = pool ? [pool.accounts, []] : [[all], session.memo(pooledAccounts)];
        const held = (resource: string): number =>
          placeable(counted, resource) - placeable(apart, resource) + own.stuck.of(resource);
        const limit = (resource: string): number => Math.round(capacity.of(resource) * factor);
        const { unmet } = job;
        const shortages: Shortage[] = [];
        for (const [resource, wanted] of unmet) {
          const missing = (): number => used.of(resource) + held(resource) + wanted - limit(resource);
          if (missing() <= 0) continue;
          // Its own queue can hand back what is missing, or else another can.
          const account = [own, ...counted].find((each) => missing() <= each.held.of(resource));
          shortages.push({ account: account ?? (pool ? own : all), resource, missing });
        }
        if (!shortages[0]) return permit();
        const hopeless = shortages.find(({ resource }) => unmet.get(resource)! > limit(resource));
        const { resource } = hopeless ?? shortages[0];
        const text = (amount: number): string => describeAmount(resource, amount);
        const message =
          `${pool?.name ?? 'the cluster'} has too little ${resource}: it offers ${text(capacity.of(resource))} and admits up to ` +
          `${text(limit(resource))}, ${text(used.of(resource))} in use, ${text(held(resource))} held by admitted jobs, ` +
          `${text(unmet.get(resource)!)} wanted`;
        return reject(
          'ClusterFull',
          message,
          hopeless ? { hopeless: true, retryOn: [], wantsNodes: true } : { shortages, wantsNodes: true },
        );
      },
    };
  },
});
