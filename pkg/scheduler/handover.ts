/**
 * Hands pods' cards over to the vGPU device plugin. The kubelet does not tell the plugin which pod it is starting, so
 * the plugin serves the oldest pod that names its node. With two such pods, they could swap cards. So the binds to a
 * node take turns, and each waits until no other pod names the node without having been served.
 */
import { type Pod, Pods, type StringMap } from '../api/core.ts';
import { hasEnded } from '../api/pod-end.ts';
import { formatDuration } from '../api/time.ts';
import {
  BIND_PHASE,
  BIND_TIME,
  doneWith,
  formatParts,
  TO_ALLOCATE,
  unservedOn,
  VGPU_IDS,
  VGPU_NODE,
  VGPU_TIME,
} from '../api/vgpu.ts';
import { isApiError } from '../kube/errors.ts';
import { CARDS, type CardUse } from '../model/cards.ts';
import { usesOf } from '../model/devices.ts';
import type { Task } from '../model/task.ts';
import { Buckets } from '../placement/buckets.ts';
import { type Context, isKnown, release } from './context.ts';
import { type Flow, type Request, retryPause, send } from './outbox.ts';

/** How long a pod on a node may keep others waiting. */
const SERVE_TIMEOUT = 120_000;

/** A pod that the device plugin could take for the next one. */
interface Unserved {
  readonly node: string;
  readonly since: number;
  /** Missing from the start of Rota's bind until the watch shows it. */
  readonly pod?: Pod;
  /** A flow is seeing to it. */
  watched?: boolean;
}

interface Turn {
  readonly task: Task;
  bind(annotations: StringMap): Flow;
}

export const holdsCards = ({ assignment }: Task): boolean =>
  !!assignment?.devices?.some(({ kind }) => kind === CARDS);

function annotationsFor({ node, shape, assignment }: Task, now: number): StringMap {
  const { containers, requests } = shape.cards!;
  const uses = usesOf<CardUse>(CARDS, assignment!.devices);
  const toServe = uses.filter((use) =>
    requests.some(({ container, served }) => served && container === use.container),
  );
  const time = String(Math.floor(now / 1000));
  const annotations = {
    [VGPU_NODE]: node!.name,
    [VGPU_TIME]: time,
    [BIND_TIME]: time,
    [VGPU_IDS]: formatParts(uses, containers),
    [TO_ALLOCATE]: formatParts(toServe, containers),
    [BIND_PHASE]: 'allocating',
  };
  return toServe.length > 0 ? annotations : { ...annotations, ...doneWith(annotations, 'success') };
}

export class Handover {
  readonly #context: Context;
  /** By pod UID, and the UIDs by node name. */
  readonly #unserved = new Map<string, Unserved>();
  readonly #onNode = new Buckets<string>();
  readonly #turns = new Map<string, Turn[]>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Every pod counts, of any scheduler and in any phase, as it does for the device plugin. */
  observe(pod: Pod): void {
    const { uid, annotations } = pod.metadata;
    const known = this.#unserved.get(uid);
    const node = unservedOn(annotations);
    // The event is older than the bind.
    if (known && !known.pod && !pod.spec.nodeName) return;
    if (known?.node !== node) this.forget(uid);
    if (node === undefined) return;
    const now = this.#context.host.now();
    const stated = Math.min(now, 1000 * Number(annotations![VGPU_TIME]) || now);
    this.#add(uid, { node, pod, since: known?.node === node ? known.since : stated });
    this.#advance(node);
  }

  forget(uid: string): void {
    const node = this.#unserved.get(uid)?.node;
    if (node === undefined) return;
    this.#unserved.delete(uid);
    this.#onNode.file(node, uid, -1);
    this.#advance(node);
  }

  /** Runs `bind` once it is the task's turn on its node. */
  enqueue(task: Task, bind: Turn['bind']): void {
    const { name } = task.node!;
    const turns = this.#turns.get(name) ?? this.#turns.set(name, []).get(name)!;
    turns.push({ task, bind });
    this.#advance(name);
  }

  #add(uid: string, entry: Unserved): void {
    this.#unserved.set(uid, entry);
    this.#onNode.file(entry.node, uid, 1);
  }

  #advance(node: string): void {
    const { cluster, outbox } = this.#context;
    const turns = this.#turns.get(node);
    while (turns?.length && !this.#onNode.has(node)) {
      const turn = turns.shift()!;
      const { task } = turn;
      const isDue = task.state === 'binding' && isKnown(cluster, task) && task.node!.name === node;
      if (!isDue) continue;
      this.forget(task.uid);
      const entry = { node, since: this.#context.host.now() };
      this.#add(task.uid, entry);
      outbox.start('decisions', this.#bind(turn, entry));
    }
    if (!turns?.length) return void this.#turns.delete(node);
    for (const uid of this.#onNode.get(node)!) {
      const entry = this.#unserved.get(uid)!;
      if (entry.pod && !entry.watched) outbox.start('decisions', this.#watch(uid, entry));
      entry.watched = true;
    }
  }

  *#bind({ task, bind }: Turn, entry: Unserved): Flow {
    const { cluster, host } = this.#context;
    const isSound = (use: CardUse): boolean =>
      task.node!.cards.some(({ spec }) => spec.uuid === use.id && spec.healthy);
    // Its turn may have been long in coming.
    if (task.state === 'binding' && isKnown(cluster, task)) {
      if (task.node!.ready && usesOf<CardUse>(CARDS, task.assignment!.devices).every(isSound))
        yield* bind(annotationsFor(task, host.now()));
      else release(this.#context, task);
    }
    const isBound = isKnown(cluster, task) && task.node?.name === entry.node;
    if (!isBound && this.#unserved.get(task.uid) === entry) this.forget(task.uid);
  }

  /** Gets a pod out of the way once it is clear that it will not be served. */
  *#watch(uid: string, entry: Unserved): Flow {
    const { host } = this.#context;
    for (let failures = 0; this.#unserved.get(uid) === entry && this.#turns.has(entry.node); ) {
      const request = this.#remedy(entry.pod!, entry);
      const { error } = request ? yield* send(request) : {};
      // After a conflict, the watch brings the pod as it is now.
      const failed = error && !isApiError(error, 404) && !isApiError(error, 409);
      if (failed)
        host.log.warn(
          { node: entry.node },
          `cannot clear pod ${request!.ref.name} for the device plugin: ${error.message}`,
        );
      yield request ? retryPause(++failures, 1000) : entry.since + SERVE_TIMEOUT - host.now();
    }
    entry.watched = false;
  }

  #remedy(pod: Pod, { node, since }: Unserved): Request | undefined {
    const { metadata, spec, status } = pod;
    const isAlive = spec.nodeName === node && !hasEnded(pod);
    if (isAlive && this.#context.host.now() < since + SERVE_TIMEOUT) return undefined;
    const { namespace, name, uid, resourceVersion, annotations } = metadata;
    const patch = { verb: 'patch', kind: Pods, ref: { namespace, name } } as const;
    // A kubelet that has yet to admit the pod would give it the next pod's cards. It admits none that has failed.
    if (isAlive && !status?.startTime) {
      const message = `Pod was rejected: the vGPU device plugin did not serve it within ${formatDuration(SERVE_TIMEOUT)}`;
      const failed = { phase: 'Failed', reason: 'UnexpectedAdmissionError', message };
      return {
        ...patch,
        subresource: 'status',
        body: { metadata: { uid, resourceVersion }, status: failed },
      };
    }
    return {
      ...patch,
      body: { metadata: { uid, resourceVersion, annotations: doneWith(annotations, 'failed') } },
    };
  }
}
