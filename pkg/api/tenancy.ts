/** What an admin's annotations on Queues and Namespaces allow their tenants. */
import type { Namespace, StringMap } from './core.ts';
import { parseSelector, type Requirement } from './label-selector.ts';
import { DEFAULT_QUEUE, SCHEDULER_STATE_PREFIX } from './names.ts';
import type { PodGroup } from './scheduling.ts';
import { parseDuration } from './time.ts';

/** Annotation: on a pod or its owner, its queue. On a Namespace, the queue of the jobs that name none. */
export const QUEUE_ANNOTATION = 'scheduling.volcano.sh/queue-name';
/** PodGroup annotation: the queue that its namespace gives it, for readers who may not see the Namespace. */
export const GIVEN_QUEUE = `${SCHEDULER_STATE_PREFIX}queue`;
export const NAMESPACES = 'rota.sh/namespaces';
const PROTECTION = 'rota.sh/protection';
const MAX_RUN_TIME = 'rota.sh/max-run-time';
const POOL_CAP = 'rota.sh/pool-cap';
export const TENANCY_KEYS = [NAMESPACES, PROTECTION, MAX_RUN_TIME, POOL_CAP];

/** `activeDeadlineSeconds` is a whole number from 1 to this. */
const MAX_DEADLINE = 2 ** 31 - 1;

/** The API server fills in `default`, so naming that queue is the same as naming none. */
const orGiven = (named: string | undefined, given: string | undefined): string =>
  named && named !== DEFAULT_QUEUE ? named : given?.trim() || DEFAULT_QUEUE;

/** The queue of a job of this namespace that names that one. */
export const queueIn = (namespace: Namespace | undefined, named: string | undefined): string =>
  orGiven(named, namespace?.metadata.annotations?.[QUEUE_ANNOTATION]);

/** The same, as the scheduler has recorded it. */
export const recordedQueue = ({
  metadata,
  spec,
}: Pick<PodGroup, 'metadata'> & { spec?: { queue?: string } }): string =>
  orGiven(spec?.queue, metadata.annotations?.[GIVEN_QUEUE]);

/** What one Queue says itself. */
export interface Tenancy {
  readonly namespaces?: Requirement[];
  /** When a user's own mark keeps a pod from eviction. */
  readonly protection?: 'all' | 'share' | 'none';
  /** In milliseconds, and whole seconds. */
  readonly maxRunTime?: number;
  readonly poolCap?: 'live' | 'lower';
  /** One of them cannot be read. */
  readonly problem?: string;
}

const oneOf =
  <Word extends string>(...words: Word[]) =>
  (text: string): Word => {
    const word = words.find((each) => each === text.trim().toLowerCase());
    if (!word) throw new RangeError(`"${text.slice(0, 64)}" is not one of ${words.join(', ')}`);
    return word;
  };

function runTime(text: string): number {
  const seconds = Math.floor((parseDuration(text.trim()) ?? 0) / 1000);
  if (seconds < 1)
    throw new RangeError(`"${text.slice(0, 64)}" is not a duration of 1s or more, such as 12h or 7d`);
  return 1000 * Math.min(seconds, MAX_DEADLINE);
}

export function readTenancy(annotations: StringMap = {}): Tenancy {
  const problems: string[] = [];
  const read = <T>(key: string, parse: (text: string) => T): T | undefined => {
    try {
      return annotations[key] === undefined ? undefined : parse(annotations[key]);
    } catch (error) {
      problems.push(`${key}: ${(error as Error).message}`);
      return undefined;
    }
  };
  return {
    namespaces: read(NAMESPACES, parseSelector),
    protection: read(PROTECTION, oneOf('all', 'share', 'none')),
    maxRunTime: read(MAX_RUN_TIME, runTime),
    poolCap: read(POOL_CAP, oneOf('live', 'lower')),
    problem: problems.join('; ') || undefined,
  };
}
