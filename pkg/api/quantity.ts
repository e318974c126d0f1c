/** Kubernetes quantities, as the integers that Rota counts in: millicores for CPU, whole units otherwise. */
import { isClassResource } from './resource.ts';

const QUANTITY = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const MAX_LENGTH = 64;

/** Larger amounts count as this much, the most that Kubernetes itself can hold. */
export const MAX_AMOUNT = 2 ** 63;

const isCpu = (resource: string): boolean =>
  resource === 'cpu' || (resource.endsWith('.cpu') && !isClassResource(resource));
const isBytes = (resource: string): boolean =>
  /(^|\.)(memory|(ephemeral-)?storage|hugepages-.+)$/.test(resource) && !isClassResource(resource);

/** The quantity in units of 10^-decimals, rounded away from zero. Undefined if the text is no quantity. */
export function exactQuantity(text: string, decimals: number): bigint | undefined {
  const match = text.length <= MAX_LENGTH ? QUANTITY.exec(text) : null;
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, decimal, exponent] = match;
  let digits = BigInt(whole + fraction);
  if (binary) digits <<= BigInt(10 * (BINARY.indexOf(binary) + 1));
  const power = (decimal ? DECIMAL[decimal]! : Number(exponent ?? 0)) - fraction.length + decimals;
  const scale = 10n ** BigInt(Math.min(Math.abs(power), 2 * MAX_LENGTH));
  const size = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === '-' ? -size : size;
}

/** Rounds up, in decimal arithmetic: in doubles, 2.007 cores would be 2008 millicores. */
export function parseQuantity(resource: string, quantity: string | number): number {
  const text = String(quantity);
  const amount = exactQuantity(text, isCpu(resource) ? 3 : 0);
  if (amount === undefined)
    throw new RangeError(`${resource}: "${text.slice(0, MAX_LENGTH)}" is not a quantity`);
  if (amount < 0n) throw new RangeError(`${resource}: "${text}" is negative`);
  return Math.min(MAX_AMOUNT, Number(amount));
}

/** The exact quantity for an amount, as an API object stores it. */
export function formatQuantity(resource: string, amount: number): string {
  const whole = BigInt(Math.round(amount));
  if (isCpu(resource)) return whole % 1000n === 0n ? `${whole / 1000n}` : `${whole}m`;
  const unitOf = (index: number): bigint => 1n << BigInt(10 * (index + 1));
  const index =
    isBytes(resource) && whole > 0n ? BINARY.findLastIndex((_, i) => whole % unitOf(i) === 0n) : -1;
  return index < 0 ? `${whole}` : `${whole / unitOf(index)}${BINARY[index]}`;
}

/** An amount for people to read: `2.5` cores, `7.75Gi`. */
export function describeAmount(resource: string, amount: number): string {
  if (amount === Infinity) return 'unlimited';
  if (isCpu(resource)) return `${Math.round(amount) / 1000}`;
  const index = isBytes(resource) ? BINARY.findLastIndex((_, i) => amount >= 1024 ** (i + 1)) : -1;
  return `${Math.round((100 * amount) / 1024 ** (index + 1)) / 100}${BINARY[index] ?? ''}`;
}
