/** Reads a label selector as `kubectl --selector` takes it. */
import type { LabelSelector } from './core.ts';

export type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];

const MAX_LENGTH = 4096;
const NAME = String.raw`[A-Za-z\d](?:[\w.-]{0,61}[A-Za-z\d])?`;
const KEY = String.raw`(?:[a-z\d][a-z\d.-]{0,252}/)?${NAME}`;
export const LABEL_KEY = new RegExp(`^${KEY}$`);
const VALUE = new RegExp(`^(?:${NAME})?$`);
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const COMPARISON = new RegExp(String.raw`^(${KEY})\s*(==?|!=|[<>])(.*)$`, 's');
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\((.*)\)$`, 'is');
const OPERATORS: Record<string, string> = { '!=': 'NotIn', notin: 'NotIn', '>': 'Gt', '<': 'Lt' };

/** Equal selectors give equal lists, whatever their order and spacing. Throws if the text is not a selector. */
export function parseSelector(text: string): Requirement[] {
  if (text.length > MAX_LENGTH) throw new RangeError(`it is longer than ${MAX_LENGTH} characters`);
  // At the commas outside parentheses.
  const terms = text.split(/,(?![^()]*\))/).map((term) => term.trim());
  const distinct = new Set(terms.filter(Boolean).map((term) => JSON.stringify(parseTerm(term))));
  return [...distinct].sort().map((each) => JSON.parse(each));
}

function parseTerm(term: string): Requirement {
  const [, not, name] = PRESENCE.exec(term) ?? [];
  if (name) return { key: name, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, sign = '', list = ''] = COMPARISON.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  const operator = OPERATORS[sign.toLowerCase()] ?? 'In';
  const values = list.split(',').map((value) => value.trim());
  const valid = operator === 'Gt' || operator === 'Lt' ? /^\d+$/ : VALUE;
  if (key && values.every((value) => valid.test(value))) return { key, operator, values: values.sort() };
  throw new RangeError(
    `cannot read "${term.slice(0, 64)}"; write terms like gpu=a100, zone in (a,b) or !spot, with commas between them`,
  );
}
