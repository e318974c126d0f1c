/**
 * Which kinds of GPU pods are common. The mix is a function of the pods and nodes that exist, and is rounded so
 * coarsely that it seldom changes: each change outdates every score.
 */
import { type GpuAsk, gpuAskOf } from '../../model/gpus.ts';
import type { Shape } from '../../model/shape.ts';
import { compareText } from '../../model/task.ts';
import { MOST_SCARCITY, type Pin, type Pins } from './pins.ts';

/**
 * Sizes are rounded to so many significant bits, and with 0 to a power of 4. A class that matters less than `least`
 * joins one of the next level, or at the last is left out.
 */
const LEVELS = [
  { cpu: 4, memory: 4, part: 7, least: 1 / 32 },
  { cpu: 2, memory: 1, part: 4, least: 1 / 64 },
  { cpu: 0, memory: 0, part: 3, least: 1 / 64 },
];
type Level = (typeof LEVELS)[number];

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
  if (bits === 0) return 4 ** Math.floor(Math.log2(value) / 2);
  const step = powerBelow(value) / 2 ** (bits - 1);
  return value > 0 ? Math.floor(value / step) * step : 0;
}

function classOf(shape: Shape, ask: GpuAsk, pin: Pin, bits: Level): PodClass {
  const { resource, number, part: exact } = ask;
  const percent = (value: number): number => (value === 100 ? value : rounded(value, bits.part));
  const part = exact && {
    ...exact,
    memory: exact.memory && rounded(exact.memory, bits.part),
    percent: percent(exact.percent),
    cores: percent(exact.cores),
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
  readonly coarser: Count | undefined;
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
    const levels = LEVELS.map((): Count[] => []);
    const add = (level: number, count: Count, pods: number): void => {
      if (count.pods === 0) levels[level]!.push(count);
      count.pods += pods;
    };
    let total = 0;
    shapes.forEach((pods, shape) => {
      const count = this.#countOf(shape);
      if (!count) return;
      add(0, count, pods);
      total += pods;
    });
    const kept = new Map<PodClass, number>();
    let sum = 0;
    for (const [level, counts] of levels.entries()) {
      const least = LEVELS[level]!.least * powerBelow(total);
      for (const count of counts) {
        const { of, pods, coarser } = count;
        count.pods = 0;
        // Only common classes keep their exact size. Beyond that, a few pods matter if they are large or pinned.
        const gpus = pods * of.number;
        const matters =
          level === 0
            ? pods >= least && of.pin.scarcity > 0
            : gpus * MOST_SCARCITY >= least && gpus * of.pin.scarcity >= least;
        if (matters) {
          kept.set(of, powerBelow(pods));
          sum += powerBelow(pods);
        } else if (coarser) add(level + 1, coarser, pods);
      }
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
      count = ask ? this.#intern(shape, ask, this.#pins.of(shape, ask), 0) : null;
      this.#ofShape.set(shape, count);
    }
    return count;
  }

  #intern(shape: Shape, ask: GpuAsk, pin: Pin, level: number): Count {
    const of = classOf(shape, ask, pin, LEVELS[level]!);
    if (!this.#counts.has(of.key)) {
      const coarser = level + 1 < LEVELS.length ? this.#intern(shape, ask, pin, level + 1) : undefined;
      this.#counts.set(of.key, { of, coarser, pods: 0 });
    }
    return this.#counts.get(of.key)!;
  }
}
