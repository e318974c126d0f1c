import { type KubeObject, type Pod, Pods } from '../../api/core.ts';
import { GROUP_NAME } from '../../api/names.ts';
import { hasEnded } from '../../api/pod-end.ts';
import { PodGroups } from '../../api/scheduling.ts';
import { keyOf } from '../../kube/client.ts';
import { type Context, tolerate } from '../context.ts';
import { applyGroup } from '../groups.ts';
import { controllerOf, isDeleting, isKind, refOf, warning } from '../objects.ts';
import { decide, GROUP_PREFIX, ownerOf, WORKLOADS } from './decide.ts';

/** A run takes time in proportion to a group's size, so its changes are left to pile up in between. */
const REST_PER_POD = 0.01;

const groupOf = (pod: Pod) => pod.metadata.annotations?.[GROUP_NAME];
const keyFor = ({ metadata }: KubeObject, uid: string) =>
  keyOf({ namespace: metadata.namespace, name: GROUP_PREFIX + uid });

export function runPodGroupController(context: Context, schedulerNames: string[]): void {
  const { client, pods, groups } = context;
  const workloads = WORKLOADS.map((kind) => ({ kind, cache: context.watch(kind) }));

  function podKeyOf(pod: Pod): string | undefined {
    if (!schedulerNames.includes(pod.spec.schedulerName ?? '')) return undefined;
    const { uid } = ownerOf(pod);
    return !groupOf(pod) || groupOf(pod) === GROUP_PREFIX + uid ? keyFor(pod, uid) : undefined;
  }
  const podsOf = pods.index(podKeyOf);

  const work = context.workQueue('podgroup', 32, async (key) => {
    const { namespace, name } = refOf(key);
    const members = podsOf(key);
    const group = groups.get({ namespace, name });
    const owner = members[0] ? ownerOf(members[0]) : group && controllerOf(group);
    if (!owner) return {};
    const source = workloads.find(({ kind }) => isKind(owner, kind));
    const ref = { namespace, name: owner.name };
    let workload = source?.cache.get(ref);
    // A pod can be seen before its owner, and must not be taken for a gang of one.
    if (source && workload?.metadata.uid !== owner.uid) workload = await client.get(source.kind, ref);
    const ownerIsGone = source && (workload?.metadata.uid !== owner.uid || isDeleting(workload));
    if (ownerIsGone || (group && isDeleting(group))) return {};

    const plan = decide(members, workload, group);
    const subject = workload ?? members[0];
    const kind = source?.kind ?? Pods;
    if (plan.note) context.report(kind, subject!, plan.note);
    if (plan.drop && group) await context.remove(PodGroups, group);
    if (!plan.group) return {};
    await applyGroup(context, group, plan.group).catch((error: Error) => {
      context.report(kind, subject!, warning('PodGroupError', error.message));
      throw error;
    });
    const join = ({ metadata }: Pod) => {
      const patch = { metadata: { uid: metadata.uid, annotations: { [GROUP_NAME]: name } } };
      return client.patch(Pods, metadata, patch).catch(tolerate(404, 409));
    };
    const outside = members.filter((pod) => !groupOf(pod) && !isDeleting(pod) && !hasEnded(pod));
    await pods.writeEach(outside, join);
    return { rest: members.length * REST_PER_POD };
  });
  work.follow(pods, podKeyOf);
  work.follow(groups, (group) => {
    const key = keyOf(group.metadata);
    return key === keyFor(group, controllerOf(group)?.uid ?? '') ? key : undefined;
  });
  for (const { cache } of workloads)
    work.follow(cache, (workload) => keyFor(workload, workload.metadata.uid));
}
