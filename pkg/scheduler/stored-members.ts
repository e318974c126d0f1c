/** What a PodGroup stores of members whose pods are gone: their successes, their quota, and their room. */
import { z } from 'zod';
import { formatTime, parseTime } from '../api/time.ts';
import { sameAmounts } from '../model/amounts.ts';
import { CARDS } from '../model/cards.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { ReservedRoom } from '../model/node.ts';
import { MAX_STORED_LENGTH, RETIRED, SUCCEEDED, VACANT } from '../model/record.ts';
import { chargeOfRoom } from '../model/reserved-rooms.ts';
import { shapeOfRequests } from '../model/shape.ts';
import { formatSucceeded, parseSucceeded } from '../model/succeeded.ts';
import { joinTraits, splitTraits, traits, traitsOf, vacantRoom } from './vacancy.ts';

/** The room of further lost members is not stored. */
const MAX_VACANT = 200;

const amounts = z
  .record(z.string(), z.number().positive())
  .transform((each) => new Map(Object.entries(each)));
/** All that other pods' choices read of reserved devices. */
const devices = z.array(
  z.union([
    z.object({ kind: z.literal(CARDS), id: z.string(), memory: z.number().min(0), cores: z.number().min(0) }),
    z.object({
      kind: z.literal('claim'),
      id: z.string(),
      claim: z.string(),
      taken: z.array(z.string()),
      remote: z.boolean().optional(),
    }),
  ]),
);
const vacancies = z.object({
  until: z.string(),
  rooms: z.array(z.tuple([z.string(), amounts])).max(MAX_VACANT),
  alike: traits.optional(),
  details: z
    .array(z.object({ charge: amounts.optional(), devices: devices.optional(), pod: traits.optional() }))
    .max(MAX_VACANT)
    .default([]),
});

/** What a room takes that its requests do not say. */
function detailsOf(room: ReservedRoom) {
  const charge = chargeOfRoom(room);
  return {
    charge: sameAmounts(charge, room.shape.requests) ? undefined : Object.fromEntries(charge),
    devices: devices.safeParse(room.devices).data,
  };
}

function formatVacant(until: number, vacant: readonly ReservedRoom[]): string {
  const rooms = vacant.map(({ node, shape }) => [node.name, Object.fromEntries(shape.requests)]);
  const details = vacant.map(detailsOf);
  const { alike, own } = splitTraits(vacant.map(({ standIn }) => standIn && traitsOf(standIn)));
  const ifAny = <T extends object>(list: T[]) =>
    list.some((each) => Object.values(each).some(Boolean)) ? list : undefined;
  const further = [
    { alike, details: ifAny(details.map((each, index) => ({ ...each, pod: own[index] }))) },
    { details: ifAny(details) },
  ].find((each) => JSON.stringify(each).length <= MAX_STORED_LENGTH);
  return JSON.stringify({ until: formatTime(until), rooms, ...further });
}

export function membersAnnotations({ succeeded, retired, reservation, phase }: Job): Record<string, string> {
  const annotations: Record<string, string> = {};
  if (succeeded?.size) annotations[SUCCEEDED] = formatSucceeded([...succeeded]);
  if (retired.size > 0 && phase !== 'Completed')
    annotations[RETIRED] = JSON.stringify(Object.fromEntries(retired));
  if (reservation?.vacant)
    annotations[VACANT] = formatVacant(reservation.until, reservation.vacant.slice(0, MAX_VACANT));
  return annotations;
}

export function restore(cluster: Cluster, job: Job, report: (problem: string) => void): void {
  const read = (key: string, take: (text: string) => void): void => {
    const text = job.annotations[key];
    try {
      if (text !== undefined) take(text);
    } catch {
      report(`${key}: cannot read "${text!.slice(0, 64)}"; it is reset`);
    }
  };
  // A pod that exists speaks for itself.
  read(SUCCEEDED, (text) => {
    const present = new Set([...job.tasks].filter((task) => task.state !== 'gone').map((task) => task.name));
    for (const [name, role] of parseSucceeded(text)) if (!present.has(name)) job.setSucceeded(name, role);
  });
  read(RETIRED, (text) => cluster.update(job, { retired: amounts.parse(JSON.parse(text)) }));
  read(VACANT, (text) => {
    const { until, rooms, alike, details } = vacancies.parse(JSON.parse(text));
    const vacant = rooms.map(([name, requests], index) => {
      const { charge, devices, pod } = details[index] ?? {};
      return vacantRoom(
        job,
        cluster.nodes.named(name),
        shapeOfRequests(requests, charge),
        devices,
        joinTraits(alike, pod),
      );
    });
    if (!job.reservation)
      cluster.update(job, { reservation: { cause: 'loss', until: parseTime(until) ?? 0, vacant } });
  });
}
