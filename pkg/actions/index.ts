import type { Action } from '../framework/plugin.ts';
import { allocate } from './allocate.ts';
import { backfill } from './backfill.ts';
import { enqueue } from './enqueue.ts';
import { requeue } from './requeue.ts';

export const actions: readonly Action[] = [enqueue, allocate, backfill, requeue];
