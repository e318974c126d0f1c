/** The tables of `rota get`. In the items, amounts are in cores, bytes or units, and times in seconds. */
import type { Job as BatchJob } from '../api/batch.ts';
import { SCHEDULED, SLOTS } from '../api/names.ts';
import { describeAmount } from '../api/quantity.ts';
import type { PodGroup } from '../api/scheduling.ts';
import { parseTime } from '../api/time.ts';
import { groupName } from '../controllers/job/names.ts';
import type { Session } from '../framework/session.ts';
import { keyOf } from '../kube/client.ts';
import { type Amounts, describeAmounts, dominantShare, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { compareText } from '../model/task.ts';
import { cardsOf, describeCard, sharedGpus } from './cards.ts';
import { jobName } from './client.ts';
import { notesOn, recorded, type Subject } from './explanation.ts';
import { age, brief } from './output.ts';

type Cell = string | number;

/** Columns whose name starts with + are for `-o wide`. */
export interface Listing {
  columns: string[];
  entries: { item: { name: string }; rows: Cell[][] }[];
}

const BAR = 20;
const PHASES = ['Pending', 'Inqueue', 'Running'] as const;

const inUnits = (resource: string, amount: number | undefined) =>
  amount && resource === 'cpu' ? amount / 1000 : amount;
const units = (amounts: Amounts) =>
  Object.fromEntries([...amounts].map(([name, amount]) => [name, inUnits(name, amount)]));
const percent = (part: number | undefined): string =>
  part === undefined ? '-' : `${Math.round(100 * part)}%`;

/** `#` is in use and `+` is held. Any amount shows, however small. */
function bar(used: number, held: number, whole: number): string {
  const cells = (amount: number) =>
    amount > 0 ? Math.min(BAR, Math.max(1, Math.round((BAR * amount) / whole))) : 0;
  const heldCells = Math.min(cells(held), Math.max(1, BAR - cells(used)));
  return `[${('#'.repeat(Math.min(cells(used), BAR - heldCells)) + '+'.repeat(heldCells)).padEnd(BAR, '.')}]`;
}

function countPhases(jobs: Job[] = []) {
  const [pending, inqueue, running] = PHASES.map(
    (phase) => jobs.filter((job) => (job.phase === 'Unknown' ? 'Running' : job.phase) === phase).length,
  );
  return { pending: pending!, inqueue: inqueue!, running: running! };
}

function groupJobs<Key>({ cluster }: Session, keysOf: (job: Job) => readonly Key[]): Map<Key, Job[]> {
  const groups = new Map<Key, Job[]>();
  for (const job of cluster.jobs.values())
    for (const key of job.queue ? keysOf(job) : []) if (!groups.get(key)?.push(job)) groups.set(key, [job]);
  return groups;
}

/** The most that a queue could have: its own cap, those above it, and the cluster. */
function reach(queue: QueueInfo, session: Session): Amounts {
  const caps = queue.path.map((each) => session.capability(each));
  const lowest = (resource: string, offered: number) =>
    Math.min(offered, ...caps.map((cap) => cap.get(resource) ?? Infinity));
  return new Map(
    [...session.cluster.capacity].map(([resource, offered]) => [resource, lowest(resource, offered)]),
  );
}

export function listQueues(session: Session): Listing {
  const jobs = groupJobs(session, (job) => job.queue!.path);
  const lineage = (queue: QueueInfo) =>
    queue.path
      .map(({ name }) => name)
      .reverse()
      .join(' ');
  const tree = session.cluster.queues.list.toSorted((a, b) => compareText(lineage(a), lineage(b)));
  const entries = tree.map((queue) => {
    const { name, state, weight, account, path } = queue;
    const cap = session.capability(queue);
    const whole = reach(queue, session);
    const deserved = session.tiers
      .all('queueShare')
      .map((hook) => hook(queue, session))
      .find(Boolean);
    const names = new Set([
      'cpu',
      ...cap.keys(),
      ...[...account.demand.keys()].filter((each) => each !== 'pods'),
    ]);
    const counts = countPhases(jobs.get(queue));
    const notes = [...(queue.problem ? [queue.problem] : []), ...notesOn(queue, session)];
    const head = ['  '.repeat(path.length - 1) + name, state, ...Object.values(counts)];
    const rows = [...names].sort().map((resource, index) => {
      const [used, held] = [account.allocated.of(resource), account.held.of(resource)];
      const amounts = [
        used,
        held,
        cap.get(resource),
        deserved?.get(resource),
        queue.guarantee.get(resource),
        account.demand.of(resource),
      ];
      const texts = amounts.map((amount) => (amount === undefined ? '-' : describeAmount(resource, amount)));
      const row = [resource, ...texts, bar(used, held, whole.get(resource) ?? 0)];
      return index === 0 ? [...head, ...row, weight, notes.join('; ')] : [...head.map(() => ''), ...row];
    });
    const amounts = {
      used: units(account.allocated),
      held: units(account.held),
      cap: units(cap),
      deserved: deserved && units(deserved),
      guarantee: units(queue.guarantee),
      demand: units(account.demand),
    };
    return { item: { name, parent: path[1]?.name, state, weight, ...counts, ...amounts, notes }, rows };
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
  const users = groupJobs(session, (job) =>
    job.phase === 'Completed' ? [] : [`${job.queue!.name} ${userOf(job)}`],
  );
  const entries = [...users]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, jobs]) => {
      const [name, queue] = [userOf(jobs[0]!), jobs[0]!.queue!];
      const sum = (column: 'allocated' | 'held' | 'demand') =>
        jobs.reduce((total, job) => total.add(job.usage![column]), new Total());
      const [used, held, demand] = [sum('allocated'), sum('held'), sum('demand')];
      const share = dominantShare(new Total().add(used).add(held), reach(queue, session));
      const counts = countPhases(jobs);
      const grant = grants.get(key);
      return {
        item: {
          name,
          queue: queue.name,
          ...counts,
          share,
          grant,
          used: units(used),
          held: units(held),
          demand: units(demand),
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
  const isGpu = (resource: string) => resource.endsWith('/gpu');
  const entries = cluster.nodes.list.map((node) => {
    const { name, allocatable } = node;
    const status = (node.ready ? 'Ready' : 'NotReady') + (node.cordoned ? ',SchedulingDisabled' : '');
    const used = new Map([...allocatable.keys()].map((resource) => [resource, node.meter(resource).used]));
    const ratio = (resource: string) =>
      [node.meter(resource).used, node.meter(resource).offered]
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
      [...offers.filter(isGpu).map(ratio), ...sharedGpus(cards)].join() || '-',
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
        used: units(used),
        allocatable: units(allocatable),
      },
      rows: [row],
    };
  });
  return { columns: 'NAME STATUS CPU MEMORY GPU PODS SLOTS-USED SLOTS-FREE +OTHER'.split(' '), entries };
}

/** From what the scheduler has recorded, so that it takes no rights beyond a namespace. */
export function listJobs(jobs: BatchJob[], groups: PodGroup[], now: number, withNamespace: boolean): Listing {
  const subjects = new Map<string, Subject>(groups.map((group) => [keyOf(group.metadata), { group }]));
  for (const job of jobs) {
    const key = keyOf({ ...job.metadata, name: groupName(job.metadata) });
    subjects.set(key, { ...subjects.get(key), job });
  }
  const entries = [...subjects.values()].map(({ job, group }) => {
    const { queue = '', phase, createdAt, why, requeues, nextAttempt } = recorded({ job, group });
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
      why?.reason ?? '',
      why?.message ?? '',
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
      ...why,
    };
    return { item, rows: [row.slice(withNamespace ? 0 : 1)] };
  });
  entries.sort(
    ({ item: a }, { item: b }) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name),
  );
  const columns = 'NAMESPACE NAME QUEUE PHASE RUNNING WAIT REQUEUES AGE REASON +MESSAGE'.split(' ');
  return { columns: columns.slice(withNamespace ? 0 : 1), entries };
}
