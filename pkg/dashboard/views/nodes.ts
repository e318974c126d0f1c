/** The map of nodes. Beyond a few hundred, each group is drawn as one bar until it is opened. */
import { sum } from '../../controllers/objects.ts';
import type { Session } from '../../framework/session.ts';
import type { Cluster } from '../../model/cluster.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import { labelOf } from '../../placement/selectors.ts';
import { selectionOf } from '../../plugins/pools.ts';
import { topologyOf } from '../../topology/of-cluster.ts';
import { type Domain, tierWord } from '../../topology/tree.ts';
import type { Source } from '../live.ts';
import type { NodeGroup, NodesView, NodeTile, NodeTotals, Query } from '../protocol.ts';
import { byName, matcher, needSnapshot, paged, perVersion } from './common.ts';
import { freeOf, modelLabelOf, reservedNodes, tiler } from './tiles.ts';

const MAX_TILES = 300;
const MAX_GROUPS = 600;
/** A job's map shows its neighbours too, up to this many nodes. */
const MAX_AROUND = 64;
const MAX_LABELS = 30;

interface Grouping {
  value: string;
  title: string;
  nameOf(node: NodeInfo): string;
}

const byLabel = (key: string, title = `Label ${key}`, without = `No ${key}`): Grouping => ({
  value: `label:${key}`,
  title,
  nameOf: ({ labels }) => labelOf(labels, key) || without,
});

/** One for each tier of the network, the lowest first. */
function byTier(cluster: Cluster): Grouping[] {
  const topology = topologyOf(cluster);
  const domains = topology.domains.filter(({ parent }) => parent).sort((a, b) => a.tier - b.tier);
  const tiers = new Map(domains.map((domain) => [domain.tierName ?? `${domain.tier}`, domain]));
  return [...tiers].map(([name, { tier, tierName }]) => {
    const word = tierName ? tierWord({ tierName }) : `tier ${tier}`;
    const isOfTier = (domain: Domain): boolean => (domain.tierName ?? `${domain.tier}`) === name;
    return {
      value: `tier:${name}`,
      title: word[0]!.toUpperCase() + word.slice(1),
      nameOf: (node) => topology.around(node).find(isOfTier)?.title ?? `No ${word}`,
    };
  });
}

/** A node in several pools goes with that of the deepest queue. */
function byPool(session: Session): Grouping[] {
  const queues = session.cluster.queues.list.filter((queue) => session.pool(queue));
  const pools = queues
    .sort((a, b) => b.path.length - a.path.length)
    .flatMap((queue) => selectionOf(queue) ?? []);
  const nameOf = (node: NodeInfo): string => pools.find((pool) => pool.has(node))?.name ?? 'No pool';
  return pools.length > 0 ? [{ value: 'pool', title: 'Pool', nameOf }] : [];
}

/** The labels that part the nodes into groups: neither the same on all, nor different on each. */
function usefulLabels(nodes: readonly NodeInfo[]): string[] {
  const labels = new Map<string, { values: Set<string>; count: number }>();
  for (const node of nodes)
    for (const [key, value] of Object.entries(node.labels)) {
      const seen = labels.get(key) ?? labels.set(key, { values: new Set(), count: 0 }).get(key)!;
      seen.values.add(value);
      seen.count++;
    }
  return [...labels]
    .filter(([, { values, count }]) => values.size < count && (values.size > 1 || count < nodes.length))
    .map(([key]) => key)
    .sort(byName)
    .slice(0, MAX_LABELS);
}

const survey = perVersion((source, now) => {
  const session = needSnapshot(source, 'The map of nodes').scheduler.engine.preview(now);
  const { cluster } = session;
  const nodes = cluster.nodes.list.toSorted((a, b) => byName(a.name, b.name));
  const tileOf = tiler(cluster);
  const own = [
    ...byTier(cluster),
    ...byPool(session),
    byLabel(modelLabelOf(cluster), 'GPU model', 'No GPU model'),
  ];
  const isNew = (key: string): boolean => !own.some(({ value }) => value.replace(/^\w+:/, '') === key);
  return {
    tiles: new Map(nodes.map((node) => [node, tileOf(node)])),
    groupings: [
      ...own,
      ...usefulLabels(nodes)
        .filter(isNew)
        .map((key) => byLabel(key)),
    ],
  };
});

const usableOn = ({ offline, reservedFor, gpus, stranded }: NodeTile): number =>
  offline || reservedFor.length > 0 ? 0 : freeOf(gpus) - stranded;

function totalsOf(tiles: readonly NodeTile[]): NodeTotals {
  const gpus = sum(tiles, (tile) => tile.gpus.total);
  const gauges = tiles.map((tile) => (gpus > 0 ? tile.gpus : tile.cpu));
  const byQueue = new Map<string | undefined, number>();
  for (const { holdings } of gauges)
    for (const { queue, amount } of holdings) byQueue.set(queue, (byQueue.get(queue) ?? 0) + amount);
  const holdings = [...byQueue].map(([queue, amount]) => ({ queue, amount }));
  return {
    nodes: tiles.length,
    offline: tiles.filter(({ offline }) => offline).length,
    reserved: tiles.filter(({ reservedFor }) => reservedFor.length > 0).length,
    gpus,
    free: sum(tiles, usableOn),
    stranded: sum(tiles, ({ stranded }) => stranded),
    use: {
      total: sum(gauges, ({ total }) => total),
      holdings: holdings.sort((a, b) => byName(a.queue ?? '', b.queue ?? '')),
    },
  };
}

function grouped(tiles: Iterable<[NodeInfo, NodeTile]>, { nameOf }: Grouping): Required<NodeGroup>[] {
  const groups = new Map<string, NodeTile[]>();
  for (const [node, tile] of tiles)
    if (!groups.get(nameOf(node))?.push(tile)) groups.set(nameOf(node), [tile]);
  return [...groups]
    .sort(([a], [b]) => byName(a, b))
    .map(([name, tiles]) => ({ name, ...totalsOf(tiles), tiles }));
}

const STATES = new Map<string | undefined, (tile: NodeTile) => boolean>([
  ['free', (tile) => usableOn(tile) > 0],
  ['reserved', ({ reservedFor }) => reservedFor.length > 0],
  ['stranded', ({ stranded }) => stranded > 0],
  ['offline', ({ offline }) => !!offline],
]);

export function nodesView(source: Source, query: Query, now: number): NodesView {
  const { tiles, groupings } = survey(source, now);
  const asked = query.by?.startsWith('label:') ? byLabel(query.by.slice('label:'.length)) : undefined;
  const grouping = groupings.find(({ value }) => value === query.by) ?? asked ?? groupings[0]!;
  const matches = matcher(query.search);
  const inState = STATES.get(query.state) ?? (() => true);
  const serves = ({ gpus, cpu }: NodeTile): boolean =>
    !query.queue || [gpus, cpu].some(({ holdings }) => holdings.some(({ queue }) => queue === query.queue));
  const inGroup = [...tiles].filter(
    ([node]) => query.group === undefined || grouping.nameOf(node) === query.group,
  );
  const found = inGroup.filter(
    ([node, tile]) =>
      inState(tile) && serves(tile) && matches(tile.name, tile.model, query.search && grouping.nameOf(node)),
  );
  const all = grouped(found, grouping);
  const head = {
    by: grouping.value,
    groupings: [...new Set([...groupings, grouping])].map(({ value, title }) => ({ value, title })),
    totals: totalsOf(inGroup.map(([, tile]) => tile)),
  };
  if (all.length === 1) {
    const { items, ...paging } = paged(all[0]!.tiles, query, MAX_TILES);
    return { ...head, ...paging, groups: [{ ...all[0]!, tiles: items }] };
  }
  const { items, ...paging } = paged(all, query, MAX_GROUPS);
  return {
    ...head,
    ...paging,
    groups: found.length > MAX_TILES ? items.map(({ tiles: _, ...group }) => group) : items,
  };
}

/** The nodes that the job runs on or has reserved, with the rest of their groups if those are small. */
export function mapAround(source: Source, job: Job, now: number): NodeGroup[] {
  const names = new Set([...reservedNodes(job), ...[...job.tasks].flatMap(({ node }) => node?.name ?? [])]);
  if (names.size === 0) return [];
  const { tiles, groupings } = survey(source, now);
  const grouping = groupings[0]!;
  const own = [...tiles].filter(([node]) => names.has(node.name));
  const groups = new Set(own.map(([node]) => grouping.nameOf(node)));
  const around = [...tiles].filter(([node]) => groups.has(grouping.nameOf(node)));
  return grouped(around.length <= MAX_AROUND ? around : own.slice(0, MAX_TILES), grouping);
}
