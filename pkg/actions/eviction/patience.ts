/** When a job whose victims are leaving is worth another try. It is not tried for each one that goes. */
import type { Session } from '../../framework/session.ts';
import type { Job } from '../../model/job.ts';
import { REARRANGED } from '../../model/wait.ts';
import { kindsOf } from '../../placement/counting.ts';
import { mayHavePlaces } from './headroom.ts';

/**
 * Its plan counts on the victims being gone, so their going cannot spoil it. And it cannot start while the nodes
 * have too few places for its pods. No pod may be supposed gone during this call.
 */
export function awaitVictims(session: Session, job: Job): void {
  const [kind = []] = kindsOf(job.pendingTasks()).sort((a, b) => b.length - a.length);
  const [task] = kind;
  const needed = kind.length - (job.count.pending - job.lacks('placed'));
  const isShort = (at: Session): boolean => !mayHavePlaces(at, task!, needed);
  if (needed > 0 && isShort(session)) {
    session.retryUnless(job, `too few places for ${job.uid}`, isShort);
    session.cluster.wakeups.park(job, [REARRANGED], Infinity);
  } else session.cluster.wakeups.park(job, [REARRANGED, 'room', 'quota'], Infinity);
}
