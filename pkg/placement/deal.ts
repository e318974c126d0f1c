/** Deals nodes to a gang of several kinds by counting alone, for one that is too large to search. */
import { type Amounts, sameAmounts, Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import { type Domain, type Free, isOnePerNode, type Kind, placesOn } from './counting.ts';

export const MAX_KINDS = 32;
/** Looks at a node, beyond one for each pod and one for each node of each kind. */
const MAX_LOOKS = 100_000;

/**
 * Each pod takes the first node with room, the kinds in the domain's order. If there is none, earlier pods move
 * aside, and so on down a chain. For pods of one size, that finds nodes for all whenever they exist. It gives false
 * if it finds none, and undefined if it did not try to the end. With `each`, every pod counts as asking for that.
 */
export function deal(
  domain: Domain,
  free: Free,
  cluster: Cluster,
  each?: Amounts,
): Map<Task, NodeInfo> | false | undefined {
  if (domain.size < 2 || domain.size > MAX_KINDS) return undefined;
  const asked = ([task]: Kind): Amounts => each ?? task!.shape.requests;
  const alone = new Set([...domain.keys()].filter((kind) => isOnePerNode(kind, cluster)));
  const dealt = new Map<NodeInfo, { kinds: Kind[]; taken: Total }>();
  const undo: (() => void)[] = [];
  /** For each kind, how many of its first nodes are known to be full. */
  const full = new Map<Kind, number>();
  let looks = [...domain].reduce((sum, [kind, nodes]) => sum + kind.length + nodes.length, MAX_LOOKS);

  const kindsOn = (node: NodeInfo): readonly Kind[] => dealt.get(node)?.kinds ?? [];
  const left: Free = (node, resource) => free(node, resource) - (dealt.get(node)?.taken.of(resource) ?? 0);
  const fits = (kind: Kind, node: NodeInfo): boolean =>
    looks-- > 0 &&
    placesOn(node, asked(kind), left) > 0 &&
    !(alone.has(kind) && kindsOn(node).includes(kind));
  const count = (kind: Kind, node: NodeInfo, sign: number): void => {
    const { kinds, taken } = dealt.get(node) ?? dealt.set(node, { kinds: [], taken: new Total() }).get(node)!;
    if (sign > 0) kinds.push(kind);
    else kinds.splice(kinds.indexOf(kind), 1);
    taken.add(asked(kind), sign);
  };
  const change = (kind: Kind, node: NodeInfo, sign: 1 | -1): true => {
    count(kind, node, sign);
    undo.push(() => count(kind, node, -sign));
    return true;
  };
  const displace = (kind: Kind, node: NodeInfo, other: Kind, closed: Set<Kind>): boolean => {
    const start = undo.length;
    let moving = 0;
    for (; kindsOn(node).includes(other) && !fits(kind, node); moving++) change(other, node, -1);
    const hasRoom = fits(kind, node) && change(kind, node, 1);
    while (hasRoom && moving > 0 && add(other, closed)) moving--;
    const isDone = hasRoom && moving === 0;
    while (!isDone && undo.length > start) undo.pop()!();
    if (hasRoom && !sameAmounts(asked(kind), asked(other))) full.clear();
    return isDone;
  };
  /** `closed` are the kinds up the chain, and those that have found nothing. */
  const add = (kind: Kind, closed: Set<Kind>): boolean => {
    const nodes = domain.get(kind)!;
    for (let at = full.get(kind) ?? 0; at < nodes.length; full.set(kind, ++at))
      if (fits(kind, nodes[at]!)) return change(kind, nodes[at]!, 1);
    closed.add(kind);
    const opens = (node: NodeInfo): boolean =>
      looks-- > 0 &&
      [...new Set(kindsOn(node))].some((other) => !closed.has(other) && displace(kind, node, other, closed));
    return nodes.some(opens) && closed.delete(kind);
  };

  for (const kind of domain.keys())
    if (!kind.every(() => add(kind, new Set()))) return looks > 0 ? false : undefined;
  const unused = new Map([...domain.keys()].map((kind) => [kind, kind.toReversed()]));
  return new Map(
    [...dealt].flatMap(([node, { kinds }]) => kinds.map((kind) => [unused.get(kind)!.pop()!, node] as const)),
  );
}
