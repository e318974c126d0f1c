/** Turns what a user calls a job into its object, its PodGroups and its pods, with the rights of one namespace. */
import { type Job, Jobs } from '../api/batch.ts';
import { type Kind, type KubeObject, type Pod, Pods } from '../api/core.ts';
import { GROUP_NAME } from '../api/names.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import { groupName, JOB_NAME } from '../controllers/job/names.ts';
import { controllerOf, type Owner } from '../controllers/objects.ts';
import { type KubeClient, keyOf, type Selection } from '../kube/client.ts';
import { Discovery } from '../kube/discovery.ts';
import { tolerate } from '../kube/errors.ts';
import { knownKind, mustGet, notFound } from './client.ts';

export interface Workload {
  /** `job`, `podgroup`, `pod`, or another kind in lower case. */
  word: string;
  kind: Kind;
  object: KubeObject;
  /** Set if the object is a Job of Rota's. */
  job?: Job;
  /** None while a Job is stopped. A LeaderWorkerSet has several, as has a Deployment in a rollout. */
  groups: PodGroup[];
  /** Narrows a list or a watch of pods. `owns` has the last word. */
  selection: Selection;
  owns(pod: Pod): Promise<boolean>;
}

export const TARGET_HELP = 'a job, or kind/name for a PodGroup, a pod or any owner of pods';

const BatchJobs: Kind = { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs', namespaced: true };

/** Follows owner references upwards. The chain ends at a kind that the user may not read. */
class Lineage {
  readonly #lists = new Map<string, Promise<Map<string, KubeObject> | undefined>>();

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    readonly discovery = new Discovery(client),
  ) {}

  /** Nearest first. */
  async ancestors(object: KubeObject): Promise<Owner[]> {
    const found = new Map(object.metadata.ownerReferences?.map((owner) => [owner.uid, owner]));
    for (const owner of found.values()) {
      for (const above of (await this.#read(owner))?.metadata.ownerReferences ?? [])
        if (!found.has(above.uid)) found.set(above.uid, above);
    }
    return [...found.values()];
  }

  async #read(owner: Owner): Promise<KubeObject | undefined> {
    const { client, namespace } = this;
    const kind = await this.discovery.of(owner);
    if (!kind?.namespaced) return undefined;
    const key = `${kind.apiVersion}/${kind.plural}`;
    if (!this.#lists.has(key)) {
      const byUid = (objects: KubeObject[]) => new Map(objects.map((each) => [each.metadata.uid, each]));
      this.#lists.set(key, client.list(kind, { namespace }).then(byUid, tolerate(403, 405)));
    }
    const known = await this.#lists.get(key);
    if (!known || known.has(owner.uid)) return known?.get(owner.uid);
    // It may be newer than the list.
    const object = await client.get(kind, { namespace, name: owner.name }).catch(tolerate(400, 403));
    if (object) known.set(object.metadata.uid, object);
    return known.get(owner.uid);
  }
}

async function filter<T>(items: T[], test: (item: T) => Promise<boolean>): Promise<T[]> {
  const passed = await Promise.all(items.map(test));
  return items.filter((_, index) => passed[index]);
}

async function ofJob(client: KubeClient, job: Job): Promise<Workload> {
  const { namespace, name, uid } = job.metadata;
  const group = await client.get(PodGroups, { namespace, name: groupName(job.metadata) });
  return {
    word: 'job',
    kind: Jobs,
    object: job,
    job,
    groups: group ? [group] : [],
    selection: { namespace, labelSelector: `${JOB_NAME}=${name}` },
    owns: async (pod) => controllerOf(pod)?.uid === uid,
  };
}

const groupOf = (pod: Pod) => pod.metadata.annotations?.[GROUP_NAME];

const ofGroup = (word: string, group: PodGroup): Workload => ({
  word,
  kind: PodGroups,
  object: group,
  groups: [group],
  selection: { namespace: group.metadata.namespace },
  owns: async (pod) => groupOf(pod) === group.metadata.name,
});

async function ofPod(client: KubeClient, pod: Pod): Promise<Workload> {
  const { namespace, name, uid } = pod.metadata;
  const group = groupOf(pod) ? await client.get(PodGroups, { namespace, name: groupOf(pod)! }) : undefined;
  return {
    word: 'pod',
    kind: Pods,
    object: pod,
    groups: group ? [group] : [],
    selection: { namespace, fieldSelector: `metadata.name=${name}` },
    owns: async (each) => each.metadata.uid === uid,
  };
}

async function ofOwner(
  client: KubeClient,
  lineage: Lineage,
  { word, kind, object }: Pick<Workload, 'word' | 'kind' | 'object'>,
): Promise<Workload> {
  const { namespace, uid } = object.metadata;
  const descends = async (each: KubeObject) =>
    each.metadata.uid === uid || (await lineage.ancestors(each)).some((owner) => owner.uid === uid);
  const [all, pods] = await Promise.all([
    client.list(PodGroups, { namespace }),
    client.list(Pods, { namespace }),
  ]);
  // Its pods may name a group that the user made, and that nothing owns.
  const named = new Set((await filter(pods, descends)).map(groupOf));
  const groups = await filter(all, async (group) => named.has(group.metadata.name) || descends(group));
  return { word, kind, object, groups, selection: { namespace }, owns: descends };
}

/** A job is a Job of Rota's, else a PodGroup, else whatever owns a PodGroup, else a `batch/v1` Job. */
async function findJob(client: KubeClient, lineage: Lineage, namespace: string, name: string) {
  const ref = { namespace, name };
  const job = await client.get(Jobs, ref);
  if (job) return ofJob(client, job);
  const named = await client.get(PodGroups, ref);
  if (named) return ofGroup('job', named);
  const groups = await client.list(PodGroups, { namespace });
  const chains = await Promise.all(groups.map((group) => lineage.ancestors(group)));
  // A LeaderWorkerSet and its StatefulSet share a name, and the user means the first.
  const ownerIn = (chain: Owner[]) => chain.findLast((each) => each.name === name);
  const index = chains.findIndex(ownerIn);
  const kind = index < 0 ? BatchJobs : await lineage.discovery.of(ownerIn(chains[index]!)!);
  const object = kind && (await client.get(kind, ref).catch(tolerate(403)));
  if (object) return ofOwner(client, lineage, { word: 'job', kind, object });
  if (index < 0) throw notFound('job', ref);
  return ofGroup('job', groups[index]!);
}

/** `target` is `kind/name`, or a bare name for a job. */
export async function findWorkload(client: KubeClient, namespace: string, target: string): Promise<Workload> {
  const slash = target.indexOf('/');
  const [text, name] = slash < 0 ? ['job', target] : [target.slice(0, slash), target.slice(slash + 1)];
  const ref = { namespace, name };
  const lineage = new Lineage(client, namespace);
  const known = /^jobs?\.(v1\.)?batch$/i.test(text) ? undefined : knownKind(text, ['job', 'podgroup', 'pod']);
  if (known === 'job') return findJob(client, lineage, namespace, name);
  if (known === 'podgroup') return ofGroup(known, await mustGet(client, PodGroups, ref));
  if (known === 'pod') return ofPod(client, await mustGet(client, Pods, ref));
  const kind = await lineage.discovery.named(knownKind(text, ['jobflow']) ?? text);
  if (!kind) throw new Error(`the cluster has no kind "${text}"; give ${TARGET_HELP}`);
  if (!kind.namespaced) throw new Error(`a ${kind.kind} has no pods of its own; give ${TARGET_HELP}`);
  const object = await mustGet(client, kind, ref);
  return ofOwner(client, lineage, { word: kind.kind.toLowerCase(), kind, object });
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** `worker-2` comes before `worker-10`. */
export const inRankOrder = (pods: Pod[]): Pod[] =>
  pods.sort((a, b) => byName(keyOf(a.metadata), keyOf(b.metadata)));

export async function podsOf(client: KubeClient, { selection, owns }: Workload): Promise<Pod[]> {
  return inRankOrder(await filter(await client.list(Pods, selection), owns));
}

export const titleOf = ({ word, object }: Workload): string => `${word}/${object.metadata.name}`;
