/**
 * The one answer to "where can this gang go?". It places the pods that a job lacks for its minimum,
 * all or none. The caller says what counts as free.
 */
import { type Amounts, dominantShare } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import { chargeOf, type Task } from '../model/task.ts';
import { endedByAny, type Wait } from '../model/wait.ts';
import { FREE_NOW, type Free, type Kind, kindsOf, selections } from '../placement/counting.ts';
import { type Domain, domainsOf, type GangRetry, leadersFirst, tieOf } from '../placement/domains.ts';
import type { Filter } from '../placement/rules.ts';
import { Attempts } from './attempts.ts';
import { incomplete, unplaceable } from './gates.ts';
import type { Room } from './room.ts';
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
  const first = members ?? job.neededOf(tasks);
  const attempts = new Attempts(session, transaction, job, room);
  // Making room is dear, so the pods that need the most of it choose first.
  const wait = attempts.inOrder(room ? largestFirst(session, first) : first);
  if (!wait) return undefined;

  const waits = [wait];
  const mayVary = first.length > 1 || tasks.length > first.length;
  for (const attempt of mayVary ? otherWays(session, attempts, tasks, first, wait) : []) {
    const failure = attempt();
    if (!failure) return undefined;
    if (waits.push(failure) > MAX_ATTEMPTS || attempts.exhausted) break;
  }
  if (keepPart && wait.misfit) attempts.inOrder(first, { keepPart });
  const shown = (job.feasible && waits.find((each) => !each.hopeless)) || wait;
  if (job.infeasible && !members && !shown.hopeless && shown.misfit)
    return { ...shown, hopeless: true, message: `${shown.message}; it would not fit even if nothing ran` };
  if (tasks.length === first.length) return waits.length > 1 ? endedByAny(shown, waits) : shown;
  // Other members may stand in for one that never fits, once there is room and quota for them.
  const ended = endedByAny(shown, [...waits, { ...shown, retryOn: ['room', 'quota'] }]);
  return { ...ended, hopeless: job.infeasible };
}

function largestFirst(session: Session, tasks: readonly Task[]): readonly Task[] {
  if (tasks.every((task) => task.shape === tasks[0]!.shape)) return tasks;
  const size = (task: Task): number => dominantShare(task.shape.requests, session.cluster.capacity);
  return tasks.toSorted((a, b) => size(b) - size(a));
}

/** What is left to try after the first choices led nowhere, the cheap ways first. */
function* otherWays(
  session: Session,
  attempts: Attempts,
  tasks: readonly Task[],
  first: readonly Task[],
  wait: Wait,
): Generator<() => Wait | undefined> {
  const { job, room } = attempts;
  const { cluster } = session;
  if (wait.misfit && attempts.steered) yield () => attempts.inOrder(first, { unsteered: true });
  for (const hook of wait.misfit ? session.tiers.all('gangScopes') : []) {
    for (const { tasks: ordered, scope } of hook(tasks, session) ?? [])
      yield () => attempts.inOrder(job.ready ? ordered : job.neededOf(ordered), { scope });
  }
  const all = kindsOf(tasks);
  const isPlain = !tasks.some((task) => task.peers || task.volumes);
  if (all.length === 1 && isPlain) return;
  if (tasks.length === first.length && (!wait.misfit || wait.hopeless)) return;

  // A pod that has no node to itself cannot be part of any selection.
  const mayFit = ([task]: Kind): boolean =>
    !unplaceable(session, task!) && (!!room || !!task!.peers || !!session.search(task!).best());
  const size = ([task]: Kind): number => dominantShare(task!.shape.requests, cluster.capacity);
  const kinds = all.filter(mayFit).sort((a, b) => size(a) - size(b));
  const free = freeWith(room);
  let looked = 0;
  for (const chosen of job.ready ? (kinds.length === all.length ? [kinds] : []) : selections(job, kinds)) {
    if (++looked > MAX_ATTEMPTS) return;
    const pods = chosen.flat();
    const refusal = attempts.refuses(chargeOf(pods));
    if (refusal) yield () => refusal;
    if (refusal) continue;
    const whole = new Map(chosen.map((kind) => [kind, session.search(kind[0]!).eligible()]));
    const tie = tieOf(pods, cluster, false);
    const hardestFirst = chosen.toSorted(
      (a, b) => whole.get(a)!.length - whole.get(b)!.length || size(b) - size(a),
    );
    const ordered = leadersFirst(hardestFirst.flat(), cluster);
    for (const domain of domainsOf(whole, tie, free, cluster)) {
      const scope = tie && scopeOf(domain);
      if (tie || all.length > 1) yield () => attempts.inOrder(ordered, { scope });
      if (chosen.length > 1 || !isPlain) yield () => (attempts.backtrack(ordered, scope) ? undefined : wait);
    }
  }
}

function freeWith(room: Room | undefined): Free {
  if (!room) return FREE_NOW;
  const freed = new Map<NodeInfo, Amounts[]>();
  return (node, resource) => {
    if (!freed.has(node))
      freed.set(
        node,
        room.removable(node).map(({ shape }) => shape.requests),
      );
    return freed.get(node)!.reduce((sum, each) => sum + (each.get(resource) ?? 0), FREE_NOW(node, resource));
  };
}

function scopeOf(domain: Domain): GangRetry['scope'] {
  const filters = new Map<Task, Filter>();
  for (const [kind, list] of domain) {
    const nodes = new Set(list);
    const filter: Filter = { reason: 'away from the rest of its gang', allows: (node) => nodes.has(node) };
    for (const task of kind) filters.set(task, filter);
  }
  return (task) => filters.get(task);
}
