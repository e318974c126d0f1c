/** The table of `rota get topology`: each domain below its parent, with what is free in it. */

import { toUnits } from '../api/overview.ts';
import { describeAmount } from '../api/quantity.ts';
import { isGpuClass } from '../api/resource.ts';
import type { Session } from '../framework/session.ts';
import { type DomainView, viewTopology } from '../topology/view.ts';
import type { Listing } from './listings.ts';

/** Of any vendor, and parts of a card too. */
const isGpu = (resource: string): boolean => /\/(gpu|mig-.+)$/.test(resource) || isGpuClass(resource);

function entriesOf(view: DomainView, depth: number, parent?: string): Listing['entries'] {
  const { children, allocatable, free, ...facts } = view;
  const part = (resources: string[]): string => {
    const sum = (amounts: DomainView['free']): string =>
      describeAmount(
        resources[0]!,
        resources.reduce((total, each) => total + (amounts[each] ?? 0), 0),
      );
    return resources.some((each) => each in allocatable) ? `${sum(free)}/${sum(allocatable)}` : '-';
  };
  const item = {
    ...facts,
    parent,
    allocatable: toUnits(new Map(Object.entries(allocatable))),
    free: toUnits(new Map(Object.entries(free))),
  };
  const row = [
    // The row above names the parent.
    '  '.repeat(depth) + (depth > 0 ? view.title.split(' of ')[0] : view.title),
    depth > 0 ? view.tier : '-',
    view.nodes,
    view.idleNodes,
    part(Object.keys(allocatable).filter(isGpu)),
    part(['cpu']),
    part(['memory']),
    view.jobs,
    view.name || '-',
    view.fault ? `${view.fault.reason}: ${view.fault.message}` : '',
  ];
  return [{ item, rows: [row] }, ...children.flatMap((child) => entriesOf(child, depth + 1, view.name))];
}

export function listTopology({ cluster }: Session): Listing {
  const entries = entriesOf(viewTopology(cluster), 0);
  const problem = entries.some(({ rows }) => rows[0]!.at(-1)) ? 'PROBLEM' : '+PROBLEM';
  return {
    columns: [
      'DOMAIN',
      'TIER',
      'NODES',
      'IDLE',
      'FREE GPUS',
      'FREE CPU',
      '+FREE MEMORY',
      'JOBS',
      '+HYPERNODE',
      problem,
    ],
    entries,
  };
}
