/**
 * The stored list of a job's members that succeeded: JSON from role to name prefix to ranges of
 * trailing numbers, as in `{"worker":{"train-worker-":"0-41,43"}}`. A name without one has the range "".
 */

import { MAX_STORED_LENGTH } from './record.ts';

const MAX_NAMES = 200_000;
const NUMBERED = /^(.*-)(0|[1-9]\d{0,8})$/;

type Member = readonly [name: string, role: string];

/** Names that do not fit the size limit are left out. */
export function formatSucceeded(members: readonly Member[]): string {
  const roles = new Map<string, Map<string, number[]>>();
  for (const [name, role] of members) {
    const [, prefix = name, number] = NUMBERED.exec(name) ?? [];
    const prefixes = roles.get(role) ?? roles.set(role, new Map()).get(role)!;
    const numbers = prefixes.get(prefix) ?? prefixes.set(prefix, []).get(prefix)!;
    if (number) numbers.push(Number(number));
  }
  const sorted = <T>(map: Map<string, T>, format: (value: T) => unknown): object =>
    Object.fromEntries([...map.keys()].sort().map((key) => [key, format(map.get(key)!)]));
  const text = JSON.stringify(sorted(roles, (prefixes) => sorted(prefixes, formatRanges)));
  return text.length <= MAX_STORED_LENGTH ? text : formatSucceeded(members.slice(0, members.length / 2));
}

function formatRanges(numbers: number[]): string {
  const ranges: [number, number][] = [];
  for (const number of numbers.sort((a, b) => a - b)) {
    const last = ranges.at(-1);
    if (last?.[1] === number - 1) last[1] = number;
    else ranges.push([number, number]);
  }
  return ranges.map(([from, to]) => (from === to ? from : `${from}-${to}`)).join(',');
}

/** Throws if the text is not such a list. */
export function parseSucceeded(text: string): Member[] {
  const members: Member[] = [];
  for (const [role, prefixes] of Object.entries<Record<string, string>>(JSON.parse(text))) {
    for (const [prefix, ranges] of Object.entries(prefixes)) {
      if (ranges === '') members.push([prefix, role]);
      for (const range of ranges.split(',').filter(Boolean)) {
        const [, from, to = from] = /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(range) ?? [];
        if (!from || members.length + Number(to) - Number(from) >= MAX_NAMES)
          throw new RangeError('bad range');
        for (let number = Number(from); number <= Number(to); number++) members.push([prefix + number, role]);
      }
    }
  }
  return members;
}
