/** The `status.allocation` of a claim. */
import { type Allocation, deviceId } from '../../api/resource.ts';
import type { NodeInfo } from '../../model/node.ts';
import { matchesTerm, type NodeTerm } from '../selectors.ts';
import type { Choice } from './solve.ts';
import { type ClaimSpec, covers } from './spec.ts';

export function allocationOf(spec: ClaimSpec, choices: readonly Choice[], node: NodeInfo): Allocation {
  const results = choices.map(({ slot: { option }, device: { slice, given } }) => ({
    request: option.name,
    driver: slice.spec.driver,
    pool: slice.spec.pool.name,
    device: given.name,
    ...(option.admin && { adminAccess: true }),
  }));
  const options = [...new Set(choices.map(({ slot }) => slot.option))];
  const ofClasses = [...new Set(options.map(({ deviceClass }) => deviceClass))].flatMap((deviceClass) => {
    const requests = options.filter((each) => each.deviceClass === deviceClass).map(({ name }) => name);
    return (deviceClass.spec?.config ?? []).map(({ opaque }) => ({ source: 'FromClass', requests, opaque }));
  });
  const ofClaim = spec.config
    .filter(({ requests }) => !requests?.length || options.some((option) => covers(requests, option)))
    .map((each) => ({ source: 'FromClaim', ...each }));
  const config = [...ofClasses, ...ofClaim];
  const term = termOf(choices, node);
  return {
    devices: { results, ...(config.length > 0 && { config }) },
    ...(term && { nodeSelector: { nodeSelectorTerms: [term] } }),
  };
}

/** The nodes that reach all of these devices. Undefined if every node does. */
function termOf(choices: readonly Choice[], node: NodeInfo): NodeTerm | undefined {
  const slices = choices.map(({ device }) => device.slice.spec);
  if (slices.some(({ nodeName }) => nodeName))
    return { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node.name] }] };
  const terms = slices.flatMap(({ nodeSelector }) => nodeSelector?.nodeSelectorTerms ?? []);
  const merged = (field: keyof NodeTerm) => {
    const all = terms.flatMap((term) => term[field] ?? []);
    return all.length > 0
      ? [...new Map(all.map((each) => [JSON.stringify(each), each])).values()]
      : undefined;
  };
  return terms[0] && { matchExpressions: merged('matchExpressions'), matchFields: merged('matchFields') };
}

export const reaches = ({ nodeSelector }: Allocation, node: NodeInfo): boolean =>
  nodeSelector?.nodeSelectorTerms.some((term) => matchesTerm(term, node)) ?? true;

export const isRemote = ({ nodeSelector }: Allocation): boolean =>
  !nodeSelector?.nodeSelectorTerms.every(({ matchFields }) =>
    matchFields?.some((each) => each.operator === 'In'),
  );

/** Equal for allocations of the same devices. */
export const devicesIn = ({ devices }: Allocation): string =>
  (devices?.results ?? []).map(({ driver, pool, device }) => deviceId(driver, pool, device)).join();
