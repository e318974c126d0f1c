/** The CEL expressions with which classes and claims select devices. */
import { type ASTNode, Environment } from '@marcbachmann/cel-js';
import type { DeviceAttribute, SliceDevice } from '../resource.ts';
import { metered, spend, spendOn } from './cost.ts';
import { registerExtensions } from './extensions.ts';
import { registerNetwork } from './network.ts';
import { METER, rewrite } from './rewrite.ts';
import { Quantity, registerValues, Semver } from './values.ts';

/** The API server's limit. */
const MAX_LENGTH = 10 * 1024;
const MAX_MESSAGE = 200;
/** An operation takes about so many characters of the rewritten source. */
const CHARACTERS_PER_UNIT = 20;

/** What the variable `device` holds. */
export class CelDevice {
  readonly attributes: Map<string, Map<string, unknown>>;
  readonly capacity: Map<string, Map<string, unknown>>;
  readonly allowMultipleAllocations = false;

  /** Throws if a version or a quantity cannot be read. */
  constructor(
    readonly driver: string,
    { attributes, capacity }: SliceDevice,
  ) {
    this.attributes = byDomain(driver, attributes, attributeValue);
    this.capacity = byDomain(driver, capacity, ({ value }) => Quantity.parse(String(value)));
  }
}

const attributeValue = ({ int, bool, string, version }: DeviceAttribute): unknown =>
  version !== undefined ? Semver.parse(version) : int !== undefined ? BigInt(int) : (bool ?? string);

/** A name without a domain is in that of the driver. An unknown domain is empty. */
function byDomain<T>(driver: string, given: Record<string, T> | undefined, read: (value: T) => unknown) {
  const domains = new Map<string, Map<string, unknown>>();
  for (const [key, value] of Object.entries(given ?? {})) {
    const [name, domain = driver] = key.split('/').reverse();
    domains.set(domain, (domains.get(domain) ?? new Map()).set(name, read(value)));
  }
  // The library takes no subclass of Map.
  return Object.assign(domains, {
    get: (domain: string) => Map.prototype.get.call(domains, domain) ?? new Map(),
  });
}

interface Meter {
  readonly inner: ASTNode;
}

const OPTIONS = { enableOptionalTypes: true, homogeneousAggregateLiterals: false };
let environment: Environment | undefined;

function makeEnvironment(): Environment {
  // Rewriting nests an expression several times deeper than its author did.
  const made = new Environment({ ...OPTIONS, limits: { maxDepth: 1000, maxListElements: MAX_LENGTH } });
  const domains = 'map<string, map<string, dyn>>';
  made.registerType('Device', {
    ctor: CelDevice,
    fields: { driver: 'string', attributes: domains, capacity: domains, allowMultipleAllocations: 'bool' },
  });
  made.registerVariable('device', 'Device');
  made.registerFunction(`${METER}(ast): dyn`, ({ args: [inner] }: { args: [ASTNode] }) => ({
    inner,
    typeCheck: (checker: { check(node: ASTNode, scope: unknown): unknown }, macro: Meter, scope: unknown) =>
      checker.check(macro.inner, scope),
    evaluate(evaluator: { run(node: ASTNode, scope: unknown): unknown }, macro: Meter, scope: unknown) {
      spend((macro.inner.end - macro.inner.start) / CHARACTERS_PER_UNIT);
      const value = evaluator.run(macro.inner, scope);
      spendOn(value);
      return value;
    },
  }));
  for (const register of [registerValues, registerExtensions, registerNetwork]) register(made);
  return made;
}

function describe(error: unknown): string {
  const { summary, message } = error as Error & { summary?: string };
  if (message.includes('call stack')) return 'it is nested too deeply';
  return (summary ?? message).replaceAll('k8s_', '').split('\n')[0]!.slice(0, MAX_MESSAGE);
}

/** Whether the device is selected or, as text, why that cannot be said. */
export type Selector = (device: CelDevice) => { verdict: boolean | string; cost: number };

/** The selector or, as text, why the expression is none. */
export function compileSelector(expression: string): Selector | string {
  if (expression.length > MAX_LENGTH) return `it is longer than the limit of ${MAX_LENGTH} characters`;
  environment ??= makeEnvironment();
  try {
    const run = environment.parse(rewrite(environment.parse(expression).ast));
    const { error, type } = run.check();
    if (error) throw error;
    if (type !== 'bool' && type !== 'dyn') return `its result is of type ${type}, not bool`;
    return (device) => {
      const { value, error, cost } = metered(() => run({ device }));
      const failure = error ? describe(error) : 'its result is not a bool';
      return { verdict: typeof value === 'boolean' ? value : failure, cost };
    };
  } catch (error) {
    return describe(error);
  }
}
