/** `rota/plugin`: all that a plugin in a file of its own needs. See docs/plugins.md. */
import './framework/released.ts';

export { z } from 'zod';
export type { Hooks, Sample } from './framework/hooks.ts';
export { boolean, definePlugin, duration, names, number, type Plugin } from './framework/plugin.ts';
export type { Session } from './framework/session.ts';
export { abstain, abstainUntil, permit, reject, type Vote } from './framework/votes.ts';
export type { Job } from './model/job.ts';
export type { NodeInfo } from './model/node.ts';
export type { QueueInfo } from './model/queue.ts';
export type { Shape } from './model/shape.ts';
export type { Task } from './model/task.ts';
export type { Filter, Scorer } from './placement/rules.ts';
