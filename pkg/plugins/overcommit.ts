import { z } from 'zod';
import { describeAmount } from '../api/quantity.ts';
import { definePlugin, number } from '../framework/plugin.ts';
import { permit, reject } from '../framework/votes.ts';
import type { Shortage } from '../model/wait.ts';

const DEFAULT_FACTOR = 1.2;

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
      jobEnqueueable(job, { cluster: { capacity, used, books } }) {
        const { all } = books;
        const own = job.queue!.account;
        // What unplaceable jobs hold counts only in their own queue: a full pool must not block an idle one.
        const held = (resource: string): number =>
          all.held.of(resource) - all.stuck.of(resource) + own.stuck.of(resource);
        const limit = (resource: string): number => Math.round(capacity.of(resource) * factor);
        const { unmet } = job;
        const shortages: Shortage[] = [];
        for (const [resource, wanted] of unmet) {
          const missing = (): number => used.of(resource) + held(resource) + wanted - limit(resource);
          if (missing() <= 0) continue;
          // Its own queue can hand back what is missing, or else any queue can.
          shortages.push({ account: missing() <= own.held.of(resource) ? own : all, resource, missing });
        }
        if (!shortages[0]) return permit();
        const hopeless = shortages.find(({ resource }) => unmet.get(resource)! > limit(resource));
        const { resource } = hopeless ?? shortages[0];
        const text = (amount: number): string => describeAmount(resource, amount);
        const message =
          `the cluster has too little ${resource}: it offers ${text(capacity.of(resource))} and admits up to ` +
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
