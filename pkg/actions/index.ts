import type { Action } from '../framework/plugin.ts';
import { allocate } from './allocate.ts';
import { backfill } from './backfill.ts';
import { enqueue } from './enqueue.ts';
import { gangPreempt, gangReclaim } from './gang-eviction.ts';
import { preempt } from './preempt.ts';
import { reclaim } from './reclaim.ts';
import { requeue } from './requeue.ts';

export const actions: readonly Action[] = [
  enqueue,
  allocate,
  preempt,
  reclaim,
  backfill,
  requeue,
  gangPreempt,
  gangReclaim,
];
