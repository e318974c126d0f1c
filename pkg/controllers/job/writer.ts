/** The writes that carry out a Job's plan. Each can be repeated, or cut short at any point. */
import { exponentialBuckets, Histogram } from 'prom-client';
import { type Job, Jobs } from '../../api/batch.ts';
import {
  type Kind,
  type KubeObject,
  type PersistentVolumeClaim,
  PersistentVolumeClaims,
  type Pod,
  Pods,
} from '../../api/core.ts';
import { ApiError, isTransient } from '../../kube/client.ts';
import type { Cache } from '../cache.ts';
import { type Context, tolerate } from '../context.ts';
import { controllerOf, createdAt, isDeleting, isKind, ownedBy, sameJson, warning } from '../objects.ts';
import type { Blueprint } from './blueprint.ts';
import { claimsOf } from './claims.ts';
import { JOB_NAME, TRACKING } from './names.ts';
import type { Companion } from './plugins/plugin.ts';
import { buildPod } from './pod.ts';
import { isTracked } from './pod-state.ts';
import { untrack } from './release.ts';
import type { Refusal } from './run.ts';

/** A creation was turned down, for a cause that the Job's owner should hear of. */
export class Refused extends Error {
  readonly reason: string;
  readonly kind: Refusal['kind'];

  constructor(reason: string, message: string, kind: Refusal['kind'] = 'other') {
    super(message);
    this.reason = reason;
    this.kind = kind;
  }
}

/** For `.catch`. Only what has never worked counts as invalid, and an admission policy may yet be changed. */
export const asRefusal =
  (reason: string, what: string, untried: boolean) =>
  (error: unknown): never => {
    if (!(error instanceof ApiError) || [404, 409].includes(error.code)) throw error;
    if (isTransient(error) && !/webhook/.test(error.message)) throw error;
    const invalid =
      untried && [400, 422].includes(error.code) && !/webhook|AdmissionPolicy/.test(error.message);
    const kind = /exceeded quota/.test(error.message) ? 'quota' : invalid ? 'invalid' : 'other';
    throw new Refused(reason, `cannot create ${what}: ${error.message.slice(0, 1024)}`, kind);
  };

const companionsOf = ({ plugins }: Blueprint): Companion[] =>
  [...plugins.values()].flatMap((plugin) => plugin.companions ?? []);

export class Writer {
  readonly #context: Context;
  readonly #claims: Cache<PersistentVolumeClaim>;
  readonly #schedulerName: string;
  readonly #podLatency: Histogram;

  constructor(context: Context, claims: Cache<PersistentVolumeClaim>, schedulerName: string) {
    this.#schedulerName = schedulerName;
    this.#context = context;
    this.#claims = claims;
    this.#podLatency = new Histogram({
      name: 'volcano_controller_job_to_pod_creation_latency_milliseconds',
      help: "From a Job's creation to that of each of its pods.",
      buckets: exponentialBuckets(100, 3, 12),
      registers: [context.registry],
    });
  }

  /** Claims and the objects of plugins. These are not watched, which would take the right to list all Secrets. */
  async provide(job: Job, blueprint: Blueprint, untried: boolean): Promise<void> {
    const { namespace } = job.metadata;
    const claims = claimsOf(blueprint).filter(
      ({ name, spec }) => spec && !this.#claims.get({ namespace, name }),
    );
    await Promise.all([
      ...claims.map(({ name, spec }) =>
        this.#create(job, PersistentVolumeClaims, name, { spec })
          .catch(tolerate(409))
          .catch(asRefusal('PVCError', `PersistentVolumeClaim ${name}`, untried)),
      ),
      ...companionsOf(blueprint).map((each) =>
        this.#ensure(job, each).catch(asRefusal('PluginError', `${each.kind.kind} ${each.name}`, untried)),
      ),
    ]);
  }

  async clear({ metadata }: Job, blueprint: Blueprint): Promise<void> {
    for (const { kind, name } of companionsOf(blueprint)) {
      const found = await this.#context.client.get(kind, { namespace: metadata.namespace, name });
      if (found && controllerOf(found)?.uid === metadata.uid) await this.#context.remove(kind, found);
    }
  }

  /** One pod goes first, so that a refusal costs one request. `untried` tells whether a task has had no pod yet. */
  async createPods(
    job: Job,
    blueprint: Blueprint,
    members: string[],
    untried: (member: string) => boolean,
  ): Promise<void> {
    const create = async (member: string) => {
      const ref = { namespace: job.metadata.namespace, name: `${job.metadata.name}-${member}` };
      const namesake = this.#context.pods.get(ref);
      if (namesake && controllerOf(namesake)?.uid === job.metadata.uid) return;
      if (namesake) return this.#displace(job, Pods, namesake, 'FailedCreate');
      const pod = await this.#createPod(job, blueprint, member, untried(member));
      if (pod) this.#podLatency.observe(Math.max(0, Date.now() - createdAt(job)));
      return pod;
    };
    await this.#context.pods.writeEach(members.slice(0, 1), create);
    await this.#context.pods.writeEach(members.slice(1), create);
  }

  /** Asks the API server whether it would take the member's pod, and throws only if it never would. */
  async tryPod(job: Job, blueprint: Blueprint, member: string): Promise<void> {
    await this.#createPod(job, blueprint, member, true, true).catch((error) => {
      if (!(error instanceof Refused) || error.kind === 'invalid') throw error;
    });
  }

  /** The finalizer goes first, so that the deletion is not taken for an eviction. */
  removePods(pods: Pod[]): Promise<void> {
    return this.#context.pods.writeEach(pods, async (pod) => {
      // With this precondition, a pod that has only just succeeded is not lost.
      const untracked = isTracked(pod)
        ? await untrack(this.#context.client, pod, pod.metadata.resourceVersion).catch(tolerate(404, 409))
        : pod;
      if (untracked) await this.#context.remove(Pods, pod);
      return untracked;
    });
  }

  releasePods(pods: Pod[]): Promise<void> {
    return this.#context.pods.writeEach(pods, async (pod) => {
      const released = await untrack(this.#context.client, pod).catch(tolerate(404, 409, 422));
      // A deleted pod goes with its last finalizer, and the watch never shows this version of it.
      return isDeleting(pod) ? undefined : released;
    });
  }

  /** Their containers may still run, if the node is only cut off. */
  abandonPods(job: Job, pods: Pod[]): Promise<void> {
    return this.#context.pods.writeEach(pods, async ({ metadata, spec }) => {
      const options = { uid: metadata.uid, gracePeriodSeconds: 0 };
      await this.#context.client.delete(Pods, metadata, options).catch(tolerate(404, 409));
      const message = `deleted pod ${metadata.name} without waiting any longer for node ${spec.nodeName}`;
      this.#context.record(Jobs, job, warning('PodAbandoned', message));
      return undefined;
    });
  }

  trackPods(pods: Pod[]): Promise<void> {
    return this.#context.pods.writeEach(pods, ({ metadata }) => {
      const patch = { metadata: { resourceVersion: metadata.resourceVersion, finalizers: [TRACKING] } };
      return this.#context.client
        .patch(Pods, metadata, patch, { type: 'strategic' })
        .catch(tolerate(404, 409));
    });
  }

  async #createPod(
    job: Job,
    blueprint: Blueprint,
    member: string,
    untried: boolean,
    dryRun = false,
  ): Promise<Pod | undefined> {
    const what = `a pod of task ${blueprint.taskOf.get(member)!.name}`;
    let pod: ReturnType<typeof buildPod>;
    try {
      pod = buildPod(job, blueprint, member, this.#schedulerName);
    } catch (error) {
      throw new Refused(
        'FailedCreate',
        `cannot create ${what}: its template is malformed: ${(error as Error).message}`,
        'invalid',
      );
    }
    return this.#context.client
      .create(Pods, pod, { strict: true, dryRun })
      .catch(tolerate(409))
      .catch(asRefusal('FailedCreate', what, untried));
  }

  #create({ metadata: job }: Job, kind: Kind, name: string, body: object): Promise<KubeObject> {
    const metadata = {
      name,
      namespace: job.namespace,
      labels: { [JOB_NAME]: job.name },
      ownerReferences: ownedBy(Jobs, job),
    };
    return this.#context.client.create(kind, { metadata, ...body }, { strict: true });
  }

  async #ensure(job: Job, { kind, name, spec, data, generate }: Companion): Promise<void> {
    const { client } = this.#context;
    const ref = { namespace: job.metadata.namespace, name };
    let found: (KubeObject & Pick<Companion, 'data'>) | undefined = await client.get(kind, ref);
    if (found && controllerOf(found)?.uid !== job.metadata.uid)
      found = await this.#displace(job, kind, found, 'PluginError');
    if (!found)
      await this.#create(job, kind, name, { spec, data: data && { ...(await generate?.()), ...data } });
    else if (!sameJson(found.data, { ...found.data, ...data })) await client.patch(kind, ref, { data });
  }

  /** Deletes what an earlier Job of the same name left in the way. Anything else is somebody's, and stays. */
  async #displace({ metadata }: Job, kind: Kind, namesake: KubeObject, reason: string): Promise<undefined> {
    const owner = controllerOf(namesake);
    if (!isKind(owner, Jobs) || owner?.name !== metadata.name) {
      throw new Refused(
        reason,
        `${kind.kind} ${namesake.metadata.name} already exists and does not belong to this Job`,
      );
    }
    if (!isDeleting(namesake)) await this.#context.remove(kind, namesake);
  }
}
