/** Whether a job could ever start: a fact about its pods, what they refer to, the nodes and the queues. */
import { type Amounts, NOTHING } from '../model/amounts.ts';
import type { Job, JobFacts } from '../model/job.ts';
import { unitsOf } from '../model/minimum.ts';
import type { NodeInfo } from '../model/node.ts';
import { chargeOf, isActive, type Task } from '../model/task.ts';
import type { Topic } from '../model/wait.ts';
import {
  type Domain,
  FREE_IF_EMPTY,
  type Kind,
  kindsOf,
  placesFor,
  podsOf,
  selections,
} from '../placement/counting.ts';
import { domainsOf, tieOf } from '../placement/domains.ts';
import type { Awaits } from '../placement/rules.ts';
import { shareExclusiveClaim } from '../placement/storage.ts';
import { choicesOf } from './choices.ts';
import { unhonoured } from './domain-waits.ts';
import { barred, unplaceable } from './gates.ts';
import { fitsSomeDomain, mostInOneDomain } from './levels.ts';
import { exceedsModels } from './models.ts';
import type { Session } from './session.ts';

/** A gang with more ways than this to choose its minimum counts as feasible. */
const MAX_SELECTIONS = 64;

export interface Assessment extends Pick<JobFacts, 'infeasible' | 'surplus'> {
  /** It rests on storage, or on the pods that run now. */
  readonly refersToOthers: boolean;
}

export function assess(session: Session, job: Job): Assessment {
  const topics = new Set<Topic>();
  const infeasible = !isFeasible(session, job, (topic) => topics.add(topic));
  // Another look is due after such a change, whatever the job waits for.
  if (topics.size > 0) session.retryOn(job, [...topics]);
  const isElastic = !infeasible && job.count.pending > Math.max(1, job.lacks('placed'));
  return {
    infeasible,
    surplus: isElastic ? surplusOf(session, job) : NOTHING,
    refersToOthers: topics.size > 0,
  };
}

/** The charge of the pending pods for which the nodes would have no place beside the job's own. */
function surplusOf(session: Session, job: Job): Amounts {
  const keyOf = ({ shape, role }: Task): string => `${role} ${[...shape.requests]}`;
  const placed = kindsOf([...job.tasks].filter(isActive));
  const beyond = kindsOf(job.pendingTasks()).flatMap((kind) => {
    const task = kind[0]!;
    if (unplaceable(session, task)?.hopeless) return kind;
    if (kind.length === 1) return [];
    const search = session.search(task);
    // A member on a node that has since been cordoned, for example, takes none of the places that are left.
    const own = placed
      .flatMap((members) => (keyOf(members[0]!) === keyOf(task) ? members : []))
      .filter(({ node }) => search.isEligible(node!)).length;
    const inDomain = mostInOneDomain(session, job, kind);
    const placesOn = (count: number): number =>
      Math.min(inDomain, placesFor(kind, search.eligible(count), FREE_IF_EMPTY, session.cluster)) - own;
    return placesOn(kind.length + own) >= kind.length ? [] : kind.slice(Math.max(0, placesOn(Infinity)));
  });
  return chargeOf(beyond);
}

/** The first so many nodes that each kind could use. */
function nodesFor(session: Session, kinds: readonly Kind[], count: number, awaits: Awaits): Domain {
  let shared: Map<string, NodeInfo[]> | undefined;
  const nodesOf = ([task]: Kind): NodeInfo[] => {
    const search = session.search(task!);
    if (!task!.volumes) return search.feasible(count, awaits);
    // Each such pod is a kind of its own, and its rules are dear. So they are asked only until one node passes.
    if (search.feasible(1, awaits).length === 0) return [];
    const key = search.reach;
    shared ??= new Map();
    return shared.get(key) ?? shared.set(key, search.eligible(count)).get(key)!;
  };
  return new Map(kinds.map((kind) => [kind, nodesOf(kind)]));
}

/** Pods that differ only in their volumes are counted together, on the nodes that any of them could use. */
function maySpread(session: Session, domain: Domain, awaits: Awaits): boolean {
  const spreading = [...domain].filter(([[task]]) => task!.peers?.spread);
  if (spreading.length === 0) return true;
  const members = podsOf([...domain.keys()]).length;
  const nodesOf = new Map(spreading.flatMap(([kind, nodes]) => kind.map((task) => [task, nodes] as const)));
  return kindsOf([...nodesOf.keys()], () => false).every((kind) => {
    const rules = session.search(kind[0]!).loosening.filter((rule) => rule.mayAllow);
    if (rules.length === 0) return true;
    const nodes = [...new Set(kind.map((task) => nodesOf.get(task)!))].flat();
    const places = new Map(
      nodes.map((node) => [node, placesFor(kind, [node], FREE_IF_EMPTY, session.cluster)]),
    );
    return rules.every((rule) => rule.mayAllow!(kind.length, members - kind.length, places, awaits));
  });
}

/** For a job whose gang is placed, the question is about its further members. */
function isFeasible(session: Session, job: Job, awaits: Awaits): boolean {
  const { cluster, ledger } = session;
  if (job.ready && job.count.pending === 0) return true;
  if (barred(job) || unhonoured(session, job)) return false;
  const limits = session.limits(job);
  if (!limits) return false;
  if (!job.admitted && ledger.exceeds(limits, job, job.unmet, 'admission')) return false;
  const isOnOffer = (amounts: Amounts): boolean =>
    [...amounts].every(([resource, amount]) => amount <= cluster.capacity.of(resource));
  if (job.lacks('present') > 0) return isOnOffer(job.unmet);

  const tasks = job.pendingTasks();
  if (job.withVolumes > 0) awaits('storage');
  const kinds = kindsOf(tasks).filter(([task]) => !unplaceable(session, task!)?.hopeless);
  const fits = (chosen: readonly Kind[]): boolean => {
    const pods = podsOf(chosen);
    if (ledger.exceeds(limits, job, chargeOf(pods), 'placement') || exceedsModels(session, job, pods))
      return false;
    if (!fitsSomeDomain(session, job, pods) || (job.withVolumes > 0 && shareExclusiveClaim(pods, cluster)))
      return false;
    const tie = job.active === 0 ? tieOf(pods, cluster, true) : undefined;
    // A node for each pod is nearly always enough.
    const within = (count: number): boolean => {
      const whole = nodesFor(session, chosen, count, awaits);
      return domainsOf(whole, tie, FREE_IF_EMPTY, cluster).some(
        (domain) =>
          maySpread(session, domain, awaits) &&
          (!tie || !exceedsModels(session, job, pods, [...new Set([...domain.values()].flat())])),
      );
    };
    return within(pods.length) || within(Infinity);
  };
  if (job.subgroups) {
    const usable = new Set(kinds.flat());
    const ordered = session.pendingInOrder(job).filter((task) => usable.has(task));
    for (const pods of job.ready ? unitsOf(job, ordered) : choicesOf(job, ordered))
      if ((job.ready || job.isCompletedBy(pods)) && fits(kindsOf(pods))) return true;
    return false;
  }
  if (job.ready) return kinds.some(([task]) => fits([[task!]]));
  if (tasks.length === job.lacks('placed')) return podsOf(kinds).length === tasks.length && fits(kinds);
  let tried = 0;
  for (const chosen of selections(job, kinds)) if (++tried > MAX_SELECTIONS || fits(chosen)) return true;
  return false;
}
