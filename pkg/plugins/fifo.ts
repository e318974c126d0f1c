/** `dequeueStrategy: fifo`: a queue's jobs are admitted, and then placed, strictly by priority and age. */
import TinyQueue from 'tinyqueue';
import type { Session } from '../framework/session.ts';
import { reject, type Vote } from '../framework/votes.ts';
import { bySeniority, type Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { nameFor } from '../model/wait.ts';

/** How long an admitted job keeps its turn while its pods are being created. */
const POD_GRACE = 60_000;

type Stage = 'admission' | 'placement';

const isFifo = (queue: QueueInfo | undefined): boolean => queue?.object?.spec?.dequeueStrategy === 'fifo';

const turnEnds = (job: Job): number =>
  job.admitted && job.lacks('present') > 0 ? job.record.admittedAt! + POD_GRACE : Infinity;

/** A job that waiting cannot help, or that was requeued, holds up nobody. */
function blocks(job: Job, stage: Stage, now: number): boolean {
  if (!job.group || job.wait?.hopeless || (job.record.nextAttempt ?? 0) > now) return false;
  return stage === 'admission' ? job.phase === 'Pending' : job.admitted && !job.ready && turnEnds(job) > now;
}

const lines = (): Map<string, Map<QueueInfo, TinyQueue<Job>>> => new Map();

function headOf(session: Session, queue: QueueInfo, stage: Stage): Job | undefined {
  const { cluster, action, now } = session;
  const key = `${action} ${stage}`;
  if (!session.memo(lines).has(key)) {
    const byQueue = new Map<QueueInfo, TinyQueue<Job>>();
    for (const job of cluster.waiting) {
      if (!isFifo(job.queue) || !blocks(job, stage, now)) continue;
      (
        byQueue.get(job.queue!) ?? byQueue.set(job.queue!, new TinyQueue([], bySeniority)).get(job.queue!)!
      ).push(job);
    }
    session.memo(lines).set(key, byQueue);
  }
  const line = session.memo(lines).get(key)!.get(queue);
  while (line?.length && !blocks(line.peek()!, stage, now)) line.pop();
  return line?.peek();
}

export class Fifo {
  /** For each stage, the jobs at the head of a line, and those that they have held up. */
  readonly #behind = { admission: new Map<Job, Set<Job>>(), placement: new Map<Job, Set<Job>>() };

  /** `vote` stands, unless the job is not the first in line and waiting can help it. */
  vote(job: Job, stage: Stage, session: Session, vote: Vote): Vote {
    const queue = job.queue!;
    if (vote.verdict === 'reject' && vote.wait.hopeless) return vote;
    const head = isFifo(queue) && !job.ready ? headOf(session, queue, stage) : undefined;
    if (!head || bySeniority(head, job) >= 0) return vote;
    const behind = this.#behind[stage];
    behind.set(head, (behind.get(head) ?? new Set()).add(job));
    const message = `queue "${queue.name}" is first in, first out: ${nameFor(job, head)} is ahead`;
    return reject('BehindInQueue', message, { retryOn: ['quota'] });
  }

  /** Call it when a session closes: it wakes the jobs whose turn may have come. */
  release(session: Session): void {
    for (const stage of ['admission', 'placement'] as const) {
      for (const [head, jobs] of this.#behind[stage]) {
        if (blocks(head, stage, session.now)) session.wakeAt(turnEnds(head));
        else {
          for (const job of jobs) if (job.group) session.cluster.parking.wake(job);
          this.#behind[stage].delete(head);
        }
      }
    }
  }
}
