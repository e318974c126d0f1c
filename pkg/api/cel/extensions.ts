/**
 * The functions on strings, lists and sets that Kubernetes adds to CEL and the library lacks.
 * A name with an underscore is one that `rewrite` makes.
 */
import { type Environment, Optional } from '@marcbachmann/cel-js';
import QuickLRU from 'quick-lru';
import { RE2JS } from 're2js';
import { spend, spendOn } from './cost.ts';

type List = unknown[];

/** Compiling a regular expression, for each character of it. */
const COMPILE_COST = 5;
const patterns = new QuickLRU<string, RE2JS>({ maxSize: 200 });

function findAll(text: string, source: string, most = -1n): string[] {
  spend(COMPILE_COST * source.length);
  if (!patterns.has(source)) patterns.set(source, RE2JS.compile(source));
  const pattern = patterns.get(source)!;
  spend((pattern.programSize() * (text.length + 10)) / 10);
  const found: string[] = [];
  for (const matcher = pattern.matcher(text); found.length !== Number(most) && matcher.find(); )
    found.push(matcher.group()!);
  return found;
}

function replace(text: string, old: string, next: string, most = -1n): string {
  let count = 0;
  return text.replaceAll(old, () => {
    spendOn(next);
    return most < 0 || count++ < most ? next : old;
  });
}

function join(list: List, separator = ''): string {
  spend((list.length * separator.length) / 10);
  return list.join(separator);
}

const RADIXES: Record<string, number> = { b: 2, o: 8, x: 16, X: 16 };

function format(template: string, values: List): string {
  const left = [...values];
  return template.replace(/%(?:\.(\d{1,2}))?(.)/g, (_, digits: string | undefined, verb: string) => {
    if (verb === '%') return verb;
    const value = left.shift();
    if (value === undefined) throw new RangeError('format has too few values');
    if (verb === 'f') return Number(value).toFixed(Number(digits ?? 6));
    if (verb === 'e') return Number(value).toExponential(Number(digits ?? 6));
    if (verb === 's' || verb === 'd') return Array.isArray(value) ? `[${value.join(', ')}]` : `${value}`;
    if (typeof value !== 'bigint' || !RADIXES[verb]) throw new RangeError(`cannot format with %${verb}`);
    return verb === 'X' ? value.toString(16).toUpperCase() : value.toString(RADIXES[verb]);
  });
}

function slice(list: List, start: bigint, end: bigint): List {
  if (start < 0 || start > end || end > list.length) throw new RangeError(`cannot slice ${start} to ${end}`);
  return list.slice(Number(start), Number(end));
}

function charAt(text: string, index: bigint): string {
  const characters = [...text];
  if (index < 0 || index > characters.length) throw new RangeError(`index out of range: ${index}`);
  return characters[Number(index)] ?? '';
}

const entriesOf = (map: object): [unknown, unknown][] =>
  map instanceof Map ? [...map] : Object.entries(map);

export function registerExtensions(environment: Environment): void {
  // CEL's own operators, which know how values of different types compare.
  const operator = (source: string) => {
    let run: ((context: object) => unknown) | undefined;
    return (a: unknown, b: unknown): unknown => {
      spend(1);
      spendOn(a);
      run ??= environment.parse(source);
      return run({ _a: a, _b: b });
    };
  };
  environment.registerVariable('_a', 'dyn').registerVariable('_b', 'dyn');
  const [equal, less, plus] = [operator('_a == _b'), operator('_a < _b'), operator('_a + _b')];
  const compare = (a: unknown, b: unknown): number => (less(a, b) ? -1 : Number(less(b, a)));
  const indexOf = (list: List, item: unknown): number => list.findIndex((each) => equal(each, item));
  const contains = (list: List, items: List): boolean => items.every((item) => indexOf(list, item) >= 0);
  const extreme = (sign: number) => (list: List) => {
    if (list.length === 0) throw new RangeError('the list is empty');
    return list.reduce((best, each) => (sign * compare(each, best) > 0 ? each : best));
  };

  const functions = {
    'string.k8s_matches(string): bool': (text: string, source: string) =>
      findAll(text, source, 1n).length > 0,
    'string.find(string): string': (text: string, source: string) => findAll(text, source, 1n)[0] ?? '',
    'string.findAll(string): list<string>': findAll,
    'string.findAll(string, int): list<string>': findAll,
    'string.replace(string, string): string': replace,
    'string.replace(string, string, int): string': replace,
    'string.charAt(int): string': charAt,
    'string.format(list): string': format,
    'strings_quote(string): string': (text: string) => JSON.stringify(text),

    'list.k8s_join(): string': join,
    'list.k8s_join(string): string': join,
    'list.indexOf(dyn): int': (list: List, item: unknown) => BigInt(indexOf(list, item)),
    'list.lastIndexOf(dyn): int': (list: List, item: unknown) =>
      BigInt(list.findLastIndex((each) => equal(each, item))),
    'list.isSorted(): bool': (list: List) => list.every((each, i) => i === 0 || !less(each, list[i - 1])),
    'list.sum(): dyn': (list: List) => (list.length > 0 ? list.reduce((sum, each) => plus(sum, each)) : 0n),
    'list.min(): dyn': extreme(-1),
    'list.max(): dyn': extreme(1),
    'list.slice(int, int): list': slice,
    'list.reverse(): list': (list: List) => list.toReversed(),
    'list.sort(): list': (list: List) => list.toSorted(compare),
    'list.distinct(): list': (list: List) => list.filter((each, index) => indexOf(list, each) === index),
    'list.flatten(): list': (list: List) => list.flat(),
    'list.flatten(int): list': (list: List, depth: bigint) => list.flat(Number(depth)),
    'list.first(): optional<dyn>': (list: List) => Optional.of(list[0]),
    'list.last(): optional<dyn>': (list: List) => Optional.of(list.at(-1)),
    'lists_range(int): list<int>': (length: bigint) => {
      spend(Math.max(0, Number(length)));
      return Array.from({ length: Number(length) }, (_, index) => BigInt(index));
    },

    'sets_contains(list, list): bool': contains,
    'sets_equivalent(list, list): bool': (a: List, b: List) => contains(a, b) && contains(b, a),
    'sets_intersects(list, list): bool': (a: List, b: List) => a.some((item) => contains(b, [item])),

    'k8s_entries(dyn): list': (range: object) =>
      Array.isArray(range) ? range.map((item, index) => [BigInt(index), item]) : entriesOf(range),
    'k8s_toMap(list): map': (entries: [unknown, unknown][]) => new Map(entries),
    'k8s_merge(list): map': (maps: object[]) => new Map(maps.flatMap(entriesOf)),
    'k8s_sortPairs(list): list': (pairs: [unknown, unknown][]) =>
      pairs.toSorted((a, b) => compare(a[0], b[0])).map(([, item]) => item),
    'optional_ofNonZeroValue(dyn): optional<dyn>': (value: unknown) =>
      value && !(Array.isArray(value) && value.length === 0) ? Optional.of(value) : Optional.none(),
  };
  for (const [signature, handler] of Object.entries(functions))
    environment.registerFunction(signature, handler);
}
