/** Dominant resource fairness over a weighted tree, which the annotations of queues define. */
import { HIERARCHY, HIERARCHY_WEIGHTS, MAX_QUEUE_DEPTH, ROOT_QUEUE } from '../api/names.ts';
import type { Hooks } from '../framework/hooks.ts';
import type { Session } from '../framework/session.ts';
import { type Amounts, dominantShare, excess, Total } from '../model/amounts.ts';
import type { QueueInfo } from '../model/queue.ts';
import { capOf, usable } from '../quota/scope.ts';
import { waterFill } from '../quota/water-fill.ts';
import { deservedSamples, usedFor } from './limits.ts';

interface Branch {
  readonly weight: number;
  readonly children: Map<string | QueueInfo, Branch>;
  /** Set on a leaf. Each queue is one, below the last name of its path. */
  readonly queue?: QueueInfo;
}

interface Tree {
  readonly root: Branch;
  /** From the top down, without the root. */
  readonly paths: Map<QueueInfo, Branch[]>;
  readonly problems: Map<QueueInfo, string>;
}

/** The names and weights below the root, or what is wrong with them. */
function stepsOf({ annotations, name }: QueueInfo): [string, number][] | string {
  const split = (key: string): string[] =>
    (annotations[key] ?? '')
      .split('/')
      .map((each) => each.trim())
      .filter(Boolean);
  const [names, weights] = [split(HIERARCHY), split(HIERARCHY_WEIGHTS).map(Number)];
  if (names.length !== weights.length)
    return `${HIERARCHY} has ${names.length} names, but ${HIERARCHY_WEIGHTS} has ${weights.length} weights`;
  if (!weights.every((each) => each > 0 && each <= 1e9))
    return `${HIERARCHY_WEIGHTS} must be positive numbers, such as 1/2/8`;
  const steps = names
    .map((each, i): [string, number] => [each, Math.max(1, weights[i]!)])
    .slice(names[0] === ROOT_QUEUE ? 1 : 0);
  if (steps.length > MAX_QUEUE_DEPTH) return `${HIERARCHY} is more than ${MAX_QUEUE_DEPTH} levels deep`;
  return steps.length > 0 ? steps : [[name, 1]];
}

function treeOf(queues: readonly QueueInfo[]): Tree {
  const tree: Tree = { root: { weight: 1, children: new Map() }, paths: new Map(), problems: new Map() };
  // The account of a queue with children by `spec.parent` includes theirs.
  const parents = new Set(queues.flatMap((queue) => queue.path.slice(1)));
  for (const queue of queues.filter((each) => !parents.has(each))) {
    const steps = stepsOf(queue);
    if (typeof steps === 'string')
      tree.problems.set(queue, `${steps}; the queue counts as root/${queue.name}, with weight 1`);
    const path: Branch[] = [];
    let { children } = tree.root;
    for (const [name, weight] of typeof steps === 'string' ? [[queue.name, 1] as const] : steps) {
      const branch = children.get(name) ?? { weight, children: new Map() };
      if (branch.weight !== weight && !tree.problems.has(queue))
        tree.problems.set(
          queue,
          `another queue gives "${name.slice(0, 64)}" the weight ${branch.weight}, which counts in place of ${weight}`,
        );
      children.set(name, branch);
      path.push(branch);
      children = branch.children;
    }
    const leaf = { weight: 1, children: new Map(), queue };
    children.set(queue, leaf);
    tree.paths.set(queue, [...path, leaf]);
  }
  return tree;
}

interface Standing {
  readonly used: Amounts;
  /** Its dominant share over its weight. */
  readonly level: number;
  /** It wants nothing more, or is out of something that it needs. */
  readonly saturated: boolean;
}

/**
 * Children that are ahead count only as far as the one that is furthest behind. Otherwise a child that has
 * much of one resource would keep its siblings from getting any of another.
 */
function standingsIn(root: Branch, session: Session): Map<Branch, Standing> {
  const { capacity, used: taken } = session.cluster;
  const standings = new Map<Branch, Standing>();
  const visit = (branch: Branch): Standing => {
    const children = [...branch.children.values()].map(visit);
    const used = new Total();
    let saturated = children.every((child) => child.saturated);
    if (branch.queue) {
      used.add(usedFor(session, branch.queue));
      const wanted = [...excess(branch.queue.account.demand, used).keys()];
      saturated =
        wanted.length === 0 || wanted.some((each) => used.has(each) && taken.of(each) >= capacity.of(each));
    }
    const lowest = Math.min(
      ...children.filter((child) => !child.saturated && child.level > 0).map(({ level }) => level),
    );
    for (const child of children) {
      const scale = child.saturated || child.level === 0 ? 1 : lowest / child.level;
      for (const [resource, amount] of child.used) used.set(resource, used.of(resource) + amount * scale);
    }
    const standing = { used, saturated, level: dominantShare(used, capacity) / branch.weight };
    standings.set(branch, standing);
    return standing;
  };
  visit(root);
  return standings;
}

/** Each resource is divided by weight at each level, and what a branch does not want goes to its siblings. */
function sharesIn({ root, paths }: Tree, session: Session): Map<QueueInfo, Map<string, number>> {
  const { supply, accounts } = session.cluster;
  const shares = new Map([...paths.keys()].map((queue) => [queue, new Map<string, number>()]));
  for (const resource of accounts.all.demand.keys()) {
    const wanted = ({ queue, children }: Branch): number =>
      queue
        ? Math.min(queue.account.demand.of(resource), capOf(session, queue, resource))
        : [...children.values()].reduce((sum, child) => sum + wanted(child), 0);
    const divide = ({ queue, children }: Branch, total: number): void => {
      if (queue) return void shares.get(queue)!.set(resource, Math.round(total));
      const all = [...children.values()];
      const parts = waterFill(
        total,
        all.map((child) => ({ weight: child.weight, floor: 0, ceiling: wanted(child) })),
      );
      for (const [index, child] of all.entries()) divide(child, parts[index]!);
    };
    divide(root, usable(supply, resource));
  }
  return shares;
}

export function hierarchyHooks(): Hooks {
  const trees = new WeakMap<readonly QueueInfo[], Tree>();
  const current = ({ cluster: { queues } }: Session): Tree =>
    trees.get(queues.list) ?? trees.set(queues.list, treeOf(queues.list)).get(queues.list)!;
  const shares = (session: Session) => sharesIn(current(session), session);
  const shareOf = (queue: QueueInfo, session: Session) => session.memo(shares).get(queue);
  const latest = (): { key?: string; standings?: Map<Branch, Standing> } => ({});
  const standings = (session: Session): Map<Branch, Standing> => {
    const known = session.memo(latest);
    const key = `${session.cluster.accounts.all.version} ${session.stage}`;
    if (known.key !== key)
      Object.assign(known, { key, standings: standingsIn(current(session).root, session) });
    return known.standings!;
  };
  return {
    sessionOpen(session) {
      for (const [queue, problem] of current(session).problems)
        session.report(queue, 'InvalidAnnotation', problem);
    },
    // Two queues are compared where their paths part.
    queueOrder(a, b, session) {
      const { paths } = current(session);
      const [ours = [], theirs = []] = [paths.get(a), paths.get(b)];
      const fork = ours.findIndex((branch, depth) => branch !== theirs[depth]);
      const [one, other] = [ours, theirs].map((path) => standings(session).get(path[fork]!));
      return one && other ? Number(one.saturated) - Number(other.saturated) || one.level - other.level : 0;
    },
    queueOrderShifts: () => true,
    queueShare: shareOf,
    queueDeserved: shareOf,
    metrics: (session) =>
      [...session.memo(shares)].flatMap(([queue, share]) => deservedSamples(queue, share)),
  };
}
