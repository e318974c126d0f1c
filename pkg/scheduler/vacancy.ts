/** The room of a lost member, with as much of that pod as the rules of others read. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Pod } from '../api/core.ts';
import { NOTHING } from '../model/amounts.ts';
import { CARDS } from '../model/cards.ts';
import type { Devices } from '../model/devices.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo, ReservedRoom } from '../model/node.ts';
import { roomFor } from '../model/reservation.ts';
import { type Shape, shapeOfRequests } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { claimName } from '../placement/storage.ts';
import { newTask } from './new-task.ts';

const labels = z.record(z.string(), z.string());
const names = z.array(z.string()).optional();
const selector = z
  .object({
    matchLabels: labels.optional(),
    matchExpressions: z.array(z.object({ key: z.string(), operator: z.string(), values: names })).optional(),
  })
  .optional();
const term = z.object({
  topologyKey: z.string(),
  labelSelector: selector,
  namespaceSelector: selector,
  namespaces: names,
  matchLabelKeys: names,
  mismatchLabelKeys: names,
});

export const traits = z.object({
  labels: labels.optional(),
  apart: z.array(term).optional(),
  spread: z.array(term.extend({ maxSkew: z.number(), whenUnsatisfiable: z.string() })).optional(),
  ports: z.array(z.object({ ip: z.string(), port: z.number(), protocol: z.string() })).optional(),
  claims: names,
});
type Traits = z.infer<typeof traits>;

const ifAny = <T>(items: readonly T[] | undefined) => (items?.length ? items : undefined);

export function traitsOf(task: Task): Traits | undefined {
  const { labels, peers, shape, volumes } = task;
  return traits.safeParse({
    labels: ifAny(Object.keys(labels)) && labels,
    apart: peers?.antiAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    spread: peers?.spread,
    ports: ifAny(shape.hostPorts),
    claims: ifAny(volumes?.flatMap((volume) => claimName(task, volume) ?? [])),
  }).data;
}

/** The entries that all these objects have, and the rest of each. */
function factor<T extends object>(all: readonly T[]): [Partial<T>, Partial<T>[]] {
  const keys = Object.keys(all[0] ?? {}) as (keyof T)[];
  const shared = new Set(
    keys.filter((key) => all.every((each) => isDeepStrictEqual(each[key], all[0]![key]))),
  );
  const part = (each: T | undefined, isShared: boolean) =>
    Object.fromEntries(
      Object.entries(each ?? {}).filter(([key]) => shared.has(key as keyof T) === isShared),
    ) as Partial<T>;
  return [part(all[0], true), all.map((each) => part(each, false))];
}

const unlessEmpty = <T extends object>(object: T): T | undefined =>
  Object.values(object).some((value) => value !== undefined) ? object : undefined;

/** Members are mostly alike, so what they all have is stored once. */
export function splitTraits(all: readonly (Traits | undefined)[]) {
  const [rules, ownRules] = factor(all.map((each) => ({ ...each, labels: undefined })));
  const [labels, ownLabels] = factor(all.map((each) => each?.labels ?? {}));
  return {
    alike: unlessEmpty({ ...rules, labels: unlessEmpty(labels) }),
    own: ownRules.map((each, index) => unlessEmpty({ ...each, labels: unlessEmpty(ownLabels[index]!) })),
  };
}

export const joinTraits = (alike: Traits | undefined, own: Traits | undefined): Traits => ({
  ...alike,
  ...own,
  labels: unlessEmpty({ ...alike?.labels, ...own?.labels }),
});

let lastStandIn = 0;

function standInFor(
  { namespace }: Job,
  { labels = {}, apart, spread, ports = [], claims = [] }: Traits,
): Task {
  const name = `stand-in-${++lastStandIn}`;
  const spec: Pod['spec'] = {
    containers: [],
    affinity: apart && { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } },
    topologySpreadConstraints: spread,
    volumes: claims.map((claim) => ({ name: claim, persistentVolumeClaim: { claimName: claim } })),
  };
  return newTask({ metadata: { namespace, name, uid: name }, spec } as Pod, {
    job: undefined,
    state: 'pending',
    node: undefined,
    nomination: undefined,
    shape: { ...shapeOfRequests(NOTHING), hostPorts: ports },
    role: '',
    labels,
    annotations: {},
  });
}

export function vacantRoom(
  job: Job,
  node: NodeInfo,
  shape: Shape,
  devices: Devices,
  member?: Traits,
): ReservedRoom {
  const standIn = member && unlessEmpty(member) ? standInFor(job, member) : undefined;
  const uses = devices?.map((use) => (use.kind === CARDS ? { ...use, pod: standIn } : use));
  return { ...roomFor(job, node, shape, undefined, uses), standIn };
}
