/** Whether a job could ever start: a fact about its pods, what they refer to, the nodes and the queues. */
import { type Amounts, NOTHING } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job, JobFacts } from '../model/job.ts';
import { unitsOf } from '../model/minimum.ts';
import type { NodeInfo } from '../model/node.ts';
import { needs } from '../model/reservation.ts';
import { chargeOf, isActive, requestsOf, type Task } from '../model/task.ts';
import type { Topic } from '../model/wait.ts';
import { divide, groupBy } from '../placement/buckets.ts';
import {
  apartBy,
  type Domain,
  FREE_IF_EMPTY,
  type Free,
  type Kind,
  kindsOf,
  placesFor,
  podsOf,
  selections,
} from '../placement/counting.ts';
import { domainsOf, tieOf } from '../placement/domains.ts';
import { HOSTNAME } from '../placement/regions.ts';
import type { Awaits } from '../placement/rules.ts';
import { spreadKey } from '../placement/spread.ts';
import { shareExclusiveClaim } from '../placement/storage.ts';
import { choicesOf } from './choices.ts';
import { unhonoured } from './domain-waits.ts';
import { barred, unplaceable } from './gates.ts';
import { fitsSomeDomain, mostInOneDomain } from './levels.ts';
import { exceedsModels } from './models.ts';
import type { Session } from './session.ts';

/** A gang with more ways than this to choose its minimum counts as feasible. */
const MAX_SELECTIONS = 64;
/** A new pod's volume, or its node, may be on its way. So its job keeps its hold for this long. */
const GRACE = 5 * 60_000;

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

/** Pods that differ only in their volumes are counted together, on the nodes that any of them could use. So are kinds under one spread. */
function maySpread(session: Session, domain: Domain, awaits: Awaits): boolean {
  const spreading = [...domain].filter(([[task]]) => task!.peers?.spread);
  if (spreading.length === 0) return true;
  const members = podsOf([...domain.keys()]).length;
  const nodesOf = new Map(spreading.flatMap(([kind, nodes]) => kind.map((task) => [task, nodes] as const)));
  const kinds = kindsOf([...nodesOf.keys()], () => false);
  const mayHold = (part: readonly Kind[]): boolean => {
    const rules = session.search(part[0]![0]!).loosening.filter((rule) => rule.mayAllow);
    const places = new Map<NodeInfo, number>();
    for (const kind of rules.length > 0 ? part : [])
      for (const node of new Set([...new Set(kind.map((task) => nodesOf.get(task)!))].flat()))
        places.set(node, (places.get(node) ?? 0) + placesFor(kind, [node], FREE_IF_EMPTY, session.cluster));
    const count = podsOf(part).length;
    return rules.every((rule) => rule.mayAllow!(count, members - count, places, awaits));
  };
  const shared = divide(kinds, ([task]) => spreadKey(task!, session.cluster)).filter(
    ({ length }) => length > 1,
  );
  return kinds.every((kind) => mayHold([kind])) && shared.every(mayHold);
}

const isOnOffer = ({ capacity }: Cluster, amounts: Amounts): boolean =>
  [...amounts].every(([resource, amount]) => amount <= capacity.of(resource));

/** For a job that has started. Its admission asked this too, but limits and minimums can change. */
export function isMinimumOutOfReach(session: Session, job: Job): boolean {
  if (job.unmet.size === 0) return false;
  if (job.infeasible) {
    const due =
      job.pendingTasks().reduce((first, { createdAt }) => Math.min(first, createdAt), Infinity) + GRACE;
    if (session.now >= due) return true;
    session.retryOn(job, [], due);
  }
  const limits = !barred(job) && session.limits(job);
  const whole = new Map([...job.unmet].map(([each, amount]) => [each, amount + job.allocated.of(each)]));
  return (
    !limits || session.ledger.exceeds(limits, job, whole, 'placement') || !isOnOffer(session.cluster, whole)
  );
}

/** The rest of a job's minimum must fit beside the members that wait for it. */
function besideOwn(staying: readonly Task[], kinds: readonly Kind[], cluster: Cluster): Free {
  if (staying.length === 0) return FREE_IF_EMPTY;
  const byNode = groupBy(staying, ({ node }) => node);
  const shuns = (pod: Task): boolean =>
    kinds.every(([task]) => apartBy(task!, pod, cluster).includes(HOSTNAME));
  return (node, resource) => {
    const own = byNode.get(node) ?? [];
    return own.some(shuns) ? 0 : FREE_IF_EMPTY(node, resource) - requestsOf(own).of(resource);
  };
}

/** For a job whose gang is placed, the question is about its further members. */
function isFeasible(session: Session, job: Job, awaits: Awaits): boolean {
  const { cluster, ledger } = session;
  if (job.ready && job.count.pending === 0) return true;
  if (barred(job) || unhonoured(session, job)) return false;
  const limits = session.limits(job);
  if (!limits) return false;
  if (!job.admitted && ledger.exceeds(limits, job, job.unmet, 'admission')) return false;
  if (job.lacks('present') > 0) return isOnOffer(cluster, job.unmet);

  const tasks = job.pendingTasks();
  if (job.withVolumes > 0) awaits('storage');
  const kinds = kindsOf(tasks).filter(([task]) => !unplaceable(session, task!)?.hopeless);
  let active: Task[] | undefined;
  const fits = (chosen: readonly Kind[]): boolean => {
    const pods = podsOf(chosen);
    const isAwaited = job.active > 0 && needs(job, chargeOf(pods));
    if (isAwaited) active ??= [...job.tasks].filter(isActive);
    const staying = isAwaited ? active! : [];
    if (
      ledger.exceeds(limits, job, chargeOf(staying.concat(pods)), 'placement') ||
      exceedsModels(session, job, pods)
    )
      return false;
    // A pod with volumes is a kind of its own, which is too dear to ask about for each domain.
    const spreads = job.withVolumes === 0 && chosen.some(([task]) => task!.peers?.spread);
    const mayMeet = spreads ? (domain: Domain) => maySpread(session, domain, awaits) : undefined;
    if (
      !fitsSomeDomain(session, job, pods, mayMeet) ||
      (job.withVolumes > 0 && shareExclusiveClaim(pods, cluster))
    )
      return false;
    const tie = job.active === 0 ? tieOf(pods, cluster, true) : undefined;
    // A node for each pod is nearly always enough.
    const within = (count: number): boolean => {
      const whole = nodesFor(session, chosen, count, awaits);
      return domainsOf(whole, tie, besideOwn(staying, chosen, cluster), cluster).some(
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
