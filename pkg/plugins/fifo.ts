/** `dequeueStrategy: fifo`: a queue's jobs are admitted, and then placed, strictly by priority and age. */
import TinyQueue from 'tinyqueue';
import type { Session } from '../framework/session.ts';
import { reject, type Vote } from '../framework/votes.ts';
import { bySeniority, type Job } from '../model/job.ts';
import { PODS_MISSED } from '../model/record.ts';
import { isNominated } from '../model/reservation.ts';
import { nameFor } from '../model/wait.ts';
import type { Stage } from '../quota/ledger.ts';

/** It holds up those behind it. One that is infeasible, in backoff or without its pods holds up nobody. */
function isInLine(job: Job, admission: boolean, now: number): boolean {
  // Jobs that let each admission pass would take turns at the head for ever.
  const isNext = admission
    ? job.phase === 'Pending' && !(PODS_MISSED in job.record.notes)
    : job.idle || (job.admitted && job.lacks('present') === 0);
  return !!job.group && isNext && !job.ready && job.contends && (job.record.nextAttempt ?? 0) <= now;
}

const lines = (): Map<string, TinyQueue<Job>> => new Map();

/** A line is formed once for each action. A job that joins it later is tried in the next session. */
function headOf(session: Session, { queue }: Job, admission: boolean): Job | undefined {
  const { cluster, action, now } = session;
  const blocks = (job: Job): boolean => job.queue === queue && isInLine(job, admission, now);
  const key = `${action} ${admission} ${queue!.name}`;
  const line =
    session.memo(lines).get(key) ?? new TinyQueue([...cluster.waiting].filter(blocks), bySeniority);
  if (!session.inTrial) session.memo(lines).set(key, line);
  // What a trial has changed may come back, so the line is left as it is.
  // Pods that it supposes gone put nobody in line.
  if (session.inTrial)
    return line.data.filter((job) => blocks(job) && job.count.gone === 0).sort(bySeniority)[0];
  while (line.length > 0 && !blocks(line.peek()!)) line.pop();
  return line.peek();
}

/** `vote` stands, unless the job is not the first in line and waiting can help it. */
export function inTurn(job: Job, stage: Stage, session: Session, vote: Vote): Vote {
  const queue = job.queue!;
  const hasStarted = job.ready || job.active > 0 || isNominated(job);
  if (!queue.isFifo || hasStarted) return vote;
  if (vote.verdict === 'reject' && vote.wait.hopeless) return vote;
  const admission = stage === 'admission';
  const head = headOf(session, job, admission);
  if (!head || bySeniority(head, job) >= 0) return vote;
  session.retryUnless(job, `behind ${head.uid} ${admission}`, ({ now }) => isInLine(head, admission, now));
  const message = `queue "${queue.name}" is first in, first out: ${nameFor(job, head)} is ahead`;
  return reject('BehindInQueue', message, { retryOn: ['quota'], unplaceable: !admission });
}
