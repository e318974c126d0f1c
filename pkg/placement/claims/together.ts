/** Which pods' claims the devices of an empty node could serve at once. Counting by class misses selectors, `All` and constraints. */
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';
import { type Demand, demandOf } from './demand.ts';
import type { Reach } from './inventory.ts';
import { solve } from './solve.ts';
import type { ClaimSpec } from './spec.ts';

/** This is asked of many nodes, so it gives up sooner than the search for one pod. */
const TERMS = { isTaken: () => false, maxSteps: 5000 };

/** Undefined if the search gave up. */
function fit(demands: readonly Demand[], reach: Reach): boolean | undefined {
  const shared = new Map(demands.flatMap((demand) => [...demand.shared]));
  const found = solve([...demands.flatMap(({ own }) => own), ...shared.values()], reach, TERMS);
  return Array.isArray(found) || (found.rule === 'budget' ? undefined : false);
}

export function mayShareNode(shapes: readonly Shape[], node: NodeInfo): boolean {
  const demands = shapes.flatMap((shape) => demandOf(shape) ?? []);
  return demands.length < 2 || fit(demands, demands[0]!.store.inventory.of(node)) !== false;
}

/** It takes no device, or so many of a class, whichever they are. */
const isCounted = ({ requests }: ClaimSpec): boolean =>
  requests.every(
    ([option, ...others]) =>
      others.length === 0 &&
      (option!.admin || (option!.count && !option!.matcher.within && option!.constraints.length === 0)),
  );

const known = new WeakMap<Demand, WeakMap<Reach, number>>();

/** It gives a bound only where counting by class does not. */
export function devicePlaces(shape: Shape, node: NodeInfo): number {
  const demand = shape.plain && demandOf(shape);
  if (!demand || (demand.shared.size === 0 && demand.own.every(isCounted))) return Infinity;
  const reach = demand.store.inventory.of(node);
  const places = known.get(demand) ?? known.set(demand, new WeakMap()).get(demand)!;
  if (!places.has(reach)) {
    const devices = reach.slices.reduce((sum, slice) => sum + slice.devices.length, 0);
    const pods: Demand[] = [];
    let fits: boolean | undefined = true;
    // More pods than devices fit only if they take none of their own.
    while (fits && pods.push(demand) <= devices + 1) fits = fit(pods, reach);
    places.set(reach, fits === false ? pods.length - 1 : Infinity);
  }
  return places.get(reach)!;
}
