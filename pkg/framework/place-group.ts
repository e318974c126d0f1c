/**
 * The one answer to "where can this gang go?". It places the pods that a job lacks for its minimum,
 * all or none. The caller says what counts as free. It chooses a GPU model, the pods, a domain for each
 * level of the gang, then a node for each pod.
 */
import { dominantShare } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import { byCores } from '../model/shape.ts';
import { chargeOf, type Task } from '../model/task.ts';
import { endedByAny, type Wait } from '../model/wait.ts';
import { kindsNow } from '../placement/alike.ts';
import { byAlternatives } from '../placement/claims/demand.ts';
import { type Domain, type Free, type Kind, kindsOf, selections } from '../placement/counting.ts';
import { deal } from '../placement/deal.ts';
import { domainsOf, type GangRetry, leadersFirst, tieOf } from '../placement/domains.ts';
import type { Filter } from '../placement/rules.ts';
import { Attempts, noRoomWait } from './attempts.ts';
import { choicesOf } from './choices.ts';
import { unhonoured } from './domain-waits.ts';
import { incomplete, unplaceable } from './gates.ts';
import { inTurns, lanesOf } from './lanes.ts';
import { type Level, levelsOf } from './levels.ts';
import { ModelChoices } from './models.ts';
import { LevelSearch } from './place-levels.ts';
import { placeOnModels } from './place-models.ts';
import { freeWith, type Room } from './room.ts';
import type { Session } from './session.ts';
import type { Transaction } from './transaction.ts';

/** Each looks at every node, so one gang gets no more than this. */
const MAX_ATTEMPTS = 64;

export interface GroupOptions {
  /** Without it, only what is free now counts. */
  readonly room?: Room;
  /** For a job whose gang is placed: the further members to place. */
  readonly members?: readonly Task[];
  /** A gang that fails leaves the pods that did fit. */
  readonly keepPart?: boolean;
}

/** The pods that would complete the gang, in task order. None while too few exist. */
export const neededTasks = (session: Session, job: Job): readonly Task[] =>
  job.lacks('present') > 0 ? [] : job.neededOf(session.pendingInOrder(job));

/** Leaves the placements in the transaction, with the pods supposed gone. Or says why not, and leaves it as it was. */
export function placeGroup(
  session: Session,
  transaction: Transaction,
  job: Job,
  { room, members, keepPart }: GroupOptions = {},
): Wait | undefined {
  const lacking = members ? undefined : incomplete(job);
  if (lacking) return lacking;
  const tasks = members ?? session.pendingInOrder(job);
  const models =
    session.cluster.supply.flavors && ModelChoices.of(session, job, members ?? job.neededOf(tasks), tasks);
  if (models)
    return placeOnModels(
      models,
      (part) => placeGroup(session, transaction, job, { room, members, keepPart: part }),
      keepPart,
    );
  const attempts = new Attempts(session, transaction, job, room);
  const refused = unhonoured(session, job);
  if (refused) return refused;
  const waits: Wait[] = [];
  for (const pods of members ? [members] : choicesOf(job, tasks)) {
    const gang = levelsOf(session, job, pods, { room });
    // Without subgroups or levels, other members may stand in for those that do not fit.
    const found = gang
      ? placeLevels(attempts, gang)
      : placePods(attempts, pods, job.subgroups || members ? undefined : tasks);
    if (found.length === 0) return undefined;
    if (keepPart && !gang && !job.subgroups && found[0]!.misfit) attempts.inOrder(pods, { keepPart });
    waits.push(...found);
    if ((!gang && !job.subgroups) || attempts.exhausted) break;
  }

  const shown = (job.feasible && waits.find((each) => !each.hopeless)) || waits[0]!;
  if (job.infeasible && !members && !shown.hopeless && shown.misfit)
    return { ...shown, hopeless: true, message: `${shown.message}; it would not fit even if nothing ran` };
  if (members || tasks.length === job.neededOf(tasks).length)
    return waits.length > 1 ? endedByAny(shown, waits) : shown;
  // Other members may stand in for one that never fits, once there is room and quota for them.
  const ended = endedByAny(shown, [...waits, { ...shown, retryOn: ['room', 'quota'] }]);
  return { ...ended, hopeless: job.infeasible };
}

/** Gives each level a domain, and places its pods there. Returns why not. */
function placeLevels(attempts: Attempts, gang: Level): Wait[] {
  const { session } = attempts;
  // What holds in every domain is asked once.
  const refused =
    gang.pods.map((task) => unplaceable(session, task)).find(Boolean) ??
    attempts.refuses(chargeOf(gang.pods));
  if (refused) return [refused];
  const homeless = gang.batches.find(({ places }) => places.ifEmpty[gang.topology.root.index] === 0)?.places
    .task;
  if (homeless) return [noRoomWait(homeless, session.search(homeless).misfit())];
  const wait = new LevelSearch(attempts, gang, (pods, bounds) => {
    attempts.bounds = bounds;
    const ordered = pods.toSorted(
      (a, b) => Number(b.shape === bounds.first) - Number(a.shape === bounds.first),
    );
    const waits = placePods(attempts, ordered);
    attempts.bounds = {};
    return waits[0] && endedByAny(waits[0], waits);
  }).run();
  return wait ? [wait] : [];
}

/** Places the pods or, if they do not fit, others of `standIns` that complete the gang. Returns why each attempt failed. */
function placePods(attempts: Attempts, first: readonly Task[], standIns?: readonly Task[]): Wait[] {
  const wait = attempts.room ? makeRoom(attempts, attempts.room, first) : attempts.inOrder(first);
  if (!wait) return [];
  const waits = [wait];
  const mayVary = (standIns ?? first).length > 1;
  for (const attempt of mayVary ? otherWays(attempts, first, standIns, wait) : []) {
    const failure = attempt();
    if (!failure) return [];
    if (waits.push(failure) > MAX_ATTEMPTS || attempts.exhausted) break;
  }
  return waits;
}

/** Making room is dear, so the pods that need the most of it choose first, and a tied gang begins only in a domain that could hold it. */
function makeRoom(attempts: Attempts, room: Room, tasks: readonly Task[]): Wait | undefined {
  const { session } = attempts;
  const { cluster } = session;
  const ordered = leadersFirst(largestFirst(session, tasks), cluster);
  const tie = tieOf(tasks, cluster, false);
  const kinds = tie ? kindsOf(tasks) : [];
  const domains = tie ? domainsOf(eligibleFor(attempts, kinds), tie, freeWith(room), cluster) : [];
  if (domains.length === 0) return attempts.inOrder(ordered);
  const nodesOf = (kind: Kind) => [...new Set(domains.map((domain) => domain.get(kind)!))].flat();
  return attempts.inOrder(ordered, { scope: scopeOf(new Map(kinds.map((kind) => [kind, nodesOf(kind)]))) });
}

const eligibleFor = ({ session, bounds }: Attempts, kinds: readonly Kind[]): Domain =>
  new Map(kinds.map((kind) => [kind, session.search(kind[0]!, bounds.within).eligible()]));

const sizeOf = ({ cluster }: Session, { shape }: Task): number =>
  dominantShare(shape.requests, cluster.capacity);

function largestFirst(session: Session, tasks: readonly Task[]): readonly Task[] {
  if (tasks.every((task) => task.shape === tasks[0]!.shape)) return tasks;
  return tasks.toSorted((a, b) => sizeOf(session, b) - sizeOf(session, a));
}

/** What is left to try after the first choices led nowhere, the cheap ways first. */
function* otherWays(
  attempts: Attempts,
  first: readonly Task[],
  standIns: readonly Task[] | undefined,
  wait: Wait,
): Generator<() => Wait | undefined> {
  const { session, job, room, bounds } = attempts;
  const tasks = standIns ?? first;
  const { cluster } = session;
  if (wait.misfit && attempts.steered) yield () => attempts.inOrder(first, { unsteered: true });
  for (const hook of wait.misfit ? session.tiers.all('gangScopes') : []) {
    for (const { tasks: ordered, scope } of hook(tasks, session) ?? [])
      yield () => attempts.inOrder(standIns ? job.neededOf(ordered) : ordered, { scope });
  }
  const all = kindsNow(tasks, cluster);
  const isPlain = !tasks.some((task) => task.peers || task.volumes || task.claims);
  if (all.length === 1 && isPlain) return;
  if (tasks.length === first.length && (!wait.misfit || wait.hopeless)) return;

  // A pod that has no node to itself cannot be part of any selection.
  const mayFit = ([task]: Kind): boolean =>
    !unplaceable(session, task!) &&
    (!!room || !!task!.peers || !!session.search(task!, bounds.within).best());
  const size = ([task]: Kind): number => sizeOf(session, task!);
  const kinds = all.filter(mayFit).sort((a, b) => size(a) - size(b));
  // The choices below stay close to the first, which may have too few of one lane.
  const ofAll = tasks.length > first.length ? lanesOf(session, kinds.flat()) : [];
  const even = ofAll.length > 0 ? job.neededOf(inTurns(ofAll)) : [];
  if (even.length > 0 && job.isCompletedBy(even)) yield () => attempts.inOrder(even);
  const free = freeWith(room);
  let looked = 0;
  for (const chosen of standIns ? selections(job, kinds) : kinds.length === all.length ? [kinds] : []) {
    if (++looked > MAX_ATTEMPTS) return;
    const pods = chosen.flat();
    const refusal = attempts.refuses(chargeOf(pods));
    if (refusal) yield () => refusal;
    if (refusal) continue;
    const whole = eligibleFor(attempts, chosen);
    const tie = tieOf(pods, cluster, false);
    const hardestFirst = chosen.toSorted(
      (a, b) =>
        byCores(a[0]!.shape, b[0]!.shape) ||
        byAlternatives(a[0]!.shape, b[0]!.shape) ||
        whole.get(a)!.length - whole.get(b)!.length ||
        size(b) - size(a),
    );
    const ordered = leadersFirst(hardestFirst.flat(), cluster);
    const lanes = lanesOf(session, ordered);
    for (const domain of domainsOf(whole, tie, free, cluster)) {
      const scope = tie && scopeOf(domain);
      if (tie || all.length > 1) yield () => attempts.byKinds(hardestFirst, scope);
      if (lanes.length > 0) yield () => attempts.inOrder(ordered, { scope, lanes });
      if (chosen.length > 1 || !isPlain) yield () => (attempts.backtrack(ordered, scope) ? undefined : wait);
      yield* dealtWays(attempts, domain, free);
    }
  }
}

/** First each pod may have any node that serves the same kinds as the one it was dealt, so that scores and prices still choose. */
function* dealtWays(attempts: Attempts, domain: Domain, free: Free): Generator<() => Wait | undefined> {
  const { session } = attempts;
  const { cluster } = session;
  const bySize = [...domain].sort(([a], [b]) => sizeOf(session, b[0]!) - sizeOf(session, a[0]!));
  const ordered = leadersFirst(
    bySize.flatMap(([kind]) => kind),
    cluster,
  );
  const dealt = deal(new Map(bySize), session.fit(ordered[0]!).besideReserved(free), cluster);
  if (!dealt) return;
  const served = new Map<NodeInfo, string>();
  for (const [index, [, nodes]] of bySize.entries())
    for (const node of nodes) served.set(node, `${served.get(node)} ${index}`);
  for (const keyOf of [(node: NodeInfo) => served.get(node), (node: NodeInfo) => node]) {
    const scope = (task: Task): Filter => keptTo((node) => keyOf(node) === keyOf(dealt.get(task)!));
    yield () => attempts.inOrder(ordered, { scope });
  }
}

const keptTo = (allows: Filter['allows']): Filter => ({ reason: 'away from the rest of its gang', allows });

function scopeOf(domain: Domain): GangRetry['scope'] {
  const filters = new Map<Task, Filter>();
  for (const [kind, list] of domain) {
    const nodes = new Set(list);
    const filter = keptTo((node) => nodes.has(node));
    for (const task of kind) filters.set(task, filter);
  }
  return (task) => filters.get(task);
}
