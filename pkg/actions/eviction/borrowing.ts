/** Which queues have borrowed, and what a job of another queue may take back from them. */
import { describeAmount } from '../../api/quantity.ts';
import type { Session } from '../../framework/session.ts';
import { type Amounts, atLeast } from '../../model/amounts.ts';
import { judgedPart } from '../../model/flavors.ts';
import type { Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import { nameFor } from '../../model/wait.ts';
import { type Tree, treeOf } from '../../quota/tree.ts';
import type { Right } from './victims.ts';

const usedBy = ({ account }: QueueInfo, resource: string, withHolds: boolean): number =>
  account.allocated.of(resource) + (withHolds ? account.held.of(resource) : 0);

const guaranteedIn = new WeakMap<Tree, Map<string, Map<QueueInfo, QueueInfo[]>>>();

/** The queues below this one that are guaranteed the resource, and have no queue between that is. */
function guaranteedBelow(session: Session, queue: QueueInfo, resource: string): readonly QueueInfo[] {
  const tree = treeOf(session);
  const known = guaranteedIn.get(tree) ?? guaranteedIn.set(tree, new Map()).get(tree)!;
  let below = known.get(resource);
  if (!below) {
    below = new Map();
    known.set(resource, below);
    for (const each of session.cluster.queues.list.filter(({ guarantee }) => guarantee.has(resource))) {
      for (const above of each.path.slice(1)) {
        if (!below.get(above)?.push(each)) below.set(above, [each]);
        if (above.guarantee.has(resource)) break;
      }
    }
  }
  return below.get(queue) ?? [];
}

/** What a queue keeps from others: its use, and the idle guarantees within it, but for the preemptor's own. */
function takenBy(session: Session, queue: QueueInfo, resource: string, withHolds: boolean, own?: QueueInfo) {
  let taken = usedBy(queue, resource, withHolds);
  for (const each of guaranteedBelow(session, queue, resource))
    if (!own?.path.includes(each))
      taken += Math.max(0, each.guarantee.get(resource)! - usedBy(each, resource, withHolds));
  return taken;
}

/** A queue and its ancestors, up to where its path meets that of the other. */
const branch = (queue: QueueInfo, other: QueueInfo): QueueInfo[] =>
  queue.path.filter((each) => !other.path.includes(each));

/** The queues with jobs whose use and holds, or those of an ancestor, are above what is deserved. */
export function borrowers(session: Session): QueueInfo[] {
  const isAbove = (queue: QueueInfo): boolean =>
    [...session.deserved(queue)].some(([resource, share]) => takenBy(session, queue, resource, true) > share);
  const { list } = session.cluster.queues;
  const above = new Set(list.filter(isAbove));
  return list.filter((queue) => queue.jobs > 0 && queue.path.some((each) => above.has(each)));
}

/** What starting pods of this charge commits the queue to: a gang starts only with all of its `minResources`. */
export const commitmentOf = (job: Job, charge: Amounts): Amounts =>
  job.ready ? charge : atLeast(charge, job.unmet);

/** For each resource of the charge that the queue has a share of: whether the job would take it beyond that. */
export function beyondShare(
  session: Session,
  queue: QueueInfo,
  job: Job,
  charge: Amounts,
  admitting: boolean,
) {
  const verdicts = new Map<string, boolean>();
  const judged = judgedPart(session.cluster.supply.flavors, queue.deserved, charge);
  for (const [resource, share] of session.deserved(queue)) {
    if (!judged.has(resource)) continue;
    const owed = admitting ? 0 : session.ledger.reserved(job, charge, queue.account, resource);
    const taken = takenBy(session, queue, resource, admitting, job.queue);
    verdicts.set(resource, taken + owed + charge.get(resource)! > share);
  }
  return verdicts;
}

/**
 * The resources under which the victim may count as a borrower of what the preemptor lacks. Those are the GPU
 * models that the preemptor is owed, and the plain total unless the victim has its own share of a model.
 */
function byModels(session: Session, claim: Amounts, victim: Job, freed: Amounts, lacking: Iterable<string>) {
  const { flavors } = session.cluster.supply;
  if (!flavors) return [...lacking];
  const { deserved, account } = victim.queue!;
  const modelsIn = (amounts: Amounts, plain: string): string[] =>
    [...amounts.keys()].filter((name) => flavors.plainOf(name) === plain);
  const isOwn = (model: string): boolean => account.allocated.of(model) <= (deserved.get(model) ?? 0);
  return [...lacking].flatMap((resource) => {
    if (!flavors.resources.includes(resource)) return resource;
    // A queue that is within all its models can still be beyond its total.
    const isExcused = !deserved.has(resource) || !modelsIn(account.allocated, resource).every(isOwn);
    const keepsOwn = isExcused && modelsIn(freed, resource).some(isOwn);
    return [...modelsIn(claim, resource), ...(claim.has(resource) && !keepsOwn ? [resource] : [])];
  });
}

export function rightToReclaim(
  session: Session,
  from: readonly QueueInfo[],
  job: Job,
  asked: Amounts,
  admitting: boolean,
): Right | undefined {
  const [own, charge] = [job.queue!, commitmentOf(job, asked)];
  /** For each queue of its path: whether the job stays within it, for each resource that is judged. */
  const verdicts = own.path.map((queue) =>
    [...beyondShare(session, queue, job, charge, admitting).values()].map((beyond) => !beyond),
  );
  if (verdicts[0]!.includes(false)) return undefined;
  const mayTakeFrom = (queue: QueueInfo): boolean => {
    const [ours, theirs] = [verdicts.slice(0, branch(own, queue).length).flat(), branch(queue, own)];
    const reclaimable = theirs.length > 0 && theirs.every((each) => each.object?.spec?.reclaimable !== false);
    return reclaimable && ours.length > 0 && !ours.includes(false);
  };
  const queues = new Set(from.filter(mayTakeFrom));
  const causes = new Map<Job, string>();
  const claim = judgedPart(session.cluster.supply.flavors, own.deserved, charge);

  const allows: Right['allows'] = (victim, freed, lacking) => {
    const theirs = branch(victim.queue!, own);
    const judges = (resource: string) => theirs.filter((queue) => session.deserved(queue).has(resource));
    const shared = (resources: Iterable<string>) => [...resources].filter((each) => judges(each).length > 0);
    const shareOf = (queue: QueueInfo, resource: string): number => session.deserved(queue).get(resource)!;
    // If what is lacking is no queue's share, such as a host port, any borrowing of what the job asks for counts.
    const isShared =
      shared(lacking).length + shared(byModels(session, claim, victim, freed, lacking)).length > 0;
    const borrowed = shared(byModels(session, claim, victim, freed, isShared ? lacking : claim.keys())).find(
      (resource) =>
        (freed.has(resource) || victim.minResources.has(resource)) &&
        judges(resource).every(
          (queue) => takenBy(session, queue, resource, admitting) > shareOf(queue, resource),
        ),
    );
    const keepsGuarantee = (queue: QueueInfo): boolean =>
      [...queue.guarantee].every(([resource, floor]) => {
        const used = usedBy(queue, resource, false);
        return used < floor || used - (freed.get(resource) ?? 0) >= floor;
      });
    if (!borrowed || !theirs.every(keepsGuarantee)) return false;
    const queue = judges(borrowed)[0]!;
    const share = describeAmount(borrowed, shareOf(queue, borrowed));
    causes.set(victim, `queue "${queue.name}" uses more ${borrowed} than the ${share} that it deserves`);
    return true;
  };
  const explain = (victim: Job): string =>
    `${causes.get(victim)}, and ${nameFor(victim, job)} is within the share of queue "${own.name}"`;
  return queues.size > 0
    ? { reason: 'Reclaimed', queues, below: Infinity, hook: 'reclaimable', allows, explain }
    : undefined;
}
