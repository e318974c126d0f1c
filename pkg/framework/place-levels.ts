/** Walks a gang's levels for `placeGroup`: a domain for the gang, one inside it for each subgroup, then the pods. */
import TinyQueue from 'tinyqueue';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import type { Filter } from '../placement/rules.ts';
import { rankDistance } from '../topology/ranks.ts';
import { scopeOf } from '../topology/scope.ts';
import { split } from '../topology/split.ts';
import type { Domain } from '../topology/tree.ts';
import type { Attempts, Bounds } from './attempts.ts';
import { DomainPrices } from './domain-prices.ts';
import { noDomainWait, type Tried } from './domain-waits.ts';
import { isInside, type Level, meets, type Need } from './levels.ts';

/** The search gives up after this much work in domains that counting let through, and placement did not. */
const WASTE_LIMIT = 3_000_000;

/** Places exactly these pods within the bounds, or leaves the transaction as it was. */
export type PlacePods = (pods: readonly Task[], bounds: Bounds) => Wait | undefined;

export class LevelSearch {
  readonly #prices: DomainPrices | undefined;
  readonly #end: number;
  /** The first domain that had room by count, and why the gang did not fit there. */
  #tried: Tried | undefined;

  constructor(
    readonly attempts: Attempts,
    readonly gang: Level,
    readonly placePods: PlacePods,
  ) {
    const { session, room } = attempts;
    this.#prices = room && new DomainPrices(session, room);
    this.#end = session.work + WASTE_LIMIT + 2000 * gang.pods.length;
  }

  run(): Wait | undefined {
    const { gang, attempts } = this;
    return this.#place(gang, gang.topology.root)
      ? undefined
      : noDomainWait(attempts.session, gang, this.#tried);
  }

  #place(level: Level, within: Domain, suggested?: Domain): boolean {
    const { attempts } = this;
    const tried = new Set<Domain>();
    for (const domain of this.#candidates(level, within, suggested)) {
      if (tried.size === tried.add(domain).size) continue;
      if (this.#placeIn(level, domain)) return true;
      if (attempts.exhausted || attempts.session.work > this.#end) break;
    }
    return false;
  }

  /** Subgroups go first, since they have the less choice. If that fails, the other pods do. */
  #placeIn(level: Level, domain: Domain): boolean {
    const { transaction } = this.attempts;
    const { parts, loose } = level;
    const start = transaction.checkpoint();
    const placeParts = (): boolean => {
      const suggested = this.#shareOut(level, domain, level.needs('now')[0]!);
      const size = (part: Level): number => (part.placed.length > 0 ? Infinity : part.pods.length);
      const ordered = parts.toSorted((a, b) => size(b) - size(a) || 0);
      return ordered.every((part) => this.#place(part, domain, suggested.get(part)));
    };
    const placeLoose = (): boolean => {
      const wait = this.placePods(loose, this.#boundsOf(level, domain));
      if (wait) this.#tried ??= { level, domain, wait };
      return !wait;
    };
    const steps = [...(parts.length > 0 ? [placeParts] : []), ...(loose.length > 0 ? [placeLoose] : [])];
    for (const order of steps.length > 1 ? [steps, steps.toReversed()] : [steps]) {
      if (order.every((step) => step())) return true;
      transaction.rollback(start);
    }
    return false;
  }

  /** Where its room is reserved, then where it fits now, then where room is cheapest to make. */
  *#candidates(level: Level, within: Domain, suggested: Domain | undefined): Generator<Domain> {
    const nominated = this.#nominatedNodes(level.pods);
    if (nominated) {
      const holding = level.domains(within).filter((domain) => nominated.every((node) => domain.has(node)));
      yield* holding.sort((a, b) => a.tier - b.tier).slice(0, 1);
    }
    if (suggested) yield* this.#tightestFirst(level, level.domains(suggested));
    const domains = level.domains(within);
    yield* this.#tightestFirst(level, domains);
    if (this.#prices) yield* this.#prices.cheapestFirst(level, domains);
  }

  /** The lowest tier, and in it the least room. But a domain that could not take the elastic members too comes last. */
  *#tightestFirst(level: Level, domains: readonly Domain[]): Generator<Domain> {
    const needs = level.needs('now');
    const [{ room }] = needs as [Need];
    const wanted = this.#wanted(level, needs[0]!);
    const compare = this.#fullestFirst(level);
    const short = ({ index }: Domain): number => Math.max(0, wanted - room[index]!);
    const queue = new TinyQueue(
      domains.filter((domain) => meets(domain, needs)),
      (a, b) => short(a) - short(b) || a.tier - b.tier || room[a.index]! - room[b.index]! || compare(a, b),
    );
    this.attempts.session.spend(domains.length);
    for (let domain = queue.pop(); domain; domain = queue.pop()) yield domain;
  }

  /** The need, with the pending pods that may follow. */
  #wanted({ subgroup }: Level, { count, batch, series }: Need): number {
    const { job } = this.attempts;
    if (job.count.pending === this.gang.pods.length) return count;
    const { shape } = (batch ?? series!).places.task;
    const pending = [...(subgroup ?? job).tasks].filter(
      (task) => task.state === 'pending' && task.shape === shape,
    );
    return Math.max(count, Math.floor(pending.length / (series?.size ?? 1)));
  }

  #fullestFirst({ main }: Level): (a: Domain, b: Domain) => number {
    const { session } = this.attempts;
    let score: ((domain: Domain) => number) | undefined;
    return (a, b) => {
      // The scorer sums up every node, so it is made only once there is a tie to break.
      score ??= session.tiers.all('domainScorer')[0]?.(main.places.task.shape, session) ?? (() => 0);
      return score(b) - score(a) || a.index - b.index;
    };
  }

  /** A domain below this one for each subgroup or pod of the need, by rank. */
  #shareOut(level: Level, domain: Domain, need: Need): Map<Level | Task, Domain> {
    const items = need.series?.parts ?? need.batch!.pods;
    if (!level.rule || domain.children.length === 0) return new Map();
    const held = new Map<Domain, number>();
    for (const member of [...level.placed, ...level.pods.filter((task) => task.node)]) {
      const distance = rankDistance(level.pods[0]!, member);
      for (const each of level.topology.around(member.node!))
        held.set(each, Math.min(distance, held.get(each) ?? Infinity));
    }
    const room = ({ index }: Domain): number => need.room[index]!;
    const count = Math.max(items.length, Math.min(this.#wanted(level, need), room(domain)));
    const shares = split(domain, count, { room, held, compare: this.#fullestFirst(level) });
    return new Map<Level | Task, Domain>(items.map((item, index) => [item, shares[index]!]));
  }

  #boundsOf(level: Level, domain: Domain): Bounds {
    const within = domain.parent && scopeOf(domain);
    if (!level.rule) return { within };
    const shapes = new Set(level.loose.map((task) => task.shape));
    const { places } = level.batches.find((batch) => shapes.has(batch.places.task.shape))!;
    const pods = level.loose.filter((task) => task.shape === places.task.shape);
    const nominated = this.#nominatedNodes(pods);
    if (nominated?.every((node) => domain.has(node)))
      return { within, prefer: dealOut(pods, nominated, domain) };
    const shares = this.#shareOut(level, domain, {
      count: pods.length,
      batch: { places, pods },
      room: places.now,
    });
    const prefer = (task: Task): Filter[] =>
      (shares.get(task) ?? shares.get(pods[0]!))?.path
        .filter((each) => each !== domain && isInside(each, domain))
        .map(scopeOf) ?? [];
    return { within, prefer, first: places.task.shape };
  }

  /** The nodes reserved for these pods, if all have one that is free or may be cleared. */
  #nominatedNodes(pods: readonly Task[]): NodeInfo[] | undefined {
    const { session, room } = this.attempts;
    const isKept = (task: Task): boolean =>
      !!task.nomination && (!!room || session.fit(task).lackOn(task.nomination.node).size === 0);
    return pods.every(isKept) ? pods.map((task) => task.nomination!.node) : undefined;
  }
}

/** Room was made wherever it was cheapest. Pods that can stand in for each other take it in the order of the tree. */
function dealOut(pods: readonly Task[], nodes: readonly NodeInfo[], domain: Domain): Bounds['prefer'] {
  if (pods.some((task) => task.peers || task.volumes || task.claims || task.shape.cards)) return undefined;
  const order = new Map(domain.nodes.map((node, index) => [node, index]));
  const sorted = nodes.toSorted((a, b) => order.get(a)! - order.get(b)!);
  const dealt = new Map(pods.map((task, index) => [task, sorted[index]!]));
  return (task) => {
    const node = dealt.get(task);
    return node ? [{ reason: 'not reserved for it', allows: (each) => each === node, nodes: [node] }] : [];
  };
}
