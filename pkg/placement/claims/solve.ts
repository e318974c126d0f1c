/**
 * Finds devices for the claims of one pod on one node. It tries alternatives, and values for the
 * attributes that must match. Which device then serves which request is a bipartite matching, so
 * requests that compete for devices need no search.
 */
import { MAX_CLAIM_DEVICES } from '../../api/resource.ts';
import type { Device, Reach } from './inventory.ts';
import type { ClaimSpec, Constraint, Option } from './spec.ts';

/** The work budget for one pod on one node, in devices looked at. */
const MAX_STEPS = 100_000;

/** A request that needs devices. It is seated once for each. */
export interface Slot {
  /** The index of its claim. */
  readonly claim: number;
  readonly option: Option;
  readonly candidates: readonly Device[];
  /** Slots of the same scope need different devices. */
  readonly scope: string;
}

export interface Choice {
  readonly slot: Slot;
  readonly device: Device;
}

/** The rule that failed. `free` and `wanted` count the devices of `option`. */
export interface Miss {
  readonly rule: 'count' | 'unsettled' | 'attribute' | 'together' | 'limit' | 'budget';
  readonly option: Option;
  readonly free: number;
  readonly wanted: number;
}

export interface Terms {
  isTaken(device: Device): boolean;
  /** Devices with a lower cost are taken first. */
  cost?(device: Device): number;
  spend?(steps: number): void;
  readonly maxSteps?: number;
}

/** Equal in type and value. */
function attributeValue({ given, slice }: Device, { attribute }: Constraint): string | undefined {
  const { attributes = {} } = given;
  const prefix = `${slice.spec.driver}/`;
  const name =
    attribute in attributes || !attribute.startsWith(prefix) ? attribute : attribute.slice(prefix.length);
  return Object.hasOwn(attributes, name) ? JSON.stringify(attributes[name]) : undefined;
}

interface Offer {
  readonly option: Option;
  readonly devices: readonly Device[];
  readonly wanted: number;
}

/** What the node has for the option, or why that is not enough. */
function offerFor(option: Option, reach: Reach, { isTaken, cost }: Terms): Offer | Miss {
  const matching = reach.slices.flatMap((slice) => option.matcher.on(slice).devices);
  const devices = option.admin ? matching : matching.filter((device) => !isTaken(device));
  const wanted = option.count ?? Math.max(1, matching.length);
  const counts = { option, free: devices.length, wanted };
  if (option.count === undefined && reach.unsettled) return { rule: 'unsettled', ...counts };
  if (devices.length < wanted) return { rule: 'count', ...counts };
  return { option, wanted, devices: cost ? devices.sort((a, b) => cost(a) - cost(b)) : devices };
}

/** The choices in the order of claims and requests, or why there are none. */
export function solve(claims: readonly ClaimSpec[], reach: Reach, terms: Terms): Choice[] | Miss {
  const requests: { claim: number; offers: Offer[] }[] = [];
  for (const [claim, spec] of claims.entries()) {
    for (const options of spec.requests) {
      const found = options.map((option) => offerFor(option, reach, terms));
      // A later alternative is not taken for want of a pool that is only being updated.
      const unsettled = found.find((each): each is Miss => 'rule' in each && each.rule === 'unsettled');
      if (unsettled) return unsettled;
      const offers = found.filter((each) => 'devices' in each);
      if (offers.length === 0)
        return (found as Miss[]).reduce((a, b) => (b.free / b.wanted > a.free / a.wanted ? b : a));
      requests.push({ claim, offers });
    }
  }

  const { maxSteps = MAX_STEPS } = terms;
  const slots: Slot[] = [];
  const values = claims.map(() => new Map<Constraint, string>());
  let owners = new Map<string, Choice>();
  let steps = 0;
  let miss: Miss | undefined;
  let deepest = -1;

  /** Gives the slot a device, moving earlier slots to other devices if it must. */
  const seat = (slot: Slot, seen: Set<string>): boolean => {
    const take = (device: Device): boolean => !!owners.set(slot.scope + device.id, { slot, device });
    steps += slot.candidates.length;
    const idle = slot.candidates.find(({ id }) => !owners.has(slot.scope + id));
    if (idle) return take(idle);
    return slot.candidates.some((device) => {
      const key = slot.scope + device.id;
      return !seen.has(key) && seat(owners.get(key)!.slot, seen.add(key)) && take(device);
    });
  };

  /** Tries the offer with each value of each of its constraints from `next` on. */
  const tryOffer = (index: number, offer: Offer, devices: readonly Device[], next: number): boolean => {
    const { claim } = requests[index]!;
    const { option, wanted } = offer;
    const fail = (rule: Miss['rule']): false => {
      const isNearer = index > deepest || (index === deepest && devices.length > miss!.free);
      if (isNearer) [deepest, miss] = [index, { rule, option, free: devices.length, wanted }];
      return false;
    };
    steps += devices.length + slots.length;
    if (steps > maxSteps) return fail('budget');
    if (devices.length < wanted) return fail('attribute');
    const constraint = option.constraints[next];
    if (constraint) {
      const fixed = values[claim]!.get(constraint);
      const choices = fixed
        ? [fixed]
        : [...new Set(devices.flatMap((each) => attributeValue(each, constraint) ?? []))];
      for (const value of choices) {
        values[claim]!.set(constraint, value);
        const alike = devices.filter((each) => attributeValue(each, constraint) === value);
        if (tryOffer(index, offer, alike, next + 1)) return true;
        if (steps > maxSteps) break;
      }
      if (!fixed) values[claim]!.delete(constraint);
      return choices.length === 0 && tryOffer(index, offer, [], next + 1);
    }
    if (slots.filter((slot) => slot.claim === claim).length + wanted > MAX_CLAIM_DEVICES)
      return fail('limit');
    // A claim that only watches devices may watch those of the pod's other claims.
    const watches = claims[claim]!.requests.every(([first]) => first!.admin);
    const [before, count] = [new Map(owners), slots.length];
    const slot = { claim, option, candidates: devices, scope: watches ? `${claim} ` : '' };
    while (slots.length < count + wanted && seat(slot, new Set())) slots.push(slot);
    if (slots.length === count + wanted ? tryRequest(index + 1) : fail('together')) return true;
    [owners, slots.length] = [before, count];
    return false;
  };
  const tryRequest = (index: number): boolean =>
    requests[index]?.offers.some((offer) => tryOffer(index, offer, offer.devices, 0)) ?? true;

  const solved = tryRequest(0);
  terms.spend?.(steps);
  if (solved) return [...owners.values()].sort((a, b) => slots.indexOf(a.slot) - slots.indexOf(b.slot));
  return steps > maxSteps ? { ...miss!, rule: 'budget' } : miss!;
}
