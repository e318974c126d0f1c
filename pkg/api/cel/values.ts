/** Kubernetes' two types of values for devices: quantities and semantic versions. */
import type { Environment } from '@marcbachmann/cel-js';
import { exactQuantity } from '../quantity.ts';

const NANO = 10n ** 9n;
const NUMBER = '(0|[1-9]\\d*)';
const PRERELEASE = '(?:0|[1-9]\\d*|\\d*[A-Za-z-][\\w-]*)';
const SEMVER = new RegExp(
  `^${NUMBER}\\.${NUMBER}\\.${NUMBER}(?:-(${PRERELEASE}(?:\\.${PRERELEASE})*))?(?:\\+[\\w-]+(?:\\.[\\w-]+)*)?$`,
);
const MAX_SEMVER_LENGTH = 256;

const order = <T>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);

export class Quantity {
  constructor(readonly nanos: bigint) {}

  static parse(text: string): Quantity {
    const nanos = exactQuantity(text, 9);
    if (nanos === undefined) throw new RangeError(`"${text}" is not a quantity`);
    return new Quantity(nanos);
  }

  compare(other: Quantity): number {
    return order(this.nanos, other.nanos);
  }
}

export class Semver {
  constructor(
    readonly numbers: readonly bigint[],
    readonly prerelease: readonly string[],
  ) {}

  /** `normalize` accepts a leading v, leading zeros, and a missing minor or patch number. */
  static parse(text: string, normalize = false): Semver {
    const whole = (_: string, ...parts: (string | undefined)[]): string =>
      parts
        .slice(0, 3)
        .map((part) => BigInt(part ?? 0))
        .join('.');
    const given = normalize ? text.replace(/^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?/, whole) : text;
    const match = given.length <= MAX_SEMVER_LENGTH && !given.includes('_') ? SEMVER.exec(given) : null;
    if (!match) throw new RangeError(`"${text}" is not a semantic version`);
    return new Semver(match.slice(1, 4).map(BigInt), match[4]?.split('.') ?? []);
  }

  compare({ numbers, prerelease: theirs }: Semver): number {
    const ours = this.prerelease;
    const release = this.numbers.map((each, index) => order(each, numbers[index]!)).find(Boolean);
    if (release || ours.length === 0 || theirs.length === 0)
      return release ?? order(theirs.length, ours.length);
    for (const [index, part] of ours.slice(0, theirs.length).entries()) {
      const other = theirs[index]!;
      const [isNumber, otherIsNumber] = [/^\d+$/.test(part), /^\d+$/.test(other)];
      if (isNumber !== otherIsNumber) return isNumber ? -1 : 1;
      if (part !== other) return isNumber ? order(BigInt(part), BigInt(other)) : order(part, other);
    }
    return order(ours.length, theirs.length);
  }
}

/** Turns a parser into a test of whether it accepts its arguments. */
export const accepts =
  <Args extends unknown[]>(parse: (...args: Args) => unknown) =>
  (...args: Args): boolean => {
    try {
      parse(...args);
      return true;
    } catch {
      return false;
    }
  };

const isInteger = ({ nanos }: Quantity): boolean =>
  nanos % NANO === 0n && BigInt.asIntN(64, nanos / NANO) === nanos / NANO;

export function registerValues(environment: Environment): void {
  environment.registerType('Quantity', Quantity).registerType('Semver', Semver);
  const define = environment.registerFunction.bind(environment);
  type Ordered = Quantity & Semver;
  for (const type of ['Quantity', 'Semver']) {
    environment.registerOperator(`${type} == ${type}`, (a: Ordered, b: Ordered) => a.compare(b) === 0);
    define(`${type}.compareTo(${type}): int`, (a: Ordered, b: Ordered) => BigInt(a.compare(b)));
    define(`${type}.isGreaterThan(${type}): bool`, (a: Ordered, b: Ordered) => a.compare(b) > 0);
    define(`${type}.isLessThan(${type}): bool`, (a: Ordered, b: Ordered) => a.compare(b) < 0);
  }

  define('quantity(string): Quantity', Quantity.parse);
  define('isQuantity(string): bool', accepts(Quantity.parse));
  for (const signature of ['sign(Quantity): int', 'Quantity.sign(): int'])
    define(signature, ({ nanos }: Quantity) => BigInt(order(nanos, 0n)));
  define('Quantity.isInteger(): bool', isInteger);
  define('Quantity.asApproximateFloat(): double', ({ nanos }: Quantity) => Number(nanos) / 1e9);
  define('Quantity.asInteger(): int', (quantity: Quantity) => {
    if (!isInteger(quantity)) throw new RangeError('the quantity is not an integer');
    return quantity.nanos / NANO;
  });
  for (const [name, sign] of Object.entries({ add: 1n, sub: -1n })) {
    const sum = (a: Quantity, nanos: bigint): Quantity => new Quantity(a.nanos + sign * nanos);
    define(`Quantity.${name}(Quantity): Quantity`, (a: Quantity, b: Quantity) => sum(a, b.nanos));
    define(`Quantity.${name}(int): Quantity`, (a: Quantity, b: bigint) => sum(a, b * NANO));
  }

  for (const parameters of ['string', 'string, bool']) {
    define(`semver(${parameters}): Semver`, Semver.parse);
    define(`isSemver(${parameters}): bool`, accepts(Semver.parse));
  }
  for (const [index, name] of ['major', 'minor', 'patch'].entries())
    define(`Semver.${name}(): int`, ({ numbers }: Semver) => numbers[index]);
}
