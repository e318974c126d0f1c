/** Keeps what follows from GPU models up to date: which holders are out of them, and which names are slips. */
import { closest } from 'fastest-levenshtein';
import { GPU, GPU_MODEL_LABEL } from '../api/names.ts';
import { Flavors, modelResource, NO_MODEL } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import { isNominated } from '../model/reservation.ts';
import { isOutOfModels } from './models.ts';
import type { Session } from './session.ts';

export const DEFAULT_FLAVORS = { label: GPU_MODEL_LABEL, resources: [GPU] };

/** People write `h100` for `NVIDIA-H100-80GB-HBM3`, which is far by edit distance. */
function nearestOf(name: string, plain: string, known: readonly string[]): string {
  const model = name.slice(plain.length + 1).toLowerCase();
  const lower = known.map((each) => each.slice(plain.length + 1).toLowerCase());
  const containing = lower.filter((each) => each.includes(model));
  return known[lower.indexOf(closest(model, containing.length > 0 ? containing : lower))]!;
}

/** Why a queue's amount under this name limits nothing. */
function problemOf(flavors: Flavors, name: string, isOn: boolean): string | undefined {
  const plain = flavors.plainOf(name);
  if (!plain) return undefined;
  const known = flavors.models
    .filter((model) => model !== NO_MODEL)
    .map((model) => modelResource(plain, model));
  if (known.includes(name)) return isOn ? undefined : `${name} has no effect: the plugin flavors is off`;
  if (!isOn) return undefined;
  const shown = name.slice(0, 200);
  return known.length > 0
    ? `${shown}: no node has that model; did you mean ${nearestOf(shown, plain, known)}?`
    : `${shown}: no node has that model, or any other in the label ${flavors.label}`;
}

export class ModelReview {
  #epoch = -1;
  /** Undefined until the first review, since an earlier config may have marked jobs. */
  #out: Set<Job> | undefined;

  review(session: Session): void {
    const { cluster } = session;
    const { flavors } = cluster.supply;
    this.#out ??= new Set([...cluster.jobs.values()].filter((job) => job.outOfModels));
    const { holders } = cluster.accounts.all;
    for (const job of new Set([...this.#out, ...(flavors ? holders : [])])) {
      const outOfModels =
        holders.has(job) && job.count.pending > 0 && !isNominated(job) && isOutOfModels(session, job);
      if (outOfModels === job.outOfModels) continue;
      if (outOfModels) this.#out.add(job);
      else this.#out.delete(job);
      cluster.update(job, { outOfModels });
    }

    if (this.#epoch === cluster.wakeups.epoch) return;
    this.#epoch = cluster.wakeups.epoch;
    const assumed = flavors ?? new Flavors(DEFAULT_FLAVORS, cluster.nodes);
    for (const queue of cluster.queues.list) {
      for (const name of new Set(
        [queue.capability, queue.deserved, queue.guarantee].flatMap((each) => [...each.keys()]),
      )) {
        const problem = problemOf(assumed, name, !!flavors);
        if (problem) session.report(queue, flavors ? 'UnknownModel' : 'NoEffect', problem);
      }
    }
  }
}
