/** What a PodGroup should say of its job, as a patch. */
import { DEFAULT_QUEUE, REQUEUED, SCHEDULED, SCHEDULER_STATE_PREFIX, UNSCHEDULABLE } from '../api/names.ts';
import type { PodGroupCondition, PodGroupStatus } from '../api/scheduling.ts';
import { GIVEN_QUEUE } from '../api/tenancy.ts';
import { formatTime } from '../api/time.ts';
import type { Job } from '../model/job.ts';
import { recordAnnotations } from '../model/record.ts';
import { headline, type Wait } from '../model/wait.ts';
import { membersAnnotations } from './stored-members.ts';

const MAX_MESSAGE = 1024;
const HOLDERS_NAMED = 3;
const HOLDERS_SEARCHED = 1000;
/**
 * Ends the API server's record of who set each field, which is over half the cost of every write to a PodGroup.
 * A Job's new group has been written by Rota alone.
 */
const UNTRACKED: [object] = [{}];

export interface GroupPatch {
  metadata: { uid: string; annotations?: Record<string, string | null>; managedFields?: [object] };
  status?: PodGroupStatus;
}

const clip = (text: string): string =>
  text.length > MAX_MESSAGE ? `${text.slice(0, MAX_MESSAGE - 1)}…` : text;

/** The wait's message, with the jobs that hold what is missing. Only those of the job's own namespace are named. */
export function explain(job: Job, { message, shortages = [] }: Wait): string {
  const names = new Set<string>();
  let searched = 0;
  for (const { account, resource } of shortages.filter((each) => each.account === shortages[0]!.account)) {
    for (const holder of account.holders) {
      if (names.size > HOLDERS_NAMED || searched++ > HOLDERS_SEARCHED) break;
      if (holder !== job && holder.namespace === job.namespace && holder.usage?.held.has(resource))
        names.add(
          holder.group?.metadata.ownerReferences?.find((owner) => owner.controller)?.name ?? holder.name,
        );
    }
  }
  if (names.size === 0) return clip(message);
  const list =
    [...names].slice(0, HOLDERS_NAMED).join(', ') + (names.size > HOLDERS_NAMED ? ' and more' : '');
  return clip(`${message}; held in this namespace by ${list}`);
}

/** Undefined if the PodGroup says it already. `wait` is the one to show. */
export function groupPatch(job: Job, wait: Wait | undefined, now: number): GroupPatch | undefined {
  const stored = job.group!.status ?? {};
  const annotations = annotationChanges(job);
  const conditions = conditionsOf(job, wait, now);
  const counts = {
    running: job.count.running,
    succeeded: job.succeeded?.size ?? 0,
    failed: job.count.failed,
  };
  const same =
    job.phase === (stored.phase || 'Pending') &&
    !conditions &&
    Object.entries(counts).every(([key, count]) => count === (stored[key as keyof typeof counts] ?? 0));
  if (same && !annotations) return undefined;
  const managedFields = job.ownedByJob && !stored.phase ? UNTRACKED : undefined;
  return {
    metadata: { uid: job.uid, annotations, managedFields },
    status: { phase: job.phase, conditions, ...counts },
  };
}

function annotationChanges(job: Job): Record<string, string | null> | undefined {
  const wanted: Record<string, string | null> = {
    ...recordAnnotations(job.record),
    ...membersAnnotations(job),
  };
  if (job.queue!.name !== (job.group!.spec?.queue || DEFAULT_QUEUE)) wanted[GIVEN_QUEUE] = job.queue!.name;
  for (const key in job.annotations) if (key.startsWith(SCHEDULER_STATE_PREFIX)) wanted[key] ??= null;
  const changes = Object.entries(wanted).filter(([key, value]) => value !== job.annotations[key]);
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/** The whole list, if any of it has to change. A condition that no longer holds stays, as False. */
function conditionsOf(job: Job, wait: Wait | undefined, now: number): PodGroupCondition[] | undefined {
  let conditions = job.group!.status?.conditions ?? [];
  let changed = false;
  const set = (
    type: string,
    holds: { reason: string; message: string } | undefined,
    text = () => holds!.message,
  ) => {
    const old = conditions.findLast((each) => each.type === type);
    const was = old?.status === 'True';
    if (
      holds ? was && old.reason === holds.reason && headline(old.message) === headline(holds.message) : !was
    )
      return;
    const lastTransitionTime = (holds && was && old.lastTransitionTime) || formatTime(now - (now % 1000));
    const said = holds
      ? { status: 'True', reason: holds.reason, message: clip(text()) }
      : { status: 'False' };
    conditions = [...conditions.filter((each) => each.type !== type), { type, ...said, lastTransitionTime }];
    changed = true;
  };
  const started = job.phase === 'Running' || job.phase === 'Completed';
  set(REQUEUED, job.record.requeued);
  set(UNSCHEDULABLE, wait, () => explain(job, wait!));
  if (job.phase !== 'Completed')
    set(SCHEDULED, started ? { reason: SCHEDULED, message: 'the gang is bound' } : undefined);
  return changed ? conditions : undefined;
}
