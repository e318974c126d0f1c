/** What a session decided. The model already shows all of it; the API server has yet to. */
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Task } from '../model/task.ts';

export interface Eviction {
  readonly task: Task;
  /** One CamelCase word, stored on the pod. */
  readonly reason: string;
  readonly message: string;
}

export interface Requeue {
  readonly job: Job;
  /** The job that its quota went to. */
  readonly waiter?: Job;
  readonly reason: string;
  readonly message: string;
}

export type Subject = Job | Task | QueueInfo | NodeInfo;

/** Something wrong with an object, to be told once in an event on it. */
export interface Notice {
  readonly about: Subject;
  readonly reason: string;
  readonly message: string;
}

export interface Fault {
  readonly plugin: string;
  readonly job: Job | undefined;
  readonly error: unknown;
}

export class Outcome {
  /** Each list is bound together: a gang, or one elastic member. */
  readonly binds: Task[][] = [];
  readonly evictions: Eviction[] = [];
  /** @internal The name of the action, for each time that one looked for victims. */
  readonly evictionAttempts: string[] = [];
  readonly requeues: Requeue[] = [];
  readonly notices: Notice[] = [];
  readonly faults: Fault[] = [];
  /** Jobs whose status, or that of their pods, may need writing. */
  changed: ReadonlySet<Job> = new Set();
  /** When the next session is due if nothing changes. Not after `now` if there is work left. */
  wakeAt = Infinity;
}
