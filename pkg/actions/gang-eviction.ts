/** Volcano's names for eviction that knows of gangs and domains, as Rota's `preempt` and `reclaim` always do. */
import { z } from 'zod';
import { type Action, boolean, defineAction, number } from '../framework/plugin.ts';
import { cacheArguments } from './allocate.ts';
import { evictFor } from './eviction/pass.ts';
import { type Policy, PREEMPT, RECLAIM, withPolicy } from './eviction/policies.ts';

const args = z.strictObject({
  ...cacheArguments,
  maxDomains: number(z.int())
    .prefault(8)
    .describe('No effect: every domain is priced, and the cheapest is cleared.'),
  allowWholeBundle: boolean
    .prefault(true)
    .describe('False stops no job: only pods and subgroups beyond a minimum are evicted.'),
});

const gangAction = (base: Policy): Action =>
  defineAction({
    name: `gang${base.action}`,
    standsFor: base.action,
    description: `The same as ${base.action}.`,
    args,
    create({ allowWholeBundle }) {
      const policy: Policy = {
        ...base,
        rightOf(...question) {
          const right = base.rightOf(...question);
          return right && { ...right, sparesGangs: !allowWholeBundle };
        },
      };
      return withPolicy(policy, evictFor);
    },
  });

export const gangPreempt = gangAction(PREEMPT);
export const gangReclaim = gangAction(RECLAIM);
