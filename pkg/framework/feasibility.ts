/** Whether a job could ever start: a fact about its pods, the nodes and the queues, whatever runs. */
import type { Amounts } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import { chargeOf } from '../model/task.ts';
import { FREE_IF_EMPTY, type Kind, kindsOf, selections } from '../placement/counting.ts';
import { domainsOf, tieOf } from '../placement/domains.ts';
import { barred, unplaceable } from './gates.ts';
import type { Session } from './session.ts';

/** A gang with more ways than this to choose its minimum counts as feasible. */
const MAX_SELECTIONS = 64;

/** For a job whose gang is placed, the question is about its further members. */
export function isFeasible(session: Session, job: Job): boolean {
  const { cluster, ledger } = session;
  if (job.ready && job.count.pending === 0) return true;
  if (barred(job)) return false;
  const limits = session.limits(job);
  if (!limits) return false;
  if (!job.admitted && ledger.exceeds(limits, job, job.unmet, 'admission')) return false;
  const isOnOffer = (amounts: Amounts): boolean =>
    [...amounts].every(([resource, amount]) => amount <= cluster.capacity.of(resource));
  if (job.lacks('present') > 0) return isOnOffer(job.unmet);

  const tasks = job.pendingTasks();
  // Another look is due if a claim changes, whatever the job waits for.
  if (job.withVolumes > 0) session.retryOn(job, ['storage']);
  const kinds = kindsOf(tasks).filter(([task]) => !unplaceable(session, task!)?.hopeless);
  const fits = (chosen: readonly Kind[]): boolean => {
    const pods = chosen.flat();
    if (ledger.exceeds(limits, job, chargeOf(pods), 'placement')) return false;
    const tie = job.active === 0 ? tieOf(pods, cluster, true) : undefined;
    // A node for each pod is enough for any packing, unless zones matter.
    const most = tie || pods.some((task) => task.peers?.antiAffinity) ? Infinity : pods.length;
    const within = (count: number): boolean => {
      const whole = new Map(chosen.map((kind) => [kind, session.search(kind[0]!).eligible(count)]));
      return domainsOf(whole, tie, FREE_IF_EMPTY, cluster).length > 0;
    };
    return (most > pods.length && within(pods.length)) || within(most);
  };
  if (job.ready) return kinds.some(([task]) => fits([[task!]]));
  let tried = 0;
  for (const chosen of selections(job, kinds)) if (++tried > MAX_SELECTIONS || fits(chosen)) return true;
  return false;
}
