/** What has been used over time: rates go in as they change, and spans of use come out. */
import { type Amounts, NOTHING, sameAmounts, Total } from './amounts.ts';

/** Whose use it is. An empty text means none, or not known. */
export interface Consumer {
  readonly queue: string;
  readonly namespace: string;
  readonly user: string;
  /** The GPU model of the node. */
  readonly model: string;
  /** Not the use of pods, but the part of the queue's use that is beyond its deserved share. */
  readonly borrowed: boolean;
}

export interface Rate {
  readonly consumer: Consumer;
  readonly amounts: Amounts;
}

/** Use that counts as spread evenly between two times. */
export interface Span {
  readonly consumer: Consumer;
  readonly from: number;
  readonly to: number;
  /** Each amount times the seconds for which it was used. */
  readonly seconds: Amounts;
}

export const NOBODY: Consumer = { queue: '', namespace: '', user: '', model: '', borrowed: false };

/** No name or label can hold a line break. */
export const consumerKey = ({ queue, namespace, user, model, borrowed }: Consumer): string =>
  `${queue}\n${namespace}\n${user}\n${model}\n${borrowed}`;

export const scale = (amounts: Amounts, factor: number): Amounts =>
  new Map([...amounts].map(([resource, amount]) => [resource, amount * factor]));

/** Unlike a `Total`, it takes fractions. */
export function addTo(sum: Map<string, number>, amounts: Amounts, factor = 1): Map<string, number> {
  for (const [resource, amount] of amounts) sum.set(resource, (sum.get(resource) ?? 0) + amount * factor);
  return sum;
}

export const spanOf = ({ consumer, amounts }: Rate, from: number, to: number): Span => ({
  consumer,
  from,
  to,
  seconds: scale(amounts, (to - from) / 1000),
});

/** The parts of the spans that lie between two times. */
export function* clip(spans: Iterable<Span>, start: number, end = Infinity): Generator<Span> {
  for (const span of spans) {
    const [from, to] = [Math.max(span.from, start), Math.min(span.to, end)];
    if (from === span.from && to === span.to) yield span;
    else if (to > from)
      yield { ...span, from, to, seconds: scale(span.seconds, (to - from) / (span.to - span.from)) };
  }
}

/** After this many half-lives, less than a millionth is left. */
const HALF_LIVES_KEPT = 20;

interface Sum {
  at: number;
  seconds: Map<string, number>;
  readonly rate: Total;
}

/** The use of each user of a queue, and the borrowing of each queue, where older use counts for less. */
export class Decayed {
  readonly #sums = new Map<string, Sum>();
  /** The mean life, in milliseconds. */
  readonly #life: number;
  #sweepAt = -Infinity;

  constructor(readonly halfLife: number) {
    this.#life = halfLife / Math.LN2;
  }

  /** In amounts times seconds. Without a user, it is what the queue has borrowed. A forecast may ask about the future. */
  of(queue: string, user: string | undefined, now: number): Amounts {
    const sum = this.#sums.get(`${queue}\n${user ?? ''}`);
    return sum ? this.#secondsAt(sum, now) : NOTHING;
  }

  addSpan({ consumer: { queue, user }, from, to, seconds }: Span, now: number): void {
    const weight =
      (this.#worth(to - from) * Math.exp(Math.min(0, to - now) / this.#life) * 1000) / (to - from);
    addTo(this.#advance(`${queue}\n${user}`, now).seconds, seconds, weight);
  }

  addRate({ consumer: { queue, user }, amounts }: Rate, sign: number, now: number): void {
    this.#advance(`${queue}\n${user}`, now).rate.add(amounts, sign);
    if (now < this.#sweepAt) return;
    const horizon = HALF_LIVES_KEPT * this.halfLife;
    this.#sweepAt = now + horizon;
    for (const [key, { at, rate }] of this.#sums)
      if (rate.size === 0 && at < now - horizon) this.#sums.delete(key);
  }

  /** The seconds that a steady use of so many milliseconds counts for at its end. */
  #worth(length: number): number {
    return (-Math.expm1(-length / this.#life) * this.#life) / 1000;
  }

  #secondsAt({ at, seconds, rate }: Sum, now: number): Sum['seconds'] {
    if (now <= at) return seconds;
    return addTo(addTo(new Map(), seconds, Math.exp((at - now) / this.#life)), rate, this.#worth(now - at));
  }

  #advance(key: string, now: number): Sum {
    const sum = this.#sums.get(key) ?? { at: now, seconds: new Map(), rate: new Total() };
    sum.seconds = this.#secondsAt(sum, now);
    sum.at = Math.max(sum.at, now);
    this.#sums.set(key, sum);
    return sum;
  }
}

/** Where spans go once they have ended. */
export interface SpanStore {
  add(span: Span): void;
  since(time: number): Iterable<Span>;
}

export class PastUse {
  store: SpanStore | undefined;
  readonly #rates = new WeakMap<object, readonly Rate[]>();
  /** For each consumer, what it uses now and since when. */
  readonly #open = new Map<string, { consumer: Consumer; amounts: Total; since: number }>();
  readonly #decayed = new Map<number, Decayed>();

  get isIdle(): boolean {
    return this.#open.size === 0;
  }

  /** Replaces what an owner, such as a job, uses. Returns whether that is a change. */
  set(owner: object, rates: readonly Rate[], now: number): boolean {
    const before = this.#rates.get(owner) ?? [];
    const isSame = ({ consumer, amounts }: Rate, index: number): boolean =>
      consumerKey(consumer) === consumerKey(before[index]!.consumer) &&
      sameAmounts(amounts, before[index]!.amounts);
    if (before.length === rates.length && rates.every(isSame)) return false;
    this.#rates.set(owner, rates);
    for (const rate of before) this.#add(rate, -1, now);
    for (const rate of rates) this.#add(rate, 1, now);
    return true;
  }

  /** Hands all use up to now to the store. */
  close(now: number): void {
    for (const { consumer } of this.#open.values()) this.#add({ consumer, amounts: NOTHING }, 1, now);
  }

  /** It is kept up to date from the first call on. */
  decayed(halfLife: number, now: number): Decayed {
    if (!this.#decayed.has(halfLife)) {
      this.close(now);
      const decayed = new Decayed(halfLife);
      for (const span of this.store?.since(now - HALF_LIVES_KEPT * halfLife) ?? [])
        decayed.addSpan(span, now);
      for (const rate of this.#open.values()) decayed.addRate(rate, 1, now);
      this.#decayed.set(halfLife, decayed);
    }
    return this.#decayed.get(halfLife)!;
  }

  /** The store has learnt more of the past. */
  forgetDecayed(): void {
    this.#decayed.clear();
  }

  #add(rate: Rate, sign: number, now: number): void {
    const key = consumerKey(rate.consumer);
    const open = this.#open.get(key) ?? { consumer: rate.consumer, amounts: new Total(), since: now };
    if (now > open.since) this.store?.add(spanOf(open, open.since, now));
    open.since = Math.max(open.since, now);
    if (open.amounts.add(rate.amounts, sign).size > 0) this.#open.set(key, open);
    else this.#open.delete(key);
    for (const decayed of this.#decayed.values()) decayed.addRate(rate, sign, now);
  }
}
