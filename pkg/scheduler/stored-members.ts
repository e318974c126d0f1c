/** What a PodGroup stores of members whose pods are gone: their successes, their quota, and their room. */
import { z } from 'zod';
import { formatTime, parseTime } from '../api/time.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { RETIRED, SUCCEEDED, VACANT } from '../model/record.ts';
import { roomFor } from '../model/reservation.ts';
import { shapeOfRequests } from '../model/shape.ts';
import { formatSucceeded, parseSucceeded } from '../model/succeeded.ts';

/** The room of further lost members is not stored. */
const MAX_VACANT = 200;

const amounts = z
  .record(z.string(), z.number().positive())
  .transform((each) => new Map(Object.entries(each)));
const vacancies = z.object({
  until: z.string(),
  rooms: z.array(z.tuple([z.string(), amounts])).max(MAX_VACANT),
});

export function membersAnnotations({ succeeded, retired, reservation, phase }: Job): Record<string, string> {
  const annotations: Record<string, string> = {};
  if (succeeded?.size) annotations[SUCCEEDED] = formatSucceeded([...succeeded]);
  if (retired.size > 0 && phase !== 'Completed')
    annotations[RETIRED] = JSON.stringify(Object.fromEntries(retired));
  const rooms = reservation?.vacant
    ?.slice(0, MAX_VACANT)
    .map(({ node, shape }) => [node.name, Object.fromEntries(shape.requests)]);
  if (rooms) annotations[VACANT] = JSON.stringify({ until: formatTime(reservation!.until), rooms });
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
    const { until, rooms } = vacancies.parse(JSON.parse(text));
    const vacant = rooms.map(([name, requests]) =>
      roomFor(job, cluster.nodes.named(name), shapeOfRequests(requests)),
    );
    if (!job.reservation)
      cluster.update(job, { reservation: { cause: 'loss', until: parseTime(until) ?? 0, vacant } });
  });
}
