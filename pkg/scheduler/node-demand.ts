/** An autoscaler adds nodes for every pod that says `Unschedulable`. Only as many say so as their queues' caps would let run. */
import { describeAmount } from '../api/quantity.ts';
import { neededTasks } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import { type Amounts, Total } from '../model/amounts.ts';
import { bySeniority, type Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { chargeOf, type Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { cappedPath } from '../quota/scope.ts';
import type { Context } from './context.ts';

/** Less than the pause before a status is written, so each write sees the change that led to it. */
const FRESH_FOR = 250;

export class NodeDemand {
  readonly #context: Context;
  #refusals = new Map<Task, Wait>();
  #at = -Infinity;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Why more nodes would not help this pod. */
  refusalOf(task: Task): Wait | undefined {
    return this.#refusals.get(task);
  }

  /** Returns the jobs whose pods have to say something else. */
  update(): Set<Job> {
    const { host, engine } = this.#context;
    const now = host.now();
    if (now < this.#at + FRESH_FOR) return new Set();
    const [before, after] = [this.#refusals, refusalsIn(engine.view(now))];
    [this.#refusals, this.#at] = [after, now];
    const differing = [...before.keys(), ...after.keys()].filter(
      (task) => before.has(task) !== after.has(task),
    );
    return new Set(differing.flatMap((task) => task.job ?? []));
  }
}

function refusalsIn(session: Session): Map<Task, Wait> {
  const { cluster } = session;
  const left = new Map<QueueInfo, Total>();
  // The cap of a live pool rises with its nodes.
  const capOf = (queue: QueueInfo): Amounts => (session.pool(queue)?.live ? new Map() : queue.capability);
  for (const queue of cluster.queues.list)
    if (capOf(queue).size > 0)
      left.set(queue, new Total().add(capOf(queue)).add(queue.account.allocated, -1));
  const refusals = new Map<Task, Wait>();
  if (left.size === 0) return refusals;

  const take = (job: Job, tasks: readonly Task[]): boolean => {
    const charge = chargeOf(tasks);
    const capped = cappedPath(job.queue!).filter((queue) => left.has(queue));
    for (const queue of capped) {
      for (const [resource, cap] of capOf(queue)) {
        if (!charge.has(resource) || charge.get(resource)! <= left.get(queue)!.of(resource)) continue;
        const message = `queue "${queue.name}" has too little ${resource}: cap ${describeAmount(resource, cap)}, and pods ahead of this one ask for nodes for the rest`;
        for (const task of tasks) refusals.set(task, { reason: 'QueueFull', message });
        return false;
      }
    }
    for (const queue of capped) left.get(queue)!.add(charge, -1);
    return true;
  };
  const asks = (task: Task): boolean => !!(task.job!.wait?.perTask ? task.wait : task.job!.wait)?.wantsNodes;
  const jobs = [...cluster.waiting].filter(
    (job) => job.queue?.path.some((queue) => left.has(queue)) && (job.wait?.wantsNodes || job.wait?.perTask),
  );
  for (const job of jobs.sort((a, b) => Number(b.admitted) - Number(a.admitted) || bySeniority(a, b))) {
    const gang = new Set(job.ready ? [] : neededTasks(session, job));
    const others = session.pendingInOrder(job).filter((task) => !gang.has(task) && asks(task));
    const refusal = take(job, [...gang]) ? undefined : refusals.get([...gang][0]!);
    for (const task of others) refusal ? refusals.set(task, refusal) : take(job, [task]);
  }
  return refusals;
}
