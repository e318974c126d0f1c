/** The order in which an action takes up jobs, and the budgets that end its pass. */
import TinyQueue from 'tinyqueue';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { Line } from './line.ts';
import type { Session } from './session.ts';

/** For one action in one session. This is about 50 ms. */
const WORK_BUDGET = 400_000;
/**
 * Code that has not run yet is several times slower. So the budget starts here, and grows with the work that is
 * done. It does not apply with a `laneBudget` hook, whose counts of jobs it would cut short.
 */
const COLD_BUDGET = 50_000;
/** Each pass sorts the jobs anew, so it gets at least this much for each, cold or not. That bounds the number of passes. */
const BUDGET_PER_JOB = 25;
const TURN_COST = 400;
/** Lanes yield to one that starts nothing for at most this many passes in a row. */
const MAX_STALLS = 100;
/** The part of a resumed lane's budget that may go on failures of jobs that it has tried already. */
const RETRY_PART = 1 / 10;

/** What an action's last pass did not get to. */
export interface Backlog {
  readonly jobs: ReadonlySet<Job>;
  /** The work budget ended the pass, and not only the budgets of lanes. */
  readonly everywhere: boolean;
  /** For how many passes in a row a queue's lanes have yielded in vain. */
  readonly stalls: ReadonlyMap<QueueInfo, number>;
}

interface Lane {
  readonly jobs: Line;
  /** It is finishing an earlier pass. */
  readonly resuming: boolean;
  budget: number;
  /** Jobs that the earlier pass tried, and that something has woken since. The first of them is in `jobs`. */
  readonly again: TinyQueue<Job> | undefined;
  retry: Job | undefined;
  retries: number;
  /** A turn in this pass succeeded. */
  served: boolean;
}

/** Does one step for a job. True asks for another turn, once the jobs that now rank higher have had theirs. */
export type Turn = (job: Job) => boolean;

/**
 * Gives turns to the best job of the best lane of the best queue, until none is left or a budget
 * is spent. While jobs are left over from an earlier pass, those that were tried already wait for
 * the next, so that a blocked prefix cannot hide a later job. Only the first few are tried again, so
 * that room freed in the meantime goes to the head of the lane. `worked` is the work of all
 * earlier passes. Returns the jobs left over.
 */
export function runAgenda(
  session: Session,
  jobs: Job[],
  earlier: Backlog | undefined,
  worked: number,
  begin: (job: Job) => void,
  turn: Turn,
): Backlog {
  const left = new Set<Job>();
  const leave = (lane: Lane): void => {
    for (const job of lane.jobs.rest) {
      // Newcomers do not prolong a pass that is being finished, or it might never end.
      if (!lane.resuming || earlier?.jobs.has(job)) left.add(job);
    }
  };
  const inOrder = (entries: ReturnType<typeof buildLanes>) =>
    new TinyQueue(entries, (a, b) =>
      session.compareTurns(a.lanes.peek()!.jobs.peek()!, b.lanes.peek()!.jobs.peek()!),
    );
  let queues = inOrder(buildLanes(session, jobs, earlier));
  const shifts = session.tiers.all('queueOrderShifts').some((hook) => hook());
  const examined = new Set<Job>();
  /** In each queue, the first lane to spend its budget. */
  const spent = new Map<QueueInfo, Lane>();
  const stalls = new Map<QueueInfo, number>();
  const yields = (job: Job, queue: QueueInfo): boolean => {
    const ahead = spent.get(queue) ?? spent.values().next().value;
    const stalled = earlier?.stalls.get(queue) ?? 0;
    if (!ahead || stalled >= MAX_STALLS) return false;
    const ask = (): boolean =>
      session.tiers.all('jobYields').some((hook) => hook(job, ahead.jobs.peek()!, session));
    if (!session.guard(ask, job)) return false;
    if (!ahead.served) stalls.set(queue, stalled + 1);
    return true;
  };
  const warmed = session.tiers.all('laneBudget').length > 0 ? Infinity : COLD_BUDGET + worked / 4;
  const end = session.work + Math.max(Math.min(warmed, WORK_BUDGET), jobs.length * BUDGET_PER_JOB);
  while (queues.length > 0 && session.work < end) {
    const entry = queues.pop()!;
    const lane = entry.lanes.pop()!;
    const job = lane.jobs.peek()!;
    if (!examined.has(job) && lane.budget-- <= 0) {
      if (!spent.has(entry.queue)) spent.set(entry.queue, lane);
      leave(lane);
    } else if (yields(job, entry.queue)) leave(lane);
    else {
      if (!examined.has(job)) begin(job);
      examined.add(job);
      lane.jobs.drop(job);
      session.spend(TURN_COST);
      if (session.attempt(job, turn)) lane.jobs.push(job);
      const successor = session.cluster.wakeups.successorOf(job);
      if (successor) lane.jobs.push(successor);
      if (!job.wait) lane.served = true;
      if (job === lane.retry && (!job.wait || --lane.retries > 0)) retryNext(lane);
      if (lane.jobs.length > 0) entry.lanes.push(lane);
    }
    if (entry.lanes.length > 0) queues.push(entry);
    if (shifts && !job.wait) {
      queues = inOrder(queues.data);
      session.spend(20 * queues.length);
    }
  }
  for (const { lanes } of queues.data) lanes.data.forEach(leave);
  return { jobs: left, everywhere: queues.length > 0 && left.size > 0, stalls };
}

function retryNext(lane: Lane): void {
  lane.retry = lane.again?.pop();
  if (lane.retry) lane.jobs.push(lane.retry);
}

function byQueueAndLane(session: Session, jobs: Job[]) {
  const [laneOf] = session.tiers.all('jobLane');
  const grouped = new Map<QueueInfo, Map<string, Job[]>>();
  for (const job of jobs) {
    const lanes = grouped.get(job.queue!) ?? grouped.set(job.queue!, new Map()).get(job.queue!)!;
    const name = (laneOf && session.guard(() => laneOf(job, session), job)) ?? '';
    (lanes.get(name) ?? lanes.set(name, []).get(name)!).push(job);
  }
  return grouped;
}

function buildLanes(session: Session, jobs: Job[], earlier: Backlog | undefined) {
  const [budgetOf] = session.tiers.all('laneBudget');
  const isLeft = (job: Job): boolean => earlier?.jobs.has(job) ?? false;
  const everywhere = (earlier?.everywhere ?? false) && jobs.some(isLeft);
  const toLane = (all: Job[]): Lane => {
    const resuming = everywhere || all.some(isLeft);
    const due: Job[] = [];
    const tried: Job[] = [];
    for (const job of all) (!resuming || !job.wait || isLeft(job) ? due : tried).push(job);
    const asked =
      all.length > 1 && budgetOf ? session.guard(() => budgetOf(all[0]!, session), all[0]) : undefined;
    const budget = Math.max(1, asked ?? Infinity);
    const retries = everywhere || asked === undefined ? 0 : Math.floor(budget * RETRY_PART);
    const again = retries > 0 ? new TinyQueue(tried, session.compareJobs) : undefined;
    const jobs = new Line(due, session.compareJobs);
    const lane = { jobs, resuming, budget, again, retry: undefined, retries, served: false };
    retryNext(lane);
    return lane;
  };
  const laneOrder = session.tiers.all('laneOrder');
  const byHead = ({ jobs: a }: Lane, { jobs: b }: Lane): number =>
    session.order(laneOrder, a.peek()!, b.peek()!) || session.compareJobs(a.peek()!, b.peek()!);
  return [...byQueueAndLane(session, jobs)]
    .map(([queue, lanes]) => ({
      queue,
      lanes: new TinyQueue(
        [...lanes.values()].map(toLane).filter((lane) => lane.jobs.length > 0),
        byHead,
      ),
    }))
    .filter(({ lanes }) => lanes.length > 0);
}
