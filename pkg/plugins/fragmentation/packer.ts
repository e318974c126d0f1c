/** Scores nodes by the worth that a pod would take from them. Nodes that are alike share their answers. */

import QuickLRU from 'quick-lru';
import type { CardRequest } from '../../api/vgpu.ts';
import type { Card, CardOrder } from '../../model/cards.ts';
import type { Cluster } from '../../model/cluster.ts';
import { gpuAskOf, gpuResourceOf, gpusOn, isInService } from '../../model/gpus.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';
import { KEPT_ARRAYS } from '../../placement/columns.ts';
import { EXCLUDED, type Filter, type Scorer } from '../../placement/rules.ts';
import { type Mix, Mixer } from './mix.ts';
import { type Pin, Pins } from './pins.ts';
import { Appraisal, Demand, keyOf, type Room, roomOf, type Take } from './worth.ts';

/** The points for being full, which decide between nodes that lose the same. */
const TIE_BREAK = 0.05;
/** Beyond these, a table starts again. That costs speed for a moment, never correctness. */
const MAX_CLASSES = 20_000;
const SPARE_STATES = 4096;

const WHOLE_CARD = { container: 0, number: 1, memory: undefined, percent: 100, cores: 0, served: true };

/** Nodes of one size that the same pins allow. */
interface Kind {
  readonly id: number;
  readonly example: NodeInfo;
  readonly resource: string;
  readonly gpus: number;
  mix?: Mix;
  demand?: Demand;
}

/** Nodes of one kind with the same room. Packing takes node after node through the same states. */
interface State {
  readonly kind: Kind;
  readonly room: Room;
  /** The part of the GPUs that is taken. */
  readonly fullness: number;
  appraisal: Appraisal | undefined;
}

/** The state of nodes without GPUs. */
const NO_GPUS = 0;

export class Packer {
  readonly #cluster: Cluster;
  readonly #filtersOf: (shape: Shape) => readonly Filter[];
  #mixer: Mixer | undefined;
  #mix: Mix = new Map();
  #pins: readonly Pin[] = [];
  /** Rises with each change of the mix. */
  #version = 0;
  /** What the mix was made from, and the position in the journal up to which `#stateOf` is right. */
  readonly #seen = { pods: -1, layout: -1, position: 0 };
  /** By a node's index. Only nodes with GPUs have them. */
  #kindOf: (Kind | undefined)[] = [];
  /** By a node's index, its place in `#states`. */
  #stateOf = new Int32Array();
  #hasGpus = false;
  #states: (State | undefined)[] = [];
  #mostStates = 0;
  readonly #stateIds = new Map<string, number>();
  readonly #takes = new Map<string, Take>();
  /** Each state's points for a take, or NaN where they have yet to be worked out. */
  readonly #columns = new QuickLRU<Take, Float64Array>({ maxSize: KEPT_ARRAYS });

  constructor(cluster: Cluster, filtersOf: (shape: Shape) => readonly Filter[]) {
    this.#cluster = cluster;
    this.#filtersOf = filtersOf;
  }

  get hasGpus(): boolean {
    this.#catchUp();
    return this.#hasGpus;
  }

  /** Follows the pods that exist. Call it between trials, in which pods are supposed gone. */
  remix(): void {
    const { nodes, liveShapes } = this.#cluster;
    const seen = this.#seen;
    const isNewLayout = seen.layout !== nodes.layout;
    if (isNewLayout) this.#hasGpus = nodes.list.some((node) => gpusOn(node) > 0);
    seen.layout = nodes.layout;
    if (!this.#hasGpus || (!isNewLayout && seen.pods === liveShapes.edits)) return;
    seen.pods = liveShapes.edits;
    if (!this.#mixer || this.#mixer.size > MAX_CLASSES)
      this.#mixer = new Mixer(new Pins(nodes, this.#filtersOf));
    const mix = this.#mixer.of(liveShapes);
    if (mix === this.#mix && !isNewLayout) return;
    this.#mix = mix;
    this.#version++;
    this.#columns.clear();
    const pins = [...new Set([...mix.keys()].map(({ pin }) => pin))];
    if (!isNewLayout && pins.every((pin) => this.#pins.includes(pin))) return;
    // A pin that has left the mix may be back soon, and it does no harm to tell more kinds apart.
    this.#pins = isNewLayout ? pins : [...new Set([...pins, ...this.#pins.slice(0, pins.length)])];
    this.#sortNodes();
  }

  /** 100 for a node that loses nothing, and 50 for one that loses as much as the pod takes. Nothing without GPUs. */
  scorer(shape: Shape): Scorer {
    const take = this.#takeOf(shape);
    return {
      version: () => this.#version,
      score: (node) => {
        this.#catchUp();
        return this.#pointsIn(this.#column(take), node.index, take);
      },
      skipsExcluded: true,
      addScores: (_columns, scores) => {
        this.#catchUp();
        const column = this.#column(take);
        for (let index = 0; index < scores.length; index++)
          if (scores[index] !== EXCLUDED) scores[index]! += this.#pointsIn(column, index, take);
      },
    };
  }

  /** The card that leaves the most worth goes first, and of equals the fullest. */
  cardOrder(shape: Shape, node: NodeInfo): CardOrder {
    this.#catchUp();
    const kind = this.#kindOf[node.index];
    const demand = kind ? this.#demand(kind) : new Demand([]);
    const cpu = Math.max(0, node.cpu.free - shape.cpu);
    const memory = Math.max(0, node.memory.free - shape.memory);
    const byRequest = new Map<CardRequest, Appraisal>();
    const appraise = (cards: readonly Card[]): Appraisal =>
      new Appraisal(demand, { cpu, memory, whole: 0, cards: cards.filter(isInService) });
    return (card, part, _index, cards) => {
      const appraisal = byRequest.get(part) ?? byRequest.set(part, appraise(cards)).get(part)!;
      return 1e-9 * (card.free / card.spec.memory) - appraisal.afterPart(card, part);
    };
  }

  /** 1 if no pod is confined to some nodes. More for a node that such pods need, and less for the others. */
  demandFor({ index }: NodeInfo): number {
    this.#catchUp();
    const kind = this.#kindOf[index];
    return (kind && this.#demand(kind).weight) || 1;
  }

  #column(take: Take): Float64Array {
    const known = this.#columns.get(take);
    if (known && known.length >= this.#states.length) return known;
    const column = new Float64Array(Math.ceil(1.25 * this.#states.length)).fill(Number.NaN);
    column.set(known ?? []);
    this.#columns.set(take, column);
    return column;
  }

  #pointsIn(column: Float64Array, index: number, take: Take): number {
    const id = this.#stateOf[index] ?? NO_GPUS;
    if (Number.isNaN(column[id])) column[id] = id === NO_GPUS ? 0 : this.#points(this.#states[id]!, take);
    return column[id]!;
  }

  #points(state: State, take: Take): number {
    const { kind, room, fullness } = state;
    if (take.cpu > room.cpu || take.memory > room.memory || take.whole > room.whole) return 0;
    const demand = this.#demand(kind);
    if (state.appraisal?.demand !== demand) state.appraisal = new Appraisal(demand, room);
    const { worth } = state.appraisal;
    const loss = worth && Math.max(0, worth - state.appraisal.after(take));
    return 100 / (1 + loss / Math.max(1, take.gpus)) + TIE_BREAK * (fullness + take.gpus / kind.gpus);
  }

  /** A GPU counts for more to a class that may use few. Until there is a mix, each GPU wants half its share of the node. */
  #demand(kind: Kind): Demand {
    if (kind.mix === this.#mix) return kind.demand!;
    const { index, cpu, memory, cards } = kind.example;
    const half = { cpu: cpu.offered / kind.gpus / 2, memory: memory.offered / kind.gpus / 2 };
    const part = cards.length > 0 ? WHOLE_CARD : undefined;
    kind.mix = this.#mix;
    kind.demand = new Demand(
      this.#mix.size === 0
        ? [[{ askKey: '', number: 1, part, ...half }, 1]]
        : [...this.#mix]
            .filter(([{ pin }]) => pin.allowed[index])
            .map(([each, share]) => [each, share * each.pin.scarcity]),
    );
    return kind.demand;
  }

  #catchUp(): void {
    const { nodes } = this.#cluster;
    const seen = this.#seen;
    if (seen.layout !== nodes.layout) this.remix();
    if (seen.position === nodes.position || !this.#hasGpus) return;
    for (const node of nodes.changedSince(seen.position)) this.#stateOf[node.index] = this.#stateFor(node);
    seen.position = nodes.position;
    if (this.#states.length > this.#mostStates) this.#sortNodes();
  }

  #sortNodes(): void {
    const { list, position } = this.#cluster.nodes;
    const kinds = new Map<string, Kind>();
    const allowed = this.#pins.map((pin) => pin.allowed);
    this.#kindOf = list.map((example) => {
      const [gpus, resource] = [gpusOn(example), gpuResourceOf(example)];
      if (gpus === 0) return undefined;
      let key = `${gpus} ${resource} ${example.cards.length} ${example.cpu.offered} ${example.memory.offered} `;
      for (const each of allowed) key += each[example.index];
      return kinds.get(key) ?? kinds.set(key, { id: kinds.size, example, resource, gpus }).get(key);
    });
    this.#states = [undefined];
    this.#stateIds.clear();
    this.#columns.clear();
    this.#stateOf = Int32Array.from(list, (node) => this.#stateFor(node));
    this.#mostStates = 2 * this.#states.length + SPARE_STATES;
    this.#seen.position = position;
  }

  #stateFor(node: NodeInfo): number {
    const kind = this.#kindOf[node.index];
    if (!kind) return NO_GPUS;
    const [cpu, memory] = [Math.max(0, node.cpu.free), Math.max(0, node.memory.free)];
    const whole = Math.max(0, node.meter(kind.resource).free);
    const open = node.cards
      .filter((card) => isInService(card) && card.free > 0)
      .sort((a, b) => a.free - b.free || a.cores - b.cores || a.tenants - b.tenants);
    let key = `${kind.id} ${cpu} ${memory} ${whole}`;
    for (const card of open) key += ` ${keyOf(card)}`;
    const known = this.#stateIds.get(key);
    if (known) return known;
    const cards = open.map(roomOf);
    const fullness = 1 - cards.reduce((sum, { free, spec }) => sum + free / spec.memory, whole) / kind.gpus;
    this.#stateIds.set(key, this.#states.length);
    return (
      this.#states.push({ kind, room: { cpu, memory, whole, cards }, fullness, appraisal: undefined }) - 1
    );
  }

  /** Shapes that differ only in where they may go share one. */
  #takeOf(shape: Shape): Take {
    const ask = gpuAskOf(shape);
    const { cpu, memory, cards } = shape;
    const [whole, parts] = [ask && !ask.part ? ask.number : 0, cards?.requests ?? []];
    const take = { cpu, memory, whole, parts, gpus: parts.reduce((sum, { number }) => sum + number, whole) };
    const key = JSON.stringify(take);
    if (this.#takes.size >= MAX_CLASSES) this.#takes.clear();
    return this.#takes.get(key) ?? this.#takes.set(key, take).get(key)!;
  }
}
