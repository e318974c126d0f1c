/** Counts what keeps a pod off each node, and puts that in words. */
import { describeAmount } from '../api/quantity.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Diagnosis, NearMiss, Topic } from '../model/wait.ts';
import type { Columns } from './columns.ts';
import type { Ranking } from './ranking.ts';
import { EXCLUDED, type Filter } from './rules.ts';

const MAX_REASONS = 5;

export function diagnose(
  nodes: readonly NodeInfo[],
  { shape, rules, mask }: Ranking,
  own: readonly Filter[],
  columns: Columns,
): Diagnosis {
  const isLasting = (filter: Filter): boolean => filter.mask !== undefined;
  const lasting = { shared: rules.filters.filter(isLasting), own: own.filter(isLasting) };
  const passing = [...rules.filters, ...own].filter((filter) => !isLasting(filter));
  const requests = [...shape.requests].map(([resource, wanted]) => ({
    resource,
    wanted,
    ...columns.meters(resource),
    reason: resource === 'pods' ? 'at the limit of pods' : `with too little ${resource}`,
  }));
  const excluded = new Map<string, number>();
  const retryOn = new Set<Topic>();
  let nearest: Diagnosis['nearest'];
  let nearestPart = -Infinity;
  let never = true;

  const note = (miss: NearMiss | undefined): void => {
    if (!miss || miss.free / miss.wanted <= nearestPart) return;
    nearest = { ...miss, free: Math.max(0, miss.free) };
    nearestPart = miss.free / miss.wanted;
  };
  const failing = (filters: readonly Filter[], node: NodeInfo): string | undefined => {
    for (const filter of filters) {
      if (filter.allows(node)) continue;
      for (const topic of filter.retryOn ?? []) retryOn.add(topic);
      const exact = filter.explain?.(node);
      note(exact?.miss);
      return (exact ?? filter).reason;
    }
    return undefined;
  };
  const lacking = (node: NodeInfo): string | undefined => {
    const { index } = node;
    let worst: (typeof requests)[number] | undefined;
    let worstPart = 1;
    for (const request of requests) {
      const part = (request.offered[index]! - request.used[index]!) / request.wanted;
      if (part >= worstPart) continue;
      worst = request;
      worstPart = part;
    }
    if (worst && worstPart > nearestPart) {
      const { resource, wanted } = worst;
      note({ node: node.name, resource, wanted, free: node.meter(resource).free });
    }
    return worst?.reason;
  };

  for (const node of nodes) {
    let reason = mask[node.index] === EXCLUDED ? failing(lasting.shared, node) : failing(lasting.own, node);
    if (reason === undefined) {
      never &&= !node.isLargeEnoughFor(shape);
      reason = lacking(node) ?? failing(passing, node);
    }
    if (reason !== undefined) excluded.set(reason, (excluded.get(reason) ?? 0) + 1);
  }
  if (!never) retryOn.add('room');
  return { excluded, nearest, never, retryOn: [...retryOn] };
}

/** `2 nodes with too little cpu, 1 node that is cordoned; the nearest miss is …` */
export function describeDiagnosis({ excluded, nearest }: Diagnosis): string {
  if (excluded.size === 0) return 'there are no nodes';
  const counts = [...excluded].sort((a, b) => b[1] - a[1]);
  const rest = counts.splice(MAX_REASONS).reduce((sum, [, count]) => sum + count, 0);
  if (rest > 0) counts.push(['excluded by other rules', rest]);
  const text = counts
    .map(([reason, count]) => `${count} ${count === 1 ? 'node' : 'nodes'} ${reason}`)
    .join(', ');
  if (!nearest) return text;
  const { node, device, resource, free } = nearest;
  const where = device ? `${device} of ${node}` : node;
  return `${text}; the nearest miss is ${where}, with ${resource} ${describeAmount(resource, free)} free`;
}
