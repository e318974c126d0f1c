/** Scores nodes by the worth that a pod would take from them. Nodes that are alike share their answers. */

import { Card, type CardOrder } from '../../model/cards.ts';
import type { Cluster } from '../../model/cluster.ts';
import { gpuAskOf, gpuResourceOf, gpusOn, isInService } from '../../model/gpus.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';
import { EXCLUDED, type Filter, type Scorer } from '../../placement/rules.ts';
import { type Mix, Mixer } from './mix.ts';
import { type Pin, Pins } from './pins.ts';
import { type Demand, demandOf, type Room, type Take, withPart, worth, worthAfter } from './worth.ts';

/** The points for being full, which decide between nodes that lose the same. */
const TIE_BREAK = 0.05;
/** Beyond these, a table starts again. That costs speed for a moment, never correctness. */
const MAX_CLASSES = 20_000;
const MAX_POINTS = 256;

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

/** Nodes of one kind with the same room. */
interface State {
  readonly kind: Kind;
  readonly room: Room;
  /** The part of the GPUs that is taken. */
  readonly fullness: number;
  /** The rest holds for this mix. */
  mix: Mix | undefined;
  worth: number;
  readonly points: Map<Take, number>;
}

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
  #stateOf: (State | undefined)[] = [];
  #hasGpus = false;
  readonly #states = new Map<string, State>();
  readonly #takes = new Map<string, Take>();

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
        return this.#kindOf[node.index] ? this.#points(this.#state(node.index), take) : 0;
      },
      addScores: (_columns, scores) => {
        this.#catchUp();
        let last: State | undefined;
        let points = 0;
        for (let index = 0; index < scores.length; index++) {
          if (scores[index] === EXCLUDED || !this.#kindOf[index]) continue;
          const state = this.#state(index);
          if (state !== last) points = this.#points(state, take);
          last = state;
          scores[index]! += points;
        }
      },
    };
  }

  /** The card that leaves the most worth goes first, and of equals the fullest. */
  cardOrder(shape: Shape, node: NodeInfo): CardOrder {
    this.#catchUp();
    const kind = this.#kindOf[node.index];
    const demand = kind ? this.#demand(kind) : [];
    const [cpu, memory] = [node.cpu.free - shape.cpu, node.memory.free - shape.memory];
    return (card, part, index, all) => {
      const cards = withPart(all, index, part).filter(isInService);
      const room = { cpu: Math.max(0, cpu), memory: Math.max(0, memory), whole: 0, cards };
      return 1e-9 * (card.free / card.spec.memory) - worth(demand, room);
    };
  }

  #points(state: State, take: Take): number {
    const { kind, room, points } = state;
    if (take.cpu > room.cpu || take.memory > room.memory || take.whole > room.whole) return 0;
    if (state.mix !== this.#mix || points.size >= MAX_POINTS) {
      state.mix = this.#mix;
      state.worth = worth(this.#demand(kind), room);
      points.clear();
    }
    let score = points.get(take);
    if (score === undefined) {
      const loss = state.worth && Math.max(0, state.worth - worthAfter(this.#demand(kind), room, take));
      const gpus = take.parts.reduce((sum, { number }) => sum + number, take.whole);
      score = 100 / (1 + loss / Math.max(1, gpus)) + TIE_BREAK * (state.fullness + gpus / kind.gpus);
      points.set(take, score);
    }
    return score;
  }

  /** A GPU counts for more to a class that may use few. Until there is a mix, each GPU wants half its share of the node. */
  #demand(kind: Kind): Demand {
    if (kind.mix === this.#mix) return kind.demand!;
    const { index, cpu, memory, cards } = kind.example;
    const half = { cpu: cpu.offered / kind.gpus / 2, memory: memory.offered / kind.gpus / 2 };
    const part = cards.length > 0 ? WHOLE_CARD : undefined;
    kind.mix = this.#mix;
    kind.demand = demandOf(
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
    for (const { index } of nodes.changedSince(seen.position)) this.#stateOf[index] = undefined;
    seen.position = nodes.position;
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
    this.#stateOf = list.map(() => undefined);
    this.#states.clear();
    this.#seen.position = position;
  }

  #state(index: number): State {
    this.#stateOf[index] ??= this.#stateFor(this.#cluster.nodes.list[index]!, this.#kindOf[index]!);
    return this.#stateOf[index];
  }

  #stateFor(node: NodeInfo, kind: Kind): State {
    const [cpu, memory] = [Math.max(0, node.cpu.free), Math.max(0, node.memory.free)];
    const whole = Math.max(0, node.meter(kind.resource).free);
    const open = node.cards
      .filter((card) => isInService(card) && card.free > 0)
      .sort((a, b) => a.free - b.free || a.cores - b.cores || a.uses.length - b.uses.length);
    let key = `${kind.id} ${cpu} ${memory} ${whole}`;
    for (const { free, cores, uses, spec } of open)
      key += ` ${free}/${spec.memory} ${cores} ${uses.length}/${spec.slots}`;
    let state = this.#states.get(key);
    if (!state) {
      if (this.#states.size > this.#kindOf.length + MAX_POINTS) this.#states.clear();
      const cards = open.map(({ spec, uses }) => new Card(spec, uses));
      const fullness = 1 - cards.reduce((sum, { free, spec }) => sum + free / spec.memory, whole) / kind.gpus;
      state = {
        kind,
        room: { cpu, memory, whole, cards },
        fullness,
        mix: undefined,
        worth: 0,
        points: new Map(),
      };
      this.#states.set(key, state);
    }
    return state;
  }

  /** Shapes that differ only in where they may go share one. */
  #takeOf(shape: Shape): Take {
    const ask = gpuAskOf(shape);
    const { cpu, memory, cards } = shape;
    const take = { cpu, memory, whole: ask && !ask.part ? ask.number : 0, parts: cards?.requests ?? [] };
    const key = JSON.stringify(take);
    if (this.#takes.size >= MAX_CLASSES) this.#takes.clear();
    return this.#takes.get(key) ?? this.#takes.set(key, take).get(key)!;
  }
}
