/** `rota get jobs` and `rota get pods`: their filters, and watching. Both take the rights of one namespace. */
import { InvalidArgumentError } from 'commander';
import { type Job, Jobs } from '../api/batch.ts';
import { type Pod, Pods } from '../api/core.ts';
import { GROUP_NAME } from '../api/names.ts';
import type { Overview } from '../api/overview.ts';
import { troubleOf } from '../api/pod-trouble.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import { recordedQueue } from '../api/tenancy.ts';
import { JOB_NAME, QUEUE_NAME } from '../controllers/job/names.ts';
import { isDeleting, sum } from '../controllers/objects.ts';
import type { KubeClient, Selection } from '../kube/client.ts';
import { Store } from '../kube/store.ts';
import { jobName } from './client.ts';
import { recorded } from './explanation.ts';
import { type Listing, listJobs } from './listings.ts';
import { age, warnings } from './output.ts';
import { watchOverview } from './standing.ts';
import { findWorkload, inRankOrder, podsOf } from './workload.ts';

export interface Filters {
  queue?: string;
  selector?: string;
  phase?: string[];
  job?: string;
}

const PHASES = [
  ...['Pending', 'Inqueue', 'Starting', 'Running', 'Unknown', 'Restarting', 'Aborting', 'Suspended'],
  ...['Completing', 'Completed', 'Succeeded', 'Failed', 'Terminating', 'Terminated'],
];
/** Changes that come together, as to a Job and its group, make one row. */
const SETTLE_TIME = 100;

export function phasesArgument(text: string, before: string[] = []): string[] {
  const phases = text.split(',').map((word) => {
    const wanted = word.trim().toLowerCase().replace('aborted', 'suspended');
    const phase = PHASES.find((each) => each.toLowerCase() === wanted);
    if (!phase) throw new InvalidArgumentError(`The phases are ${PHASES.join(', ')}.`);
    return phase;
  });
  return [...before, ...phases];
}

/** A pod that is done has Succeeded and a job is Completed, and either word finds both. */
const plain = (phase: unknown) => (phase === 'Succeeded' ? 'Completed' : phase);

export function narrow({ columns, entries }: Listing, { queue, phase }: Filters): Listing {
  const passes = ({ item }: { item: { name: string; queue?: string; phase?: string } }) =>
    (!queue || item.queue === queue) && (!phase || phase.map(plain).includes(plain(item.phase)));
  return { columns, entries: entries.filter(passes) };
}

export async function getJobs(
  client: KubeClient,
  namespace: string | undefined,
  filters: Filters,
  overview?: Overview,
) {
  // A group has the labels of its owner.
  const selection = { namespace, labelSelector: filters.selector };
  const [jobs, groups] = await Promise.all([client.list(Jobs, selection), client.list(PodGroups, selection)]);
  return listJobs(jobs, groups, Date.now(), !namespace, overview);
}

/** Calls `show` with the whole list at first and after each change, until the client closes. `overviewIn` is a namespace. */
export async function watchJobs(
  client: KubeClient,
  selection: Selection,
  show: (listing: Listing) => void,
  overviewIn?: string,
): Promise<void> {
  const options = { ...selection, log: warnings };
  const jobs = new Store<Job>(client, Jobs, options);
  const groups = new Store<PodGroup>(client, PodGroups, options);
  const published = overviewIn === undefined ? undefined : watchOverview(client, overviewIn, warnings);
  await Promise.all([jobs.synced, groups.synced, published?.store.synced]);
  let due = false;
  const update = (): void => {
    due = false;
    show(
      listJobs(
        [...jobs.values()],
        [...groups.values()],
        Date.now(),
        !selection.namespace,
        published?.current(),
      ),
    );
  };
  const changed = (): void => {
    if (!due) setTimeout(update, SETTLE_TIME);
    due = true;
  };
  jobs.onChange(changed);
  groups.onChange(changed);
  published?.store.onChange(changed);
  update();
}

/** Returns a function that picks out the entries that have changed since its last call, other than by growing older. */
export function differ(filters: Filters): (listing: Listing) => Listing {
  let shown = new Map<string, { text: string; entry: Listing['entries'][number] }>();
  return (listing) => {
    const before = shown;
    const wanted = new Set(narrow(listing, filters).entries);
    const entries: Listing['entries'] = [];
    const gone = new Map(before);
    shown = new Map();
    for (const entry of listing.entries) {
      const item: { name: string; namespace?: string } = entry.item;
      const key = `${item.namespace}/${item.name}`;
      const text = JSON.stringify({ ...item, wait: undefined, lineLength: undefined });
      gone.delete(key);
      if (wanted.has(entry)) shown.set(key, { text, entry });
      // A job that leaves the filter is shown once more, with what it has become.
      if ((wanted.has(entry) || before.has(key)) && before.get(key)?.text !== text) entries.push(entry);
    }
    const column = listing.columns.indexOf('PHASE');
    for (const { entry } of gone.values()) {
      const item = { ...entry.item, phase: 'Deleted' };
      entries.push({ item, rows: entry.rows.map((row) => row.with(column, 'Deleted')) });
    }
    return { columns: listing.columns, entries };
  };
}

export function listPods(pods: Pod[], groups: PodGroup[], now: number, withNamespace: boolean) {
  const byKey = new Map(groups.map((group) => [`${group.metadata.namespace}/${group.metadata.name}`, group]));
  const entries = pods.map((pod) => {
    const { namespace = '', name, annotations, labels, creationTimestamp: createdAt } = pod.metadata;
    const group = byKey.get(`${namespace}/${annotations?.[GROUP_NAME]}`);
    // A Job that has ended has no group, and its pods remember.
    const job = labels?.[JOB_NAME] ?? (group && jobName(group));
    const queue = group ? recordedQueue(group) : labels?.[QUEUE_NAME];
    const phase = isDeleting(pod) ? 'Terminating' : (pod.status?.phase ?? 'Pending');
    const why = troubleOf(pod) ?? recorded({ pod, group }).why;
    const node = pod.spec.nodeName;
    const restarts = sum(pod.status?.containerStatuses ?? [], (each) => each.restartCount);
    const row = [namespace, name, job ?? '-', phase, node ?? '-', restarts, age(createdAt, now)];
    return {
      item: { namespace, name, job, queue, phase, node, restarts, createdAt, ...why },
      rows: [[...row, why?.reason ?? '', queue ?? '-', why?.message ?? ''].slice(withNamespace ? 0 : 1)],
    };
  });
  const columns = 'NAMESPACE NAME JOB PHASE NODE RESTARTS AGE REASON +QUEUE +MESSAGE'.split(' ');
  return { columns: columns.slice(withNamespace ? 0 : 1), entries };
}

export async function getPods(client: KubeClient, namespace: string | undefined, filters: Filters) {
  const { job, selector: labelSelector } = filters;
  if (job === undefined) {
    const [pods, groups] = await Promise.all([
      client.list(Pods, { namespace, labelSelector }),
      client.list(PodGroups, { namespace }),
    ]);
    return listPods(inRankOrder(pods), groups, Date.now(), !namespace);
  }
  if (!namespace) throw new Error('--job names a job in one namespace, so it does not go with -A');
  const workload = await findWorkload(client, namespace, job);
  const both = [workload.selection.labelSelector, labelSelector].filter(Boolean).join();
  const pods = await podsOf(client, {
    ...workload,
    selection: { ...workload.selection, labelSelector: both },
  });
  return listPods(pods, workload.groups, Date.now(), false);
}
