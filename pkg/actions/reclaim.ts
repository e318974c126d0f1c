/** Takes back what other queues have borrowed, for a job that stays within its own queue's share. */
import { z } from 'zod';
import { defineAction } from '../framework/plugin.ts';
import { cacheArguments } from './allocate.ts';
import { evictFor } from './eviction/pass.ts';
import { RECLAIM } from './eviction/policies.ts';

export const reclaim = defineAction({
  name: 'reclaim',
  description:
    "Takes back what other queues have borrowed, for a job that stays within its own queue's share.",
  args: z.strictObject(cacheArguments),
  create: () => (session) => evictFor(session, RECLAIM),
});
