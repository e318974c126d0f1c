/** The tables of `rota get`. In the items, amounts are in cores, bytes or units, and times in seconds. */
import type { Job as BatchJob } from '../api/batch.ts';
import { describeHistory } from '../api/history.ts';
import { SCHEDULED, SLOTS } from '../api/names.ts';
import { fromUnits, type Overview, type QueueUsage, toUnits } from '../api/overview.ts';
import { describeAmount } from '../api/quantity.ts';
import { isGpuClass } from '../api/resource.ts';
import type { PodGroup } from '../api/scheduling.ts';
import { parseTime } from '../api/time.ts';
import { groupName } from '../controllers/job/names.ts';
import type { Session } from '../framework/session.ts';
import { keyOf } from '../kube/client.ts';
import { type Amounts, describeAmounts, dominantShare, Total } from '../model/amounts.ts';
import { isGpu } from '../model/gpus.ts';
import type { Job } from '../model/job.ts';
import { compareText } from '../model/task.ts';
import { classesOf } from '../placement/claims/census.ts';
import { reachOf } from '../quota/scope.ts';
import { countPhases, groupJobs, queueUsages } from '../scheduler/overview.ts';
import { cardsOf, describeCard, sharedGpus } from './cards.ts';
import { jobName } from './client.ts';
import { notesOn, recorded, type Subject } from './explanation.ts';
import { age, brief } from './output.ts';
import { describePlace, describeStart, outlooks } from './standing.ts';

type Cell = string | number;

/** Columns whose name starts with + are for `-o wide`. */
export interface Listing {
  columns: string[];
  entries: { item: { name: string }; rows: Cell[][] }[];
}

const BAR = 20;

const percent = (part: number | undefined): string =>
  part === undefined ? '-' : `${Math.round(100 * part)}%`;

/** `#` is in use and `+` is held. Any amount shows, however small. */
function bar(used: number, held: number, whole: number): string {
  const cells = (amount: number) =>
    amount > 0 ? Math.min(BAR, Math.max(1, Math.round((BAR * amount) / whole))) : 0;
  const heldCells = Math.min(cells(held), Math.max(1, BAR - cells(used)));
  return `[${('#'.repeat(Math.min(cells(used), BAR - heldCells)) + '+'.repeat(heldCells)).padEnd(BAR, '.')}]`;
}

export const listQueues = (session: Session): Listing =>
  listUsages(queueUsages(session, (queue) => notesOn(queue, session)));

export function listUsages(queues: QueueUsage[]): Listing {
  const depths = new Map<string | undefined, number>();
  const entries = queues.map(({ reach, ...item }) => {
    const { name, parent, state, weight, pending, inqueue, running, notes } = item;
    depths.set(name, (depths.get(parent) ?? -1) + 1);
    const [used, held, cap] = [fromUnits(item.used), fromUnits(item.held), fromUnits(item.cap)];
    const [deserved, guarantee] = [fromUnits(item.deserved), fromUnits(item.guarantee)];
    const [demand, whole] = [fromUnits(item.demand), fromUnits(reach)];
    const names = new Set([
      'cpu',
      ...cap.keys(),
      ...[...demand, ...deserved, ...guarantee].flatMap(([each, amount]) =>
        amount > 0 && each !== 'pods' ? each : [],
      ),
    ]);
    const head = ['  '.repeat(depths.get(name)!) + name, state, pending, inqueue, running];
    const rows = [...names].sort().map((resource, index) => {
      const of = (amounts: Amounts) => amounts.get(resource) ?? 0;
      const amounts = [
        of(used),
        of(held),
        ...[cap, deserved, guarantee].map((each) => each.get(resource)),
        of(demand),
      ];
      const texts = amounts.map((amount) => (amount === undefined ? '-' : describeAmount(resource, amount)));
      const row = [resource, ...texts, bar(of(used), of(held), of(whole))];
      return index === 0 ? [...head, ...row, weight, notes.join('; ')] : [...head.map(() => ''), ...row];
    });
    return { item, rows };
  });
  const columns =
    'NAME STATE PENDING INQUEUE RUNNING RESOURCE USED HELD CAP +DESERVED +GUARANTEE +DEMAND'.split(' ');
  return { columns: [...columns, '# USED  + HELD', '+WEIGHT', '+NOTES'], entries };
}

/** A user is whatever the config splits a queue by, else a namespace. */
export function listUsers(session: Session): Listing {
  const [lane] = session.tiers.all('jobLane');
  const userOf = (job: Job): string => lane?.(job, session) ?? job.namespace;
  const grants = new Map<string, number>();
  for (const { name, labels, value } of session.tiers.all('metrics').flatMap((hook) => hook(session)))
    if (name === 'rota_fairshare_grant') grants.set(`${labels?.queue} ${labels?.user}`, value);
  const users = groupJobs(session.cluster.jobs.values(), (job) =>
    job.phase === 'Completed' ? [] : [`${job.queue!.name} ${userOf(job)}`],
  );
  const entries = [...users]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, jobs]) => {
      const [name, queue] = [userOf(jobs[0]!), jobs[0]!.queue!];
      const sum = (column: 'allocated' | 'held' | 'demand') =>
        jobs.reduce((total, job) => total.add(job.usage![column]), new Total());
      const [used, held, demand] = [sum('allocated'), sum('held'), sum('demand')];
      const share = dominantShare(new Total().add(used).add(held), reachOf(session, queue));
      const counts = countPhases(jobs);
      const grant = grants.get(key);
      return {
        item: {
          name,
          queue: queue.name,
          ...counts,
          share,
          grant,
          used: toUnits(used),
          held: toUnits(held),
          demand: toUnits(demand),
        },
        rows: [
          [
            name,
            queue.name,
            ...Object.values(counts),
            percent(share),
            percent(grant),
            ...[used, held, demand].map(describeAmounts),
          ],
        ],
      };
    });
  return { columns: 'USER QUEUE PENDING INQUEUE RUNNING SHARE GRANT USED HELD +DEMAND'.split(' '), entries };
}

export function listNodes({ cluster }: Session): Listing {
  const entries = cluster.nodes.list.map((node) => {
    const { name } = node;
    const classes = classesOf([node], cluster);
    const allocatable = new Map([...node.allocatable, ...classes.offered]);
    const status = (node.ready ? 'Ready' : 'NotReady') + (node.cordoned ? ',SchedulingDisabled' : '');
    const used = new Map(
      [...allocatable.keys()].map((resource) => [
        resource,
        classes.taken.get(resource) ?? node.meter(resource).used,
      ]),
    );
    const ratio = (resource: string) =>
      [used.get(resource) ?? node.meter(resource).used, node.meter(resource).offered]
        .map((amount) => describeAmount(resource, amount))
        .join('/');
    const offers = [...allocatable].filter(([, amount]) => amount > 0).map(([resource]) => resource);
    const others = offers.filter(
      (resource) =>
        !['cpu', 'memory', 'pods', SLOTS].includes(resource) &&
        !isGpu(resource) &&
        !(node.cards.length > 0 && resource.startsWith('volcano.sh/vgpu-')),
    );
    const meter = node.meter(SLOTS);
    const slots =
      meter.offered + meter.used > 0
        ? { total: meter.offered, used: meter.used, free: Math.max(0, meter.free) }
        : undefined;
    const cards = cardsOf(node);
    const row = [
      name,
      status,
      ratio('cpu'),
      ratio('memory'),
      [...offers.filter((each) => isGpu(each) || isGpuClass(each)).map(ratio), ...sharedGpus(cards)].join() ||
        '-',
      ratio('pods'),
      slots?.used ?? '-',
      slots?.free ?? '-',
      [...others.map((resource) => `${resource} ${ratio(resource)}`), ...cards.map(describeCard)].join(', '),
    ];
    return {
      item: {
        name,
        status,
        slots,
        ...(cards.length > 0 && { cards }),
        used: toUnits(used),
        allocatable: toUnits(allocatable),
      },
      rows: [row],
    };
  });
  return { columns: 'NAME STATUS CPU MEMORY GPU PODS SLOTS-USED SLOTS-FREE +OTHER'.split(' '), entries };
}

/** From what the scheduler has recorded, so that it takes no rights beyond a namespace. */
export function listJobs(
  jobs: BatchJob[],
  groups: PodGroup[],
  now: number,
  withNamespace: boolean,
  overview?: Overview,
) {
  const outlookOf = outlooks(overview, now);
  const subjects = new Map<string, Subject>(groups.map((group) => [keyOf(group.metadata), { group }]));
  for (const job of jobs) {
    const key = keyOf({ ...job.metadata, name: groupName(job.metadata) });
    subjects.set(key, { ...subjects.get(key), job });
  }
  const entries = [...subjects.values()].map(({ job, group }) => {
    const { queue = '', phase, createdAt, why, requeues, nextAttempt, history } = recorded({ job, group });
    const outlook = outlookOf({ job, group });
    const { place, lineLength, expectedStart, infeasible } = outlook;
    const { namespace = '' } = (job ?? group)!.metadata;
    const name = job?.metadata.name ?? jobName(group!);
    const scheduled = group?.status?.conditions?.find(
      ({ type, status }) => type === SCHEDULED && status === 'True',
    );
    const until = phase === 'Pending' || phase === 'Inqueue' ? now : parseTime(scheduled?.lastTransitionTime);
    const wait =
      until === undefined ? null : Math.max(0, Math.floor((until - (parseTime(createdAt) ?? until)) / 1000));
    const [running, minMember] = [
      group?.status?.running ?? 0,
      group?.spec?.minMember ?? job?.status?.minAvailable ?? 0,
    ];
    const row = [
      namespace,
      name,
      queue,
      phase,
      `${running}/${minMember}`,
      wait === null ? '-' : brief(wait),
      requeues,
      age(createdAt, now),
      describePlace(outlook) ?? '-',
      describeStart(outlook, now) ?? '-',
      why?.reason ?? '',
      why?.message ?? '',
      describeHistory(history ?? {}, (at) => `${age(at, now)} ago`).join('; '),
    ];
    const item = {
      namespace,
      name,
      podGroup: group?.metadata.name,
      queue,
      phase,
      running,
      minMember,
      createdAt,
      wait,
      requeues,
      nextAttempt,
      place,
      lineLength,
      expectedStart,
      infeasible,
      history,
      ...why,
    };
    return { item, rows: [row.slice(withNamespace ? 0 : 1)] };
  });
  entries.sort(
    ({ item: a }, { item: b }) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name),
  );
  const columns =
    'NAMESPACE NAME QUEUE PHASE RUNNING WAIT REQUEUES AGE PLACE STARTS REASON +MESSAGE +HISTORY'.split(' ');
  return { columns: columns.slice(withNamespace ? 0 : 1), entries };
}
