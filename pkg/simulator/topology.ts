/** The network in a simulation: HyperNodes as the controller would find them, and how far gangs spread over them. */
import { type Kind, Nodes } from '../api/core.ts';
import { type HyperNode, HyperNodes } from '../api/topology.ts';
import type { Discovery } from '../controllers/hypernode/config.ts';
import { discover, isDiscovered } from '../controllers/hypernode/decide.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { topologyOf } from '../topology/of-cluster.ts';
import { spanOf } from '../topology/span.ts';
import { Topology } from '../topology/tree.ts';
import type { Manifest } from './manifest.ts';
import type { DomainsSpanned, JobResult } from './results.ts';

type Objects = { kind: Kind; manifest: Manifest }[];

const nodesOf = (objects: Objects) =>
  objects
    .filter(({ kind }) => kind === Nodes)
    .map(({ manifest: { metadata } }) => ({ name: metadata.name, labels: metadata.labels ?? {} }));

const hyperNodesOf = (objects: Objects): HyperNode[] =>
  objects.filter(({ kind }) => kind === HyperNodes).map(({ manifest }) => manifest as Manifest & HyperNode);

/** Discovery runs once, on all the nodes of the input. */
export function withDiscovered(objects: Objects, types: Discovery['types']): Objects {
  if (!types) return objects;
  const existing = hyperNodesOf(objects);
  const replaced = new Set<object>(existing.filter(isDiscovered));
  const { apiVersion, kind } = HyperNodes;
  return [
    ...objects.filter(({ manifest }) => !replaced.has(manifest)),
    ...discover(types, nodesOf(objects), existing).map((found) => ({
      kind: HyperNodes,
      manifest: { apiVersion, kind, ...found },
    })),
  ];
}

export const treeFaults = (objects: Objects): string[] =>
  new Topology(hyperNodesOf(objects), nodesOf(objects)).domains.flatMap(({ name, fault }) =>
    fault ? [`HyperNode ${name} takes no gang: ${fault.message}`] : [],
  );

/** For each tier, how many of its domains the members of a gang are in. */
export function domainsSpanned(cluster: Cluster, job: Job): JobResult['domains'] {
  if (job.active < 2 || cluster.objects(HyperNodes).size === 0) return undefined;
  return Object.fromEntries(
    [...spanOf(topologyOf(cluster), job)].map(([tier, domains]) => [`tier ${tier}`, domains.length]),
  );
}

export function summariseDomains(jobs: readonly JobResult[]): Record<string, DomainsSpanned> | undefined {
  const tiers = new Map<string, number[]>();
  for (const [tier, count] of jobs.flatMap(({ domains = {} }) => Object.entries(domains)))
    if (!tiers.get(tier)?.push(count)) tiers.set(tier, [count]);
  const summary = (counts: number[]): DomainsSpanned => ({
    gangs: counts.length,
    inOne: counts.filter((count) => count === 1).length,
    mean: Number((counts.reduce((sum, count) => sum + count, 0) / counts.length).toFixed(3)),
    most: counts.reduce((most, count) => Math.max(most, count)),
  });
  return tiers.size > 0
    ? Object.fromEntries([...tiers].map(([tier, counts]) => [tier, summary(counts)]))
    : undefined;
}
