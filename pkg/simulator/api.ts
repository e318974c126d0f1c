/** As much of an API server as the scheduler uses, in memory. Stored objects are never changed in place. */
import { type Kind, type KubeObject, type Meta, type Pod, Pods, PriorityClasses } from '../api/core.ts';
import { formatTime } from '../api/time.ts';
import { keyOf, type Ref } from '../kube/client.ts';
import { ApiError } from '../kube/errors.ts';
import type { Request } from '../scheduler/outbox.ts';

/** `before` is missing for a new object, and `after` for a deleted one. */
export type Listener = (kind: Kind, before: KubeObject | undefined, after: KubeObject | undefined) => void;

type Draft = { metadata: Partial<Meta> & { name: string } };
type Json = Record<string, unknown>;

const isMap = (value: unknown): value is Json => value instanceof Object && !Array.isArray(value);
const conflict = (message: string): ApiError => new ApiError(409, 'Conflict', message);

/** A merge patch. A strategic one also merges conditions by type. */
function merge(target: unknown, patch: unknown, strategic: boolean): unknown {
  if (!isMap(patch)) return patch;
  const result = { ...(isMap(target) ? target : {}) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (strategic && key === 'conditions' && value) {
      const byType = new Map<unknown, unknown>();
      for (const each of [...((result[key] ?? []) as Json[]), ...(value as Json[])])
        byType.set(each.type, merge(byType.get(each.type), each, false));
      result[key] = [...byType.values()];
    } else if (value !== undefined) result[key] = merge(result[key], value, strategic);
  }
  return result;
}

export class MemoryApi {
  readonly listeners: Listener[] = [];
  readonly #objects = new Map<Kind, Map<string, KubeObject>>();
  #version = 0;

  constructor(readonly now: () => number) {}

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref): T | undefined {
    return this.#of(kind).get(keyOf(ref)) as T | undefined;
  }

  list<T extends KubeObject>(kind: Kind<T>): T[] {
    return [...this.#of(kind).values()] as T[];
  }

  /** Keeps a UID, a creation time and a status that the object comes with. */
  create<T extends KubeObject>(kind: Kind<T>, draft: Draft): T {
    const now = this.now();
    const metadata = {
      uid: `uid-${this.#version + 1}`,
      creationTimestamp: formatTime(now - (now % 1000)),
      ...draft.metadata,
      namespace: kind.namespaced ? draft.metadata.namespace || 'default' : undefined,
    };
    if (this.get(kind, metadata))
      throw new ApiError(409, 'AlreadyExists', `${kind.plural} "${metadata.name}" already exists`);
    const object: KubeObject = { apiVersion: kind.apiVersion, kind: kind.kind, ...draft, metadata };
    return this.#store(kind, undefined, kind === Pods ? this.#withPriority(object as Pod) : object) as T;
  }

  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, patch: object, strategic = false): T {
    const before = this.#existing(kind, ref);
    const { uid, resourceVersion } = (patch as Partial<Draft>).metadata ?? {};
    if (uid && uid !== before.metadata.uid) throw conflict('the UID has changed');
    if (resourceVersion && resourceVersion !== before.metadata.resourceVersion)
      throw conflict('the object has been modified');
    return this.#store(kind, before, merge(before, patch, strategic) as KubeObject) as T;
  }

  /** A pod that runs on a node stays until its kubelet deletes it with `force`. */
  delete(kind: Kind, ref: Ref, force = false): void {
    const before = this.#existing(kind, ref);
    const { spec, status, metadata } = before as Pod;
    if (
      kind !== Pods ||
      force ||
      !spec.nodeName ||
      status?.phase === 'Succeeded' ||
      status?.phase === 'Failed'
    ) {
      this.#of(kind).delete(keyOf(ref));
      for (const listener of this.listeners) listener(kind, before, undefined);
    } else if (!metadata.deletionTimestamp) {
      const deletionGracePeriodSeconds = spec.terminationGracePeriodSeconds || 30;
      const deletionTimestamp = formatTime(this.now() + deletionGracePeriodSeconds * 1000);
      this.patch(kind, ref, { metadata: { deletionTimestamp, deletionGracePeriodSeconds } });
    }
  }

  /** Gives the answer to a request of the scheduler, or throws an ApiError. */
  serve(request: Request): unknown {
    const { kind, ref } = request;
    if (request.verb === 'get') return this.get(kind, ref);
    if (request.verb === 'list')
      return this.list(kind).filter(
        ({ metadata }) => metadata.namespace === ref.namespace && metadata.labels?.[request.labelSelector],
      );
    if (request.verb === 'create') return this.create(kind, request.body as Draft);
    if (request.verb === 'patch') return this.patch(kind, ref, request.body, request.type === 'strategic');
    if (request.subresource === 'binding') return this.#bind(ref, request.body as Draft & { target: Ref });
    const { deleteOptions } = request.body as {
      deleteOptions: { preconditions: { uid: string }; dryRun?: string[] };
    };
    if (deleteOptions.preconditions.uid !== this.#existing(kind, ref).metadata.uid)
      throw conflict('the UID has changed');
    return deleteOptions.dryRun ? undefined : this.delete(kind, ref);
  }

  #bind(ref: Ref, { metadata: { uid, annotations }, target }: Draft & { target: Ref }): void {
    const { spec } = this.#existing(Pods, ref);
    if (spec.nodeName) throw conflict(`pod ${ref.name} is already assigned to node "${spec.nodeName}"`);
    if (spec.schedulingGates?.length) throw conflict(`pod ${ref.name} has non-empty .spec.schedulingGates`);
    const status = {
      conditions: [
        {
          type: 'PodScheduled',
          status: 'True',
          reason: null,
          message: null,
          lastTransitionTime: formatTime(this.now()),
        },
      ],
    };
    this.patch(Pods, ref, { metadata: { uid, annotations }, spec: { nodeName: target.name }, status }, true);
  }

  #withPriority(pod: Pod): Pod {
    const { priority, priorityClassName: name } = pod.spec;
    const found = name
      ? this.get(PriorityClasses, { name })
      : this.list(PriorityClasses).find((each) => each.globalDefault);
    if (priority !== undefined || !found) return pod;
    return { ...pod, spec: { preemptionPolicy: found.preemptionPolicy, ...pod.spec, priority: found.value } };
  }

  #store(kind: Kind, before: KubeObject | undefined, object: KubeObject): KubeObject {
    const after = { ...object, metadata: { ...object.metadata, resourceVersion: String(++this.#version) } };
    this.#of(kind).set(keyOf(after.metadata), after);
    for (const listener of this.listeners) listener(kind, before, after);
    return after;
  }

  #existing<T extends KubeObject>(kind: Kind<T>, ref: Ref): T {
    const object = this.get(kind, ref);
    if (!object) throw new ApiError(404, 'NotFound', `${kind.plural} "${ref.name}" not found`);
    return object;
  }

  #of(kind: Kind): Map<string, KubeObject> {
    return this.#objects.get(kind) ?? this.#objects.set(kind, new Map()).get(kind)!;
  }
}
