/** PodGroups → jobs. */
import { isDeepStrictEqual } from 'node:util';
import { Namespaces, PriorityClasses } from '../api/core.ts';
import { SCHEDULER_STATE_PREFIX, VGPU_PERCENTAGE } from '../api/names.ts';
import { parseAmounts } from '../api/requests.ts';
import type { PodGroup, PodGroupSpec } from '../api/scheduling.ts';
import { queueIn } from '../api/tenancy.ts';
import { parseTime } from '../api/time.ts';
import { type Amounts, NOTHING } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job, JobFacts } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { NEW_RECORD, readRecord } from '../model/record.ts';
import type { Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { matchesSelector } from '../placement/selectors.ts';
import type { Context } from './context.ts';
import { keysOf, reportIdleKeys } from './idle-keys.ts';
import { lean } from './lean.ts';
import { policiesProblem, readSubgroups, topologyNotices } from './observe-topology.ts';
import { restore } from './stored-members.ts';

/** What a node can offer. The other keys of `minResources` are there for ResourceQuotas. */
const NODE_RESOURCE =
  /^(cpu|memory|pods|ephemeral-storage|hugepages-.+|(?!requests\.|limits\.|count\/).+\/.+)$/;

/** With `follow`, another scheduler writes the status, and each change of phase there replaces the job's record. */
export function upsertGroup(context: Context, group: PodGroup, follow: boolean): void {
  const { cluster } = context;
  const { metadata } = lean(group);
  const job = cluster.job(metadata.namespace!, metadata.name);
  const before = job.uid === metadata.uid ? job.group : undefined;
  // The answer to our own write may be ahead of the watch.
  if (before && Number(before.metadata.resourceVersion) >= Number(metadata.resourceVersion)) return;
  const fresh = !before || (follow && before.status?.phase !== group.status?.phase);
  if (!fresh && isDeepStrictEqual(inputs(before), inputs(group))) {
    cluster.update(job, { group });
    return;
  }

  cluster.update(job, {
    group,
    ...queueOf(cluster, group),
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    ...readSpec(group.spec ?? {}),
    topology: group.spec?.networkTopology,
    subgroups: readSubgroups(job, group.spec ?? {}),
  });
  for (const notice of topologyNotices(group.spec ?? {})) context.report(job, 'NotActedOn', notice);
  if (fresh) {
    const report = (problem: string): void => context.report(job, 'InvalidAnnotation', problem);
    restore(cluster, job, report);
    cluster.update(job, { record: readRecord(group, report), wait: undefined });
  }
  readPriority(context, job);
  if (job.phase !== 'Completed') reportIdleKeys(context, 'PodGroup', job, keysOf(metadata));
}

export function removeGroup({ cluster }: Context, namespace: string, name: string, uid: string): void {
  const job = cluster.jobs.get(`${namespace}/${name}`);
  if (job?.uid !== uid) return;
  const kept = new Set([...job.tasks].filter((task) => task.state === 'succeeded').map((task) => task.name));
  for (const member of job.succeeded?.keys() ?? [])
    if (!kept.has(member)) job.setSucceeded(member, undefined);
  cluster.release(job);
  cluster.update(job, {
    group: undefined,
    queue: undefined,
    excludedBy: undefined,
    record: NEW_RECORD,
    retired: NOTHING,
    stuck: false,
    wait: undefined,
  });
}

function queueOf(cluster: Cluster, { metadata, spec }: PodGroup): Pick<JobFacts, 'queue' | 'excludedBy'> {
  const namespace = cluster.objects(Namespaces).get(metadata.namespace!);
  const queue = cluster.queues.named(queueIn(namespace, spec?.queue));
  // The API server gives each Namespace this label. A simulation may have no such object.
  const labels = () => ({
    'kubernetes.io/metadata.name': metadata.namespace!,
    ...namespace?.metadata.labels,
  });
  const excludes = ({ tenancy: { namespaces: matchExpressions } }: QueueInfo): boolean =>
    !!matchExpressions && !matchesSelector({ matchExpressions }, labels());
  return { queue, excludedBy: queue.path.find(excludes) };
}

/** After a change of a Queue or a Namespace. */
export function readQueue({ cluster }: Context, job: Job): void {
  const facts = job.group && queueOf(cluster, job.group);
  if (facts && (facts.queue !== job.queue || facts.excludedBy !== job.excludedBy)) cluster.update(job, facts);
}

/** The group's class, else the global default, else 0. As in Kubernetes, a class that is deleted lives on in its pods. */
export function readPriority(context: Context, job: Job): void {
  const { cluster } = context;
  const classes = cluster.objects(PriorityClasses);
  const name = job.group?.spec?.priorityClassName;
  const named = name ? classes.get(name) : undefined;
  const [member] = (name && !named ? [...job.tasks] : [])
    .filter((task) => task.priorityClassName === name)
    .sort((a, b) => (b.classPriority ?? 0) - (a.classPriority ?? 0));
  const priority =
    named?.value ??
    member?.classPriority ??
    [...classes.values()].find((each) => each.globalDefault)?.value ??
    0;
  if (name && !named && context.synced)
    context.report(
      job,
      'PriorityClassNotFound',
      `PriorityClass "${name}" does not exist: ${member ? 'the priority of its pods' : 'the default priority'} applies`,
    );
  const neverPreempts = member ? !member.mayPreempt : named?.preemptionPolicy === 'Never';
  if (priority !== job.priority || neverPreempts !== job.neverPreempts)
    cluster.update(job, { priority, neverPreempts });
}

/** Its job's priority comes from pods like this one. */
export const lendsPriority = (cluster: Cluster, { job, priorityClassName: name }: Task): boolean =>
  !!name && job?.group?.spec?.priorityClassName === name && !cluster.objects(PriorityClasses).has(name);

/** What decisions depend on: all but what the scheduler itself writes. */
function inputs({ spec, metadata: { labels, ownerReferences, annotations = {} } }: PodGroup): unknown {
  return [
    spec,
    ownerReferences,
    labels,
    Object.entries(annotations).filter(([key]) => !key.startsWith(SCHEDULER_STATE_PREFIX)),
  ];
}

function readSpec(spec: PodGroupSpec): Pick<JobFacts, 'minMember' | 'minRoles' | 'minResources' | 'invalid'> {
  const refuse = (reason: string, message: string): Wait => ({
    reason,
    message,
    hopeless: true,
    unplaceable: true,
  });
  let invalid: Wait | undefined;
  const problem = policiesProblem(spec);
  if (problem) invalid = refuse('InvalidPodGroup', problem);
  let minResources: Amounts = NOTHING;
  try {
    const amounts = [...parseAmounts(spec.minResources)].filter(
      ([name, n]) => n > 0 && NODE_RESOURCE.test(name) && name !== VGPU_PERCENTAGE,
    );
    if (amounts.length > 0) minResources = new Map(amounts);
  } catch (error) {
    invalid = refuse('InvalidPodGroup', `spec.minResources cannot be read: ${(error as Error).message}`);
  }
  const { minMember = 0, minTaskMember = {} } = spec;
  const roles = Object.entries(minTaskMember).filter(([, count]) => count > 0);
  // As in Volcano: where a Job's minAvailable is below the sum of its tasks', it alone counts.
  const rolesCount = roles.length > 0 && roles.reduce((sum, [, count]) => sum + count, 0) <= minMember;
  return { minMember, minRoles: rolesCount ? new Map(roles) : NOTHING, minResources, invalid };
}
