/** The order in which an action takes up jobs, and the budgets that end its pass. */
import TinyQueue from 'tinyqueue';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Session } from './session.ts';

/** For one action in one session. A unit is about the cost of looking at one node; this is about 50 ms. */
export const WORK_BUDGET = 1_000_000;
const TURN_COST = 150;

/** What an action's last pass did not get to. */
export interface Leftovers {
  readonly jobs: ReadonlySet<Job>;
  /** The work budget ended the pass, and not only the budgets of lanes. */
  readonly everywhere: boolean;
}

interface Lane {
  readonly jobs: TinyQueue<Job>;
  /** It is finishing an earlier pass. */
  readonly resuming: boolean;
  budget: number;
}

/** Does one step for a job. True asks for another turn, once the jobs that now rank higher have had theirs. */
export type Turn = (job: Job) => boolean;

/**
 * Gives turns to the best job of the best lane of the best queue, until none is left or a budget
 * is spent. While jobs are left over from an earlier pass, those that were tried already wait for
 * the next, so that a blocked prefix cannot hide a later job. Returns the jobs left over.
 */
export function runAgenda(
  session: Session,
  jobs: Job[],
  earlier: Leftovers | undefined,
  turn: Turn,
): Leftovers {
  const left = new Set<Job>();
  const leave = (lane: Lane): void => {
    for (const job of lane.jobs.data) {
      session.postpone(job);
      // Newcomers do not prolong a pass that is being finished, or it might never end.
      if (!lane.resuming || earlier?.jobs.has(job)) left.add(job);
    }
  };
  const queues = new TinyQueue(buildLanes(session, jobs, earlier), (a, b) =>
    session.compareQueues(a.queue, b.queue),
  );
  const examined = new Set<Job>();
  const end = session.work + WORK_BUDGET;
  while (queues.length > 0 && session.work < end) {
    const entry = queues.pop()!;
    const lane = entry.lanes.pop()!;
    const job = lane.jobs.peek()!;
    if (!examined.has(job) && lane.budget-- <= 0) leave(lane);
    else {
      examined.add(job);
      lane.jobs.pop();
      session.spend(TURN_COST);
      if (session.attempt(job, turn)) lane.jobs.push(job);
      if (lane.jobs.length > 0) entry.lanes.push(lane);
    }
    if (entry.lanes.length > 0) queues.push(entry);
  }
  for (const { lanes } of queues.data) lanes.data.forEach(leave);
  return { jobs: left, everywhere: queues.length > 0 && left.size > 0 };
}

function buildLanes(session: Session, jobs: Job[], earlier: Leftovers | undefined) {
  const [laneOf] = session.tiers.all('jobLane');
  const [budgetOf] = session.tiers.all('laneBudget');
  const grouped = new Map<QueueInfo, Map<string, Job[]>>();
  for (const job of jobs) {
    const lanes = grouped.get(job.queue!) ?? grouped.set(job.queue!, new Map()).get(job.queue!)!;
    const name = (laneOf && session.guard(() => laneOf(job, session), job)) ?? '';
    (lanes.get(name) ?? lanes.set(name, []).get(name)!).push(job);
  }

  const isLeft = (job: Job): boolean => earlier?.jobs.has(job) ?? false;
  const everywhere = (earlier?.everywhere ?? false) && jobs.some(isLeft);
  const toLane = (all: Job[]): Lane => {
    const resuming = everywhere || all.some(isLeft);
    const due: Job[] = [];
    for (const job of all) {
      if (!resuming || !job.wait || isLeft(job)) due.push(job);
      else session.postpone(job);
    }
    const budget = (budgetOf && session.guard(() => budgetOf(all[0]!, session), all[0])) ?? Infinity;
    return { jobs: new TinyQueue(due, session.compareJobs), resuming, budget: Math.max(1, budget) };
  };
  const byHead = (a: Lane, b: Lane): number => session.compareJobs(a.jobs.peek()!, b.jobs.peek()!);
  return [...grouped]
    .map(([queue, lanes]) => ({
      queue,
      lanes: new TinyQueue(
        [...lanes.values()].map(toLane).filter((lane) => lane.jobs.length > 0),
        byHead,
      ),
    }))
    .filter(({ lanes }) => lanes.length > 0);
}
