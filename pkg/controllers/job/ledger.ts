/**
 * What a Job must remember beyond its pods. It is stored as JSON in `status.controlledResources`, so that it
 * changes in one write with the phase, and so that Volcano's own CRD does not prune it.
 */
import { type JobStatus, MAX_REPLICAS, type Policy } from '../../api/batch.ts';
import type { Cause } from '../objects.ts';
import { indexOf, taskNameOf } from './blueprint.ts';

export const LEDGER = 'rota.sh/ledger';

/** A policy's action that waits for its timeout. */
export interface Timer {
  event: NonNullable<Policy['event']>;
  action: Policy['action'];
  task?: string;
  due: number;
  free?: true;
  members: Set<string>;
}

export interface Ledger {
  succeeded: Set<string>;
  failed: Set<string>;
  /** Members whose pods a restart has yet to clear away. */
  restarting: Set<string>;
  timers: Timer[];
  /** The UID of the last Command that was carried out. */
  command?: string;
  /** The latest backoff for pods that a kubelet rejected, and the UID of the pod that began it. */
  rejection?: { pod: string; count: number; until: number };
  /** Why the Job is in its phase, while its state names a lost node instead. */
  cause?: Partial<Cause>;
}

/** For each task, runs of indexes as in `0-4,7`. */
type Ranges = Record<string, string>;

interface Stored extends Pick<Ledger, 'command' | 'rejection' | 'cause'> {
  succeeded?: Ranges;
  failed?: Ranges;
  restarting?: Ranges;
  timers?: (Omit<Timer, 'members'> & { members?: Ranges })[];
}

function toRanges(members: Set<string>): Ranges | undefined {
  if (members.size === 0) return undefined;
  const byTask = new Map<string, number[]>();
  for (const member of members) {
    const task = taskNameOf(member);
    if (!byTask.get(task)?.push(indexOf(member))) byTask.set(task, [indexOf(member)]);
  }
  const ranges: Ranges = {};
  for (const task of [...byTask.keys()].sort()) {
    const runs: [number, number][] = [];
    for (const index of Int32Array.from(byTask.get(task)!).sort()) {
      const run = runs.at(-1);
      if (run?.[1] === index - 1) run[1] = index;
      else runs.push([index, index]);
    }
    ranges[task] = runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join();
  }
  return ranges;
}

function fromRanges(ranges: Ranges = {}): Set<string> {
  const members = new Set<string>();
  for (const [task, runs] of Object.entries(ranges)) {
    for (const run of runs.split(',')) {
      const [first = 0, last = first] = run.split('-').map(Number);
      for (let index = first; index <= last && index < MAX_REPLICAS; index++) members.add(`${task}-${index}`);
    }
  }
  return members;
}

export function readLedger(status: JobStatus | undefined): Ledger {
  const stored: Stored = JSON.parse(status?.controlledResources?.[LEDGER] ?? '{}');
  return {
    ...stored,
    succeeded: fromRanges(stored.succeeded),
    failed: fromRanges(stored.failed),
    restarting: fromRanges(stored.restarting),
    timers: (stored.timers ?? []).map((timer) => ({ ...timer, members: fromRanges(timer.members) })),
  };
}

/** Undefined if there is nothing to remember. */
export function writeLedger({ succeeded, failed, restarting, timers, ...plain }: Ledger): string | undefined {
  const stored: Stored = {
    succeeded: toRanges(succeeded),
    failed: toRanges(failed),
    restarting: toRanges(restarting),
    timers:
      timers.length > 0 ? timers.map((timer) => ({ ...timer, members: toRanges(timer.members) })) : undefined,
    command: plain.command,
    rejection: plain.rejection,
    cause: plain.cause,
  };
  const text = JSON.stringify(stored);
  return text === '{}' ? undefined : text;
}
