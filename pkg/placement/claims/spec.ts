/** What a claim asks for, with its classes looked up. Claims with equal specs share one. */
import {
  classResource,
  type DeviceClass,
  MAX_CLAIM_DEVICES,
  optionsOf,
  type ResourceClaim,
} from '../../api/resource.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import { fieldInUse } from './inventory.ts';
import type { Matcher, Matchers } from './matcher.ts';

type Wanted = NonNullable<ResourceClaim['spec']['devices']>;

/** A request, or one of its alternatives. */
export interface Option {
  /** `request` or `request/alternative`, as results and constraints name it. */
  readonly name: string;
  readonly request: string;
  readonly deviceClass: DeviceClass;
  readonly matcher: Matcher;
  /** Undefined for `All`. */
  readonly count: number | undefined;
  readonly admin: boolean;
  readonly constraints: readonly Constraint[];
}

/** All devices of the options that list it have one value of this attribute. */
export interface Constraint {
  readonly attribute: string;
}

export interface ClaimSpec {
  /** Differs between specs. */
  readonly id: number;
  /** For each request, its options in order of preference. */
  readonly requests: readonly (readonly Option[])[];
  readonly config: NonNullable<Wanted['config']>;
  /** The devices of each class that it takes, whichever options are chosen. */
  readonly least: Amounts;
}

/** Why a claim cannot be allocated. The text completes `claim "name" …`. */
export class ClaimProblem {
  constructor(
    readonly reason: 'ClaimNotReady' | 'InvalidClaim' | 'Unsupported',
    readonly text: string,
  ) {}
}

const alpha = (field: string) =>
  new ClaimProblem('Unsupported', `uses the alpha field ${field}, which Rota does not support`);
const invalid = (text: string) => new ClaimProblem('InvalidClaim', text);

/** An empty list of requests stands for all, and a request for its alternatives. */
export const covers = (listed: string[] | undefined, option: Pick<Option, 'name' | 'request'>): boolean =>
  !listed?.length || listed.includes(option.name) || listed.includes(option.request);

let specs = 0;

export function readSpec(
  { requests, constraints = [], config = [] }: Wanted,
  classes: ReadonlyMap<string, DeviceClass>,
  matchers: Matchers,
): ClaimSpec | ClaimProblem {
  if (constraints.some((each) => each.distinctAttribute)) return alpha('distinctAttribute');
  if (constraints.some((each) => !each.matchAttribute)) return invalid('has a constraint of an unknown kind');
  const shared = constraints.map(({ requests, matchAttribute }) => ({
    requests,
    attribute: matchAttribute!,
  }));
  const all: Option[][] = [];
  for (const request of requests ?? []) {
    const options: Option[] = [];
    for (const given of optionsOf(request)) {
      const { name, deviceClassName, selectors = [], allocationMode = 'ExactCount', count = 1 } = given;
      const field = fieldInUse(given, ['tolerations', 'capacity']);
      if (field) return alpha(field);
      if (allocationMode !== 'ExactCount' && allocationMode !== 'All')
        return invalid(`has the unknown allocationMode "${allocationMode}"`);
      const deviceClass = classes.get(deviceClassName);
      if (!deviceClass)
        return new ClaimProblem(
          'ClaimNotReady',
          `names the DeviceClass "${deviceClassName}", which does not exist`,
        );
      const ofClass = deviceClass.spec?.selectors ?? [];
      if ([...ofClass, ...selectors].some(({ cel }) => !cel))
        return invalid('has a selector of an unknown kind');
      const matcher = matchers.of(ofClass, selectors);
      const problem = matcher.within?.problem ?? matcher.problem;
      if (problem) return invalid(`has a selector for request "${name}" that cannot be used: ${problem}`);
      const named = { name, request: request.name };
      options.push({
        ...named,
        deviceClass,
        matcher,
        count: allocationMode === 'All' ? undefined : count,
        admin: !!given.adminAccess,
        constraints: shared.filter((each) => covers(each.requests, named)),
      });
    }
    if (options.length === 0)
      return invalid(`has neither exactly nor firstAvailable in request "${request.name}"`);
    all.push(options);
  }

  const least = new Total();
  let total = 0;
  for (const options of all) {
    const fewest = Math.min(...options.map(({ count = 1 }) => count));
    const { deviceClass, admin } = options[0]!;
    total += fewest;
    if (!admin && options.every((each) => each.deviceClass === deviceClass))
      least.add(new Map([[classResource(deviceClass.metadata.name), fewest]]));
  }
  if (total > MAX_CLAIM_DEVICES)
    return invalid(`asks for ${total} devices, and the limit is ${MAX_CLAIM_DEVICES}`);
  return { id: ++specs, requests: all, config, least };
}
