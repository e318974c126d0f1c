/** Jobs → the rates at which their users use the cluster. */
import type { Pod } from '../api/core.ts';
import { GPU_MODEL_LABEL, SLOTS } from '../api/names.ts';
import { finishedAt } from '../api/pod-end.ts';
import { parseTime } from '../api/time.ts';
import type { Session } from '../framework/session.ts';
import { type Amounts, Total } from '../model/amounts.ts';
import { withoutModels } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import { type Consumer, NOBODY, type Rate, type Span, spanOf } from '../model/past-use.ts';
import { chargeOf, type Task } from '../model/task.ts';

const isDevice = ({ resource }: { resource: string }): boolean =>
  resource.includes('/') && resource !== SLOTS;

/** A pod that takes none of a node's devices has no model. */
const modelOf = ({ cluster }: Session, { shape, hasResourceClaims }: Task, node: string): string =>
  ((hasResourceClaims || shape.others.some(isDevice)) &&
    cluster.nodes.get(node)?.labels[cluster.supply.flavors?.label ?? GPU_MODEL_LABEL]) ||
  '';

function billed({ cluster }: Session, charge: Amounts): Amounts {
  const amounts = new Map<string, number>();
  for (const [resource, amount] of withoutModels(cluster.supply.flavors, charge))
    if (resource !== 'pods') amounts.set(resource, amount);
  return amounts;
}

export class UsageMeter {
  /** A job's pods can outlive its PodGroup, and their use stays with the same queue and user. */
  readonly #consumers = new WeakMap<Job, Consumer>();
  /** The pods that were on nodes before this process began to count. */
  readonly #earlier = new Map<Task, { node: string; from: number; to: number }>();

  /** For each pod of Rota's that is seen before the first cycle. */
  remember(task: Task, pod: Pod): void {
    const { nodeName: node } = pod.spec;
    if (!node) return;
    const scheduled = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
    const from = parseTime(scheduled?.lastTransitionTime ?? pod.status?.startTime) ?? task.createdAt;
    this.#earlier.set(task, { node, from, to: task.node ? Infinity : finishedAt(pod) });
  }

  /** The use of those pods until now, as far as they tell it. It is given once. */
  catchUp(session: Session): Span[] {
    const { now } = session;
    // Neighbours are mostly members of one gang that were bound together, and share a span.
    const runs: { job: Job; model: string; from: number; to: number; tasks: Task[] }[] = [];
    for (const [task, { node, from, to }] of this.#earlier) {
      const [job, model, last] = [task.job!, modelOf(session, task, node), runs.at(-1)];
      if (last?.job === job && last.model === model && last.from === from && last.to === to)
        last.tasks.push(task);
      else runs.push({ job, model, from, to, tasks: [task] });
    }
    const spans = runs.flatMap(({ job, model, from, to, tasks }) => {
      const [rate, end] = [this.#rateOf(session, job, model, chargeOf(tasks)), Math.min(to, now)];
      return end > from && rate.amounts.size > 0 ? [spanOf(rate, from, end)] : [];
    });
    this.#earlier.clear();
    return spans;
  }

  /** Notes what these jobs use from now on. Returns whether any of it has changed. */
  measure(session: Session, jobs: Iterable<Job>): boolean {
    const { cluster, now } = session;
    const borrowed = session.guard(() => session.tiers.all('queuesBorrow')[0]?.(session)) ?? [];
    const rates = [...borrowed]
      .filter(([, amounts]) => amounts.size > 0)
      .map(([{ name }, amounts]) => ({ consumer: { ...NOBODY, queue: name, borrowed: true }, amounts }));
    let changed = cluster.past.set(this, rates, now);
    for (const job of jobs) changed = cluster.past.set(job, this.#ratesOf(session, job), now) || changed;
    return changed;
  }

  #ratesOf(session: Session, job: Job): Rate[] {
    if (job.allocated.size === 0) return [];
    const byModel = new Map<string, Total>();
    if (![...job.allocated.keys()].some((resource) => isDevice({ resource }))) byModel.set('', job.allocated);
    else {
      for (const task of job.tasks) {
        if (!task.assignment) continue;
        const model = modelOf(session, task, task.node!.name);
        byModel.set(model, (byModel.get(model) ?? new Total()).add(task.assignment.charge));
      }
    }
    const rates = [];
    for (const [model, charge] of byModel) rates.push(this.#rateOf(session, job, model, charge));
    return rates.filter(({ amounts }) => amounts.size > 0);
  }

  #rateOf(session: Session, job: Job, model: string, charge: Amounts): Rate {
    const consumer = this.#consumerOf(session, job);
    return { consumer: model ? { ...consumer, model } : consumer, amounts: billed(session, charge) };
  }

  /** A user is whatever the config splits a queue by, else a namespace. */
  #consumerOf(session: Session, job: Job): Consumer {
    const { queue, namespace } = job;
    const known = this.#consumers.get(job);
    if (known && !queue) return known;
    const [laneOf] = queue ? session.tiers.all('jobLane') : [];
    const lane =
      laneOf && session.guard(() => String(laneOf(job, session)).slice(0, 253).replaceAll('\n', ' '));
    const consumer = { ...NOBODY, queue: queue?.name ?? '', namespace, user: lane || namespace };
    this.#consumers.set(job, consumer);
    return consumer;
  }
}
