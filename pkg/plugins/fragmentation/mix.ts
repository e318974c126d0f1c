/**
 * Which kinds of GPU pods are common. The mix is a function of the pods and nodes that exist, and is rounded so
 * coarsely that it seldom changes: each change outdates every score.
 */
import { type GpuAsk, gpuAskOf } from '../../model/gpus.ts';
import type { Shape } from '../../model/shape.ts';
import { compareText } from '../../model/task.ts';
import { MOST_SCARCITY, type Pin, type Pins } from './pins.ts';

/** A class with less than this part of the pods is merged with similar ones. */
const UNCOMMON = 1 / 32;
/** One that even then wants less than this many GPUs for each pod in the mix, times their scarcity, is left out. */
const NEGLIGIBLE = 1 / 64;
/** Significant bits that are kept: of a common class, and of one into which others are merged. */
const FINE = { cpu: 4, memory: 4, part: 7 };
const COARSE = { cpu: 2, memory: 1, part: 4 };

export interface PodClass extends GpuAsk {
  readonly key: string;
  /** Equal for classes that ask the same of GPUs. */
  readonly askKey: string;
  readonly pin: Pin;
  readonly cpu: number;
  readonly memory: number;
}

/** Each class, in a fixed order, and its part of the pods. */
export type Mix = ReadonlyMap<PodClass, number>;

const powerBelow = (value: number): number => 2 ** Math.floor(Math.log2(value));

/** Downwards, so that pods that fill a node or a card exactly still do. */
function rounded(value: number, bits: number): number {
  const step = powerBelow(value) / 2 ** (bits - 1);
  return value > 0 ? Math.floor(value / step) * step : 0;
}

function classOf(shape: Shape, ask: GpuAsk, pin: Pin, bits: typeof FINE): PodClass {
  const { resource, number, part: exact } = ask;
  const part = exact && {
    ...exact,
    memory: exact.memory && rounded(exact.memory, bits.part),
    cores: exact.cores === 100 ? 100 : rounded(exact.cores, bits.part),
  };
  const askKey = `${number} ${part?.memory} ${part?.percent} ${part?.cores}`;
  const [cpu, memory] = [1000 * rounded(shape.cpu / 1000, bits.cpu), rounded(shape.memory, bits.memory)];
  return {
    key: `${askKey} ${cpu} ${memory} ${pin.key} ${bits.cpu}`,
    askKey,
    resource,
    number,
    part,
    pin,
    cpu,
    memory,
  };
}

interface Count {
  readonly of: PodClass;
  readonly coarse: Count | undefined;
  pods: number;
}

export class Mixer {
  readonly #pins: Pins;
  readonly #counts = new Map<string, Count>();
  readonly #ofShape = new WeakMap<Shape, Count | null>();
  #mix: Mix = new Map();

  constructor(pins: Pins) {
    this.#pins = pins;
  }

  /** How many classes it has come across. */
  get size(): number {
    return this.#counts.size;
  }

  /** The same object as last time, unless the mix has changed. */
  of(shapes: ReadonlyMap<Shape, number>): Mix {
    const counts: Count[] = [];
    const add = (count: Count, pods: number): void => {
      if (count.pods === 0) counts.push(count);
      count.pods += pods;
    };
    let total = 0;
    shapes.forEach((pods, shape) => {
      const count = this.#countOf(shape);
      if (!count) return;
      add(count, pods);
      total += pods;
    });
    const scale = powerBelow(total);
    for (const count of counts.filter(({ pods }) => pods < UNCOMMON * scale)) {
      add(count.coarse!, count.pods);
      count.pods = 0;
    }
    const kept = new Map<PodClass, number>();
    let sum = 0;
    for (const count of counts) {
      const { of, pods } = count;
      const needed = (NEGLIGIBLE * scale) / (pods * of.number);
      count.pods = 0;
      if (needed > MOST_SCARCITY || of.pin.scarcity < needed) continue;
      kept.set(of, powerBelow(pods));
      sum += powerBelow(pods);
    }
    if (
      kept.size !== this.#mix.size ||
      [...kept].some(([each, pods]) => this.#mix.get(each) !== pods / sum)
    ) {
      const sorted = [...kept].sort(([a], [b]) => compareText(a.key, b.key));
      this.#mix = new Map(sorted.map(([each, pods]) => [each, pods / sum]));
    }
    return this.#mix;
  }

  #countOf(shape: Shape): Count | null {
    let count = this.#ofShape.get(shape);
    if (count === undefined) {
      const ask = gpuAskOf(shape);
      const pin = ask && this.#pins.of(shape, ask);
      const coarse = pin && this.#intern(classOf(shape, ask, pin, COARSE));
      count = pin ? this.#intern(classOf(shape, ask, pin, FINE), coarse) : null;
      this.#ofShape.set(shape, count);
    }
    return count;
  }

  #intern(of: PodClass, coarse?: Count): Count {
    const { key } = of;
    return this.#counts.get(key) ?? this.#counts.set(key, { of, coarse, pods: 0 }).get(key)!;
  }
}
