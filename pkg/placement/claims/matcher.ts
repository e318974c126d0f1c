/** Which devices a list of selectors accepts. Each selector runs once for each device. */
import QuickLRU from 'quick-lru';
import { compileSelector, type Selector } from '../../api/cel/selector.ts';
import type { Device, Slice } from './inventory.ts';

/** Over all devices, a selector may cost the first amount and the second for each device. */
const TOTAL_COST = 2_000_000;
const COST_PER_DEVICE = 3000;

export interface Matches {
  readonly devices: readonly Device[];
  /** The selectors failed on a device, which is left out. */
  readonly error?: string;
}

const NO_MATCHES: Matches = { devices: [] };

export class Matcher {
  /** Why an expression does not compile. */
  readonly problem: string | undefined;
  readonly #selectors: Selector[] = [];
  readonly #known = new WeakMap<Slice, Matches>();
  #budget = TOTAL_COST;

  /** It looks only at what `within` accepts. */
  constructor(
    expressions: readonly string[],
    readonly within: Matcher | undefined,
  ) {
    for (const compiled of expressions.map(compileSelector)) {
      if (typeof compiled === 'string') this.problem ??= compiled;
      else this.#selectors.push(compiled);
    }
  }

  on(slice: Slice): Matches {
    let matches = this.#known.get(slice);
    if (matches) return matches;
    let { devices, error } = this.within?.on(slice) ?? { devices: slice.devices, error: undefined };
    devices = devices.filter((device) => {
      const verdict = this.problem ?? this.#judge(device);
      if (typeof verdict === 'string') error ??= `on device ${device.id}: ${verdict}`;
      return verdict === true;
    });
    matches = devices.length > 0 || error ? { devices, error } : NO_MATCHES;
    this.#known.set(slice, matches);
    return matches;
  }

  #judge({ cel }: Device): boolean | string {
    if (this.#budget < 0) return `it costs more than ${COST_PER_DEVICE} operations for each device`;
    this.#budget += COST_PER_DEVICE;
    for (const selector of this.#selectors) {
      const { verdict, cost } = selector(cel);
      this.#budget -= cost;
      if (verdict !== true) return verdict;
    }
    return true;
  }
}

type Selectors = readonly { cel?: { expression: string } }[] | undefined;

export class Matchers {
  readonly #known = new QuickLRU<string, Matcher>({ maxSize: 2000 });

  /** For a class's selectors and, if given, those of a request. */
  of(ofClass: Selectors = [], ofRequest: Selectors = []): Matcher {
    const key = JSON.stringify([ofClass, ofRequest]);
    let matcher = this.#known.get(key);
    if (!matcher) {
      const isNarrowed = ofRequest.length > 0;
      const expressions = (isNarrowed ? ofRequest : ofClass).map(({ cel }) => cel?.expression ?? '');
      matcher = new Matcher(expressions, isNarrowed ? this.of(ofClass) : undefined);
      this.#known.set(key, matcher);
    }
    return matcher;
  }
}
