/** The rules that hold whatever the plugins say. */
import { GROUP_NAME } from '../api/names.ts';
import { NAMESPACES } from '../api/tenancy.ts';
import type { Job } from '../model/job.ts';
import { type Task, unmadeClaim } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { onModels } from './models.ts';
import type { Session } from './session.ts';

/** How long an admitted job may take to make its pods before others stop waiting for it. */
const POD_GRACE = 60_000;

/** When an admitted job will have let its chance to make its pods pass. */
export const podsDueAt = (job: Job): number =>
  job.idle && job.lacks('present') > 0 ? (job.record.admittedAt ?? Infinity) + POD_GRACE : Infinity;

/** Why the job can be neither admitted nor placed. */
export function barred(job: Job): Wait | undefined {
  const { queue, group, name } = job;
  const lasting = { hopeless: true };
  if (!group || !queue) {
    const message = name
      ? `PodGroup "${name}" does not exist`
      : `the pod has no PodGroup: run "rota controller", or name one in the annotation ${GROUP_NAME}`;
    return { reason: 'PodGroupNotFound', message, transient: true };
  }
  if (job.invalid) return job.invalid;
  if (!queue.object)
    return {
      reason: 'QueueNotFound',
      message: `queue "${queue.name}" does not exist`,
      transient: true,
      ...lasting,
    };
  // A limit that cannot be read stops the queues that inherit it too.
  const invalid = queue.problem || queue.tooDeep ? queue : queue.path.find(({ tenancy }) => tenancy.problem);
  if (invalid)
    return {
      reason: 'InvalidQueue',
      message: `queue "${invalid.name}" is invalid: ${invalid.problem ?? invalid.tooDeep ?? invalid.tenancy.problem}`,
      ...lasting,
    };
  if (job.excludedBy) {
    const { name, annotations } = job.excludedBy;
    const selector = annotations[NAMESPACES]?.trim().slice(0, 200);
    const message = `queue "${name}" takes no jobs of namespace "${job.namespace}": it is for those with ${selector}`;
    return { reason: 'NamespaceNotAllowed', message, ...lasting };
  }
  const closed = queue.path.find((each) => each.state !== 'Open');
  return (
    closed && { reason: 'QueueClosed', message: `queue "${closed.name}" is ${closed.state}`, ...lasting }
  );
}

/** Why the gang cannot be tried yet: too few of its pods exist. */
export function incomplete(job: Job): Wait | undefined {
  const lacking = job.lacks('present');
  if (lacking === 0) return undefined;
  const facts = { retryAt: job.awaitsPods ? undefined : podsDueAt(job), transient: true };
  const early = job.count.gated > 0 ? [...job.tasks].find(unmadeClaim) : undefined;
  if (early) {
    const { name, template } = unmadeClaim(early)!;
    const message = `a resource claim is not ready: pod ${early.name}: claim "${name}" has not been made from template "${template}" yet`;
    return { reason: 'ClaimNotReady', message, ...facts };
  }
  const roles = [...job.minRoles.keys()].filter((role) => job.roleLacks(role, 'present') > 0).slice(0, 3);
  const { subgroups } = job;
  const details = [
    `${lacking} more needed for a minimum of ${job.minMember}`,
    ...roles.map((role) => `${job.roleLacks(role, 'present')} of task "${role}"`),
    ...(subgroups?.policies ?? [])
      .filter((policy) => subgroups!.missing(policy, 'present') > 0)
      .slice(0, 3)
      .map(
        (policy) =>
          `${subgroups!.missing(policy, 'present')} more subgroups "${policy.name}" of ${policy.size} pods`,
      ),
    ...(subgroups?.stranded() ? [`${subgroups.stranded()} in subgroups that have too few`] : []),
    ...(job.count.gated > 0 ? [`${job.count.gated} held by scheduling gates`] : []),
    ...(job.count.failed > 0 ? [`${job.count.failed} failed`] : []),
  ];
  return { reason: 'NotEnoughTasks', message: `the gang has too few pods: ${details.join(', ')}`, ...facts };
}

/** Why this pod cannot be placed on any node, of whichever GPU model. */
export function unplaceable(session: Session, task: Task): Wait | undefined {
  const { refusal, shape } = task;
  if (refusal && refusal.until > session.now) {
    const message = `the API server refused a bind: pod ${task.name}: ${refusal.message}`;
    return { reason: 'BindRefused', message, retryAt: refusal.until, unplaceable: true };
  }
  if (!shape.problem) return onModels(session, undefined, () => session.refusesTask(task));
  const message = `a pod's requests cannot be read: pod ${task.name}: ${shape.problem}`;
  return { reason: 'InvalidPod', message, unplaceable: true, hopeless: true };
}
