/** Finds what the selectors of HyperNodes select, without asking every selector about every node each time. */
import { RE2JS } from 're2js';
import type { StringMap } from '../api/core.ts';
import type { HyperNodeMember } from '../api/topology.ts';
import { labelOf, matchesSelector } from '../placement/selectors.ts';

/** A node or a HyperNode. */
export interface Named {
  readonly name: string;
  readonly labels: StringMap;
}

/** What each pattern matches. Trees are built anew whenever a node changes, and names seldom do. */
export class Patterns {
  #names = new Set<string>();
  #list: string[] = [];
  #known = new Map<string, { regex: RE2JS; tested: number; matches: string[] }>();
  #used = new Set<string>();

  /** Begins a build. Names and patterns that are gone are dropped once they outnumber the rest. */
  expect(names: readonly string[]): void {
    if (this.#list.length > 2 * names.length || this.#known.size > 2 * this.#used.size) {
      this.#names.clear();
      this.#list = [];
      this.#known.clear();
    }
    this.#used.clear();
    for (const name of names) if (this.#names.size < this.#names.add(name).size) this.#list.push(name);
  }

  /** Throws if the pattern is not RE2. The answer may include names that are gone. */
  matches(pattern: string): readonly string[] {
    const entry = this.#known.get(pattern) ?? { regex: RE2JS.compile(pattern), tested: 0, matches: [] };
    this.#known.set(pattern, entry);
    this.#used.add(pattern);
    for (const name of this.#list.slice(entry.tested)) if (entry.regex.test(name)) entry.matches.push(name);
    entry.tested = this.#list.length;
    return entry.matches;
  }
}

export class Members<T extends Named> {
  readonly #byName: Map<string, T>;
  readonly #byLabel = new Map<string, Map<string | undefined, T[]>>();

  constructor(
    readonly all: readonly T[],
    readonly patterns: Patterns,
  ) {
    this.#byName = new Map(all.map((each) => [each.name, each]));
  }

  select({ exactMatch, regexMatch, labelMatch }: NonNullable<HyperNodeMember['selector']>): T[] {
    const names = exactMatch ? [exactMatch.name] : regexMatch && this.patterns.matches(regexMatch.pattern);
    if (names) return names.flatMap((name) => this.#byName.get(name) ?? []);
    const [label] = Object.entries(labelMatch?.matchLabels ?? {});
    if (!label && !labelMatch?.matchExpressions?.length) return [];
    return (label ? this.#labelled(...label) : this.all).filter(({ labels }) =>
      matchesSelector(labelMatch, labels),
    );
  }

  #labelled(key: string, wanted: string): readonly T[] {
    let byValue = this.#byLabel.get(key);
    if (!byValue) {
      byValue = new Map();
      for (const each of this.all) {
        const value = labelOf(each.labels, key);
        if (!byValue.get(value)?.push(each)) byValue.set(value, [each]);
      }
      this.#byLabel.set(key, byValue);
    }
    return byValue.get(wanted) ?? [];
  }
}
