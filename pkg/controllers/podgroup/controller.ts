import { type Kind, type KubeObject, type Pod, Pods } from '../../api/core.ts';
import { GROUP_NAME } from '../../api/names.ts';
import { hasEnded } from '../../api/pod-end.ts';
import { type PodGroup, PodGroups } from '../../api/scheduling.ts';
import { keyOf, type Ref } from '../../kube/client.ts';
import { type Context, tolerate } from '../context.ts';
import { applyGroup } from '../groups.ts';
import { controllerOf, isDeleting, isKind, type Owner, refOf, warning } from '../objects.ts';
import { decide, GROUP_PREFIX, MIN_MEMBER, ownerOf, WORKLOADS, type Workload } from './decide.ts';
import { isLeader, JobSets, LeaderWorkerSets, setOf } from './sets.ts';

/** A run takes time in proportion to a group's size, so its changes are left to pile up in between. */
const REST_PER_POD = 0.01;

const groupOf = (pod: Pod) => pod.metadata.annotations?.[GROUP_NAME];
const isOutside = (pod: Pod) => !groupOf(pod) && !isDeleting(pod) && !hasEnded(pod);
const keyFor = ({ metadata }: KubeObject, uid: string) =>
  keyOf({ namespace: metadata.namespace, name: GROUP_PREFIX + uid });

const ownerRef = ({ apiVersion, kind }: Kind, { metadata: { name, uid } }: KubeObject): Owner => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: true,
});

export function runPodGroupController(context: Context, schedulerNames: string[]): void {
  const { client, pods, groups } = context;
  const kinds: Kind<Workload>[] = [...WORKLOADS, JobSets, LeaderWorkerSets];
  const caches = new Map(kinds.map((kind) => [kind, context.watch(kind)]));
  const kindOf = (owner: Owner) => kinds.find((kind) => isKind(owner, kind));

  function podKeyOf(pod: Pod): string | undefined {
    if (!schedulerNames.includes(pod.spec.schedulerName ?? '')) return undefined;
    const own = GROUP_PREFIX + ownerOf(pod).uid;
    const name = groupOf(pod) || own;
    const ours = name === own || (setOf(pod) && name.startsWith(GROUP_PREFIX));
    return ours ? keyOf({ namespace: pod.metadata.namespace, name }) : undefined;
  }
  const podsOf = pods.index(podKeyOf);
  const podsOfSet = pods.index((pod) => {
    const set = setOf(pod);
    return set && keyOf(set);
  });

  /** A pod can be seen before its owner, and must not be taken for a gang of one. */
  async function read(kind: Kind<Workload>, ref: Ref, uid?: string): Promise<Workload | undefined> {
    const isIt = (object: Workload | undefined) =>
      object && (uid ?? object.metadata.uid) === object.metadata.uid;
    const cached = caches.get(kind)!.get(ref);
    const found = isIt(cached)
      ? cached
      : await client.get(kind, ref).catch(tolerate(...(kind.optional ? [403] : [])));
    return isIt(found) ? found : undefined;
  }

  /** The gang that a pod has by its set: the whole JobSet, or a leader pod and its workers. */
  async function gangInSet(pod: Pod) {
    const set = setOf(pod);
    const workload = set && (await read(set.kind, set));
    if (!workload) return undefined;
    const { kind, namespace } = set;
    if (kind === LeaderWorkerSets && isLeader(pod)) return { kind, workload, owner: ownerRef(Pods, pod) };
    const { name, uid } = ownerOf(pod);
    const parentKind = kindOf(ownerOf(pod));
    const parent = parentKind && (await read(parentKind, { namespace, name }, uid));
    const above = parent && controllerOf(parent);
    if (!above || !(kind === JobSets ? above.uid === workload.metadata.uid : isKind(above, Pods)))
      return undefined;
    return { kind, workload, owner: { ...above, blockOwnerDeletion: undefined } };
  }

  /** Who owns the group, and whose annotations apply. Undefined if the group is not ours to keep. */
  async function sourceOf({ namespace, name }: Ref, pod: Pod | undefined, group: PodGroup | undefined) {
    const owner = pod ? ownerOf(pod) : group && controllerOf(group);
    if (!owner || GROUP_PREFIX + owner.uid !== name) {
      const gang = pod && (await gangInSet(pod));
      return gang && GROUP_PREFIX + gang.owner.uid === name ? gang : undefined;
    }
    const kind = kindOf(owner);
    const workload = kind && (await read(kind, { namespace, name: owner.name }, owner.uid));
    return kind && !workload ? undefined : { kind, workload, owner };
  }

  function join({ metadata }: Pod, name: string) {
    const patch = { metadata: { uid: metadata.uid, annotations: { [GROUP_NAME]: name } } };
    return client.patch(Pods, metadata, patch).catch(tolerate(404, 409));
  }

  /** Pods of a set that asks for a gang leave for its group, which is made once they are there. Resolves to the rest. */
  async function handOver(members: Pod[]): Promise<Pod[]> {
    const leaving = new Map<Pod, string>();
    for (const pod of members.filter((each) => isOutside(each) && setOf(each))) {
      const gang = await gangInSet(pod);
      if (gang?.workload.metadata.annotations?.[MIN_MEMBER] !== undefined)
        leaving.set(pod, GROUP_PREFIX + gang.owner.uid);
    }
    await pods.writeEach([...leaving], ([pod, name]) => join(pod, name));
    return members.filter((pod) => !leaving.has(pod));
  }

  const work = context.workQueue('podgroup', 32, async (key) => {
    const ref = refOf(key);
    const members = await handOver(podsOf(key));
    const group = groups.get(ref);
    const source = await sourceOf(ref, members[0], group);
    if (!source || [source.workload, group].some((each) => each && isDeleting(each))) return {};

    const { workload, owner } = source;
    const plan = decide(members, workload, group, owner);
    const subject = workload ?? members[0];
    const kind = source.kind ?? Pods;
    if (plan.note) context.report(kind, subject!, plan.note);
    if (plan.drop && group) await context.remove(PodGroups, group);
    if (!plan.group) return {};
    await applyGroup(context, group, plan.group).catch((error: Error) => {
      context.report(kind, subject!, warning('PodGroupError', error.message));
      throw error;
    });
    await pods.writeEach(members.filter(isOutside), (pod) => join(pod, ref.name));
    return { rest: members.length * REST_PER_POD };
  });
  work.follow(pods, podKeyOf);
  work.follow(groups, (group) => {
    const key = keyOf(group.metadata);
    return key === keyFor(group, controllerOf(group)?.uid ?? '') ? key : undefined;
  });
  for (const [kind, cache] of caches) {
    work.follow(cache, (workload) => keyFor(workload, workload.metadata.uid));
    if (kind !== LeaderWorkerSets) continue;
    cache.onChange((_, set) => {
      for (const key of set ? podsOfSet(keyOf(set.metadata)).map(podKeyOf) : []) if (key) work.add(key);
    });
  }
}
