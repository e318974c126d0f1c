/** Cooldown protection: a pod that has just been placed is not evicted. */
import { COOLDOWN_TIME } from '../api/names.ts';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import { readDuration } from './annotations.ts';

const cooldownOf = (task: Task, session: Session): number | undefined =>
  readDuration(session, task, COOLDOWN_TIME, task.labels[COOLDOWN_TIME] ?? task.annotations[COOLDOWN_TIME]);

function hasCooledDown(victim: Task, preemptor: Job, session: Session): boolean {
  const cooldown = cooldownOf(victim, session);
  if (!cooldown || victim.state !== 'running') return true;
  const until = (victim.scheduledAt ?? victim.startedAt ?? -Infinity) + cooldown;
  session.retryOn(preemptor, [], until);
  return until <= session.now;
}

export const cdp = definePlugin({
  name: 'cdp',
  description: `Spares a running pod from preempt and reclaim for its ${COOLDOWN_TIME}, counted from its bind.`,
  create: () => ({
    preemptable: hasCooledDown,
    reclaimable: hasCooledDown,
    // So that a value that cannot be read is reported before it matters.
    sessionClose(session) {
      for (const task of session.outcome.binds.flat()) cooldownOf(task, session);
    },
  }),
});
