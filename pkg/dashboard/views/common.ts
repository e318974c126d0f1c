/** What several views need. */
import { GPU, SLOTS } from '../../api/names.ts';
import { classResource } from '../../api/resource.ts';
import type { Snapshot } from '../../cli/snapshot.ts';
import type { Source } from '../live.ts';
import type { Paging, Query } from '../protocol.ts';

/** Its message is shown in place of the view. */
export class Unavailable extends Error {}

export const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Vendors call a device plugin's resource `vendor/gpu`, and a DRA driver and its class `gpu.vendor`. */
export const isGpu = (resource: string): boolean =>
  resource.endsWith('/gpu') || resource.startsWith(classResource('gpu.'));

/** A key of `minResources` that repeats another, for ResourceQuotas. */
export const isQuotaKey = (resource: string): boolean => /^(requests\.|limits\.|count\/)/.test(resource);

export function needSnapshot(source: Source, what: string): Snapshot {
  const snapshot = source.snapshot();
  if (snapshot) return snapshot;
  throw new Unavailable(
    `${what} takes the right to list nodes, queues, and the pods and PodGroups of all namespaces.`,
  );
}

/** Computes something once for each state of the cluster. */
export function perVersion<T>(
  compute: (source: Source, now: number) => T,
): (source: Source, now: number) => T {
  const known = new WeakMap<Source, { version: number; value: T }>();
  return (source, now) => {
    const { version } = source;
    if (known.get(source)?.version !== version) known.set(source, { version, value: compute(source, now) });
    return known.get(source)!.value;
  };
}

export function paged<T>(items: readonly T[], query: Query, size: number): Paging & { items: T[] } {
  const pages = Math.max(1, Math.ceil(items.length / size));
  const page = Math.min(pages, Math.max(1, Math.floor(Number(query.page)) || 1));
  return { page, pages, total: items.length, items: items.slice((page - 1) * size, page * size) };
}

/** Whether each word of the search is in one of the texts, in any letter case. */
export function matcher(search = ''): (...texts: (string | undefined)[]) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => words.every((word) => texts.some((text) => text?.toLowerCase().includes(word)));
}

const TITLES: Record<string, string> = { [GPU]: 'GPUs', [SLOTS]: 'Slots', cpu: 'CPU', memory: 'Memory' };

/** A GPU model or a device class goes by its own name. */
export const titleOf = (resource: string): string =>
  Object.hasOwn(TITLES, resource)
    ? TITLES[resource]!
    : resource.replace(classResource(''), '').replace(/^.*\/gpu\./, '');

/** GPUs first, then their models, other devices and slots, and last what every node has. */
export function inOrderOfInterest(resources: Iterable<string>): string[] {
  const rank = (name: string): number =>
    isGpu(name) ? 0 : name.includes('/gpu.') ? 1 : name.includes('/') ? 2 : 3;
  return [...new Set(resources)]
    .filter((name) => name !== 'pods')
    .sort((a, b) => rank(a) - rank(b) || byName(a, b));
}
