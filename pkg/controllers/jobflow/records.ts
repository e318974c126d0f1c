/** A flow's record of its Jobs. It outlives them, which is what keeps a step from running twice. */
import { isFinished, type Job, type JobPhase } from '../../api/batch.ts';
import type { FlowStatus, JobFlow } from '../../api/flow.ts';
import { formatTime } from '../../api/time.ts';

const MAX_HISTORY = 8;

export interface JobRecord {
  entry: NonNullable<FlowStatus['jobStatusList']>[number];
  condition: NonNullable<FlowStatus['conditions']>[string] | undefined;
}

export const phaseIn = (record: JobRecord | undefined) =>
  (record?.entry.state || undefined) as JobPhase | undefined;

/** By the name of the Job. */
export function storedRecords({ status }: JobFlow): Map<string, JobRecord> {
  const conditions = new Map(Object.entries(status?.conditions ?? {}));
  return new Map(
    status?.jobStatusList?.map((entry) => [
      entry.name ?? '',
      { entry, condition: conditions.get(entry.name ?? '') },
    ]),
  );
}

function historyWith(before: JobRecord | undefined, state: JobPhase | undefined, since: string) {
  const history = before?.entry.runningHistories ?? [];
  const last = history.at(-1);
  if (!state || last?.state === state) return before?.entry.runningHistories;
  const closed = last ? [...history.slice(0, -1), { ...last, endTimestamp: since }] : [];
  return [...closed, { state, startTimestamp: since }].slice(-MAX_HISTORY);
}

export function recordOf({ metadata, status }: Job, before: JobRecord | undefined): JobRecord {
  const { name, creationTimestamp } = metadata;
  const { phase, lastTransitionTime = creationTimestamp! } = status?.state ?? {};
  return {
    entry: {
      name,
      state: phase,
      startTimestamp: creationTimestamp,
      endTimestamp: isFinished(phase) ? lastTransitionTime : undefined,
      restartCount: status?.retryCount,
      runningHistories: historyWith(before, phase, lastTransitionTime),
    },
    condition: {
      phase,
      createTime: creationTimestamp,
      runningDuration: status?.runningDuration,
      taskStatusCount: status?.taskStatusCount,
    },
  };
}

/** A Job that was deleted before its end counts as Terminated. */
export function recordOfDeleted(before: JobRecord, now: number): JobRecord {
  const [state, endTimestamp] = ['Terminated' as const, formatTime(now - (now % 1000))];
  return {
    entry: {
      ...before.entry,
      state,
      endTimestamp,
      runningHistories: historyWith(before, state, endTimestamp),
    },
    condition: { phase: state, createTime: before.entry.startTimestamp },
  };
}

/** Volcano's lists. As there, a Job that is Completing or Terminating is in none. */
export function renderRecords(records: Map<string, JobRecord>): Omit<FlowStatus, 'state'> {
  if (records.size === 0) return {};
  const sorted = [...records].sort(([a], [b]) => (a < b ? -1 : 1));
  const named = (...phases: (JobPhase | undefined)[]) => {
    const names = sorted.filter(([, record]) => phases.includes(phaseIn(record))).map(([name]) => name);
    return names.length > 0 ? names : undefined;
  };
  return {
    pendingJobs: named('Pending'),
    runningJobs: named('Running'),
    completedJobs: named('Completed'),
    failedJobs: named('Failed'),
    terminatedJobs: named('Terminated'),
    unKnowJobs: named(undefined, 'Restarting', 'Aborting', 'Aborted'),
    conditions: Object.fromEntries(
      sorted.map(([name, { condition }]) => [name, condition]),
    ) as FlowStatus['conditions'],
    jobStatusList: sorted.map(([, { entry }]) => entry),
  };
}
