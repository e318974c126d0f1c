/** The rules that a pod's resource claims put on its node, and their words. */
import { classResource, MAX_CLAIM_DEVICES } from '../../api/resource.ts';
import type { Cluster } from '../../model/cluster.ts';
import type { DeviceTerms } from '../../model/devices.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';
import type { Task } from '../../model/task.ts';
import type { Wait } from '../../model/wait.ts';
import type { Filter } from '../rules.ts';
import { selectsNode, toleratesNode } from '../selectors.ts';
import { demandOf } from './demand.ts';
import type { Inventory } from './inventory.ts';
import { Wants } from './kind.ts';
import { type Miss, solve } from './solve.ts';
import type { ClaimSpec, Option } from './spec.ts';
import { claimStore } from './store.ts';

/** Setting up the search on one node, in units of work. */
const NODE_COST = 10;

type Explanation = ReturnType<NonNullable<Filter['explain']>>;

/** `adjective` says which devices were counted. */
function describe({ rule, option, free, wanted }: Miss, node: NodeInfo, adjective: string): Explanation {
  const request = `request "${option.name}"`;
  const attributes = option.constraints.map(({ attribute }) => attribute).join(' and ');
  const className = option.deviceClass.metadata.name;
  const reason = {
    count: `with too few ${adjective} devices of class ${className} for ${request}`,
    attribute: `with too few ${adjective} devices of the same ${attributes} for ${request}`,
    together: `with too few ${adjective} devices for ${request} beside the other requests`,
    unsettled: `with a pool that is incomplete or invalid, so that ${request} cannot have all devices`,
    limit: `where ${request} would take its claim past ${MAX_CLAIM_DEVICES} devices`,
    budget: 'where the search for devices reached its limit of work',
  }[rule];
  return {
    reason,
    miss: free < wanted ? { node: node.name, resource: classResource(className), free, wanted } : undefined,
  };
}

/** Excludes the nodes whose devices would not do even if all were free. A change of devices is a change of nodes. */
export function lastingClaimFilters(shape: Shape): Filter[] {
  const { specs, store } = demandOf(shape) ?? {};
  if (!specs?.length) return [];
  const { inventory } = store!;
  const missOn = (node: NodeInfo): Miss | undefined => {
    const found = solve(specs, inventory.of(node), { isTaken: () => false });
    return Array.isArray(found) ? undefined : found;
  };
  const explain = (node: NodeInfo): Explanation => {
    const { skipped } = inventory.of(node);
    const { reason } = describe(missOn(node)!, node, 'matching');
    return { reason: reason + skipNote(skipped) };
  };
  const mask = `claims ${specs.map(({ id }) => id)}`;
  return [{ reason: 'without the devices for its claims', allows: (node) => !missOn(node), explain, mask }];
}

export function claimFilter(
  task: Task,
  cluster: Cluster,
  view: DeviceTerms,
  spend: (units: number) => void,
): Filter {
  const store = claimStore(cluster);
  const wants = new Wants(task, store, view);
  const on = (node: NodeInfo) => {
    spend(NODE_COST);
    return wants.on(node, { isTaken: ({ id }) => store.isTaken(id, view), spend });
  };
  return {
    reason: 'with too few free devices',
    retryOn: wants.isNarrowed ? ['quota'] : [],
    allows: (node) => Array.isArray(on(node)),
    explain(node) {
      const miss = on(node) as Miss | string;
      return typeof miss === 'string' ? { reason: miss } : describe(miss, node, 'free');
    },
  };
}

/** What all slices together say of a spec. */
interface Survey {
  readonly inventory: Inventory;
  /** Where its selectors end in an error. */
  readonly failures: { nodes: readonly NodeInfo[]; text: string }[];
  /** The options of a request for which no node has a device of the class. */
  readonly unserved: readonly Option[] | undefined;
}

const surveys = new WeakMap<ClaimSpec, Survey>();

function surveyOf(spec: ClaimSpec, inventory: Inventory): Survey {
  if (surveys.get(spec)?.inventory !== inventory) {
    const slices = [...inventory.slices].filter(([, nodes]) => nodes.length > 0);
    const failures = spec.requests.flat().flatMap(({ name, matcher }) =>
      slices.flatMap(([slice, nodes]) => {
        const { error } = matcher.on(slice);
        return error ? { nodes, text: `a selector for request "${name}" fails ${error}` } : [];
      }),
    );
    const isOffered = ({ matcher }: Option): boolean =>
      slices.some(([slice]) => (matcher.within ?? matcher).on(slice).devices.length > 0);
    surveys.set(spec, { inventory, failures, unserved: spec.requests.find((each) => !each.some(isOffered)) });
  }
  return surveys.get(spec)!;
}

const skipNote = (why: string | undefined): string => (why ? ` (Rota skips devices that ${why})` : '');

const HEADLINES = {
  ClaimNotReady: 'a resource claim is not ready',
  InvalidClaim: 'a resource claim cannot be allocated',
  Unsupported: 'a resource claim is unsupported',
};

/** Why no node at all can serve the pod's claims. A change that could help changes the pod's shape, or the nodes. */
export function claimWait({ name, shape, claims }: Task, cluster: Cluster): Wait | undefined {
  const { problem, specs = [] } = demandOf(shape) ?? {};
  const store = claimStore(cluster);
  const { inventory } = store;
  const mayUse = (node: NodeInfo): boolean =>
    node.schedulable && selectsNode(shape, node) && toleratesNode(shape, node);
  const facts = { retryOn: [], unplaceable: true, hopeless: true };
  const surveyed = specs.map((spec) => surveyOf(spec, inventory));
  const found =
    problem ?? surveyed.flatMap(({ failures }) => failures).find(({ nodes }) => nodes.some(mayUse));
  if (found) {
    const reason = problem?.reason ?? 'InvalidClaim';
    const message = `${HEADLINES[reason]}: pod ${name}: ${found.text}`;
    // The pod's watch can be ahead of its claim's, which is no cause for a requeue.
    const isDue = claims!.some(({ key, template }) => template && !store.get(key));
    return { reason, message, transient: reason === 'ClaimNotReady', ...facts, unplaceable: !isDue };
  }
  const options = surveyed.find(({ unserved }) => unserved)?.unserved;
  if (!options) return undefined;
  const classes = [...new Set(options.map(({ deviceClass }) => deviceClass.metadata.name))].join(' or ');
  const [why] = inventory.skipped.values();
  const message = `no node has a device of class ${classes}: pod ${name} asks for one${skipNote(why)}`;
  return { reason: 'NoNodeFits', message, wantsNodes: true, ...facts };
}
