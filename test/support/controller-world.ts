/** The real controllers on a fake clock and an API server in memory. The test plays scheduler and kubelet. */
import { Registry } from 'prom-client';
import { afterEach, beforeEach, expect, vi } from 'vitest';
import { Jobs } from '../../pkg/api/batch.ts';
import { Pods } from '../../pkg/api/core.ts';
import { EVICTION_REASON } from '../../pkg/api/names.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { formatTime } from '../../pkg/api/time.ts';
import { startControllers } from '../../pkg/controllers/start.ts';
import * as watching from '../../pkg/kube/watch.ts';
import { finishedStatus, killedStatus, runningStatus } from '../../pkg/sandbox/pod-status.ts';
import { MemoryApi } from './memory-api.ts';
import { queue } from './objects.ts';

const namespace = 'team';
export const START = Date.parse('2030-03-01T12:00:00Z');

export class World {
  api = new MemoryApi();
  /** As `name reason: message`. */
  events = [];
  /** The controllers' writes, as `verb Kind`. */
  writes = [];
  /** Warnings and errors in their log. */
  complaints = [];
  /** The process dies at the writes with these numbers: `before` the server has it, or `after`. */
  crashes = new Map();
  lag = () => 1;
  schedulerNames = ['volcano', 'rota'];
  #client;
  #context;

  constructor() {
    vi.clearAllTimers();
    vi.setSystemTime(START);
    this.add(queue('default'));
  }

  async start() {
    const crash = (when) => this.crashes.get(this.writes.length) === when && this.kill();
    const client = this.api.connect({
      beforeWrite: (write) => this.writes.push(write) && crash('before'),
      afterWrite: () => crash('after'),
      lag: () => this.lag(),
    });
    const complain = (fields, message) => client.dead || this.complaints.push(fields.err ?? message);
    const log = { debug() {}, warn: complain, error: complain };
    const record = ({ name }, _, reason, message) =>
      client.dead || this.events.push(`${name} ${reason}: ${message}`);
    this.#client = client;
    this.#context = await startControllers(
      { client, log, registry: new Registry(), events: { record } },
      { schedulerNames: this.schedulerNames, namespace: 'volcano-system' },
    );
  }

  /** It starts again at the next `settle`. */
  kill() {
    this.#client.dead = true;
    void this.#context.stop();
  }

  /** Lets time pass, and a process that dies meanwhile start again. */
  async settle(ms = 1000) {
    do {
      if (this.#client?.dead !== false) await this.start();
      await vi.advanceTimersByTimeAsync(ms);
    } while (this.#client.dead);
  }

  /** Creates objects, with the defaults that the CRDs would give. */
  add(...objects) {
    return objects.flat().map((object) => {
      const scoped = object.kind !== 'Queue' && object.kind !== 'PriorityClass';
      const metadata = { ...(scoped && { namespace }), ...object.metadata };
      const spec = object.spec?.tasks ? { queue: 'default', maxRetry: 3, ...object.spec } : object.spec;
      return this.api.create(object, { ...object, metadata, spec });
    });
  }

  async apply(...objects) {
    const created = this.add(...objects);
    await this.settle();
    return created;
  }

  get(kind, name) {
    return this.api.get(kind, { namespace: kind.namespaced ? namespace : undefined, name });
  }

  patch(kind, name, patch) {
    return this.api.patch(kind, this.get(kind, name).metadata, patch);
  }

  delete(kind, name) {
    this.api.delete(kind, { namespace, name });
  }

  names(kind) {
    return this.api
      .list(kind)
      .map(({ metadata }) => metadata.name)
      .sort();
  }

  /** A Job's status, with its state spread out. */
  status(name) {
    const { state, ...rest } = this.get(Jobs, name).status ?? {};
    return { retryCount: 0, ...state, ...rest };
  }

  group(name) {
    return this.get(PodGroups, `${name}-${this.get(Jobs, name).metadata.uid}`);
  }

  /** How many pods of this name there have been. */
  incarnations(name) {
    return this.api.created.filter(({ kind, metadata }) => kind === 'Pod' && metadata.name === name).length;
  }

  setGroup(name, status, annotations) {
    this.patch(PodGroups, this.group(name).metadata.name, { metadata: { annotations }, status });
  }

  async admit(name) {
    this.setGroup(name, { phase: 'Inqueue', conditions: [] });
    await this.settle();
  }

  startPod(name) {
    const pod = this.patch(Pods, name, { spec: { nodeName: 'node' } });
    this.patch(Pods, name, { status: runningStatus(pod, Date.now()) });
  }

  endPod(name, exitCode = 0) {
    this.patch(Pods, name, { status: finishedStatus(this.get(Pods, name), Date.now(), { code: exitCode }) });
  }

  async finish(name, exitCode) {
    this.endPod(name, exitCode);
    await this.settle();
  }

  /** As an Eviction does it. With a reason, as the scheduler does. */
  evict(name, reason) {
    const conditions = [
      { type: 'DisruptionTarget', status: 'True', lastTransitionTime: formatTime(Date.now()) },
    ];
    this.patch(Pods, name, {
      metadata: { annotations: { [EVICTION_REASON]: reason } },
      status: { conditions },
    });
    this.delete(Pods, name);
  }

  /** Ends and removes the pods that are terminating. */
  reap(exitCode = 143) {
    for (const pod of this.api.list(Pods).filter(({ metadata }) => metadata.deletionGracePeriodSeconds)) {
      this.api.patch(Pods, pod.metadata, { status: killedStatus(pod, Date.now(), exitCode) });
      this.api.delete(Pods, pod.metadata, { gracePeriodSeconds: 0 });
    }
  }

  /** Admits every group, starts every pod and reaps, until the controllers have nothing more to do. */
  async flow() {
    await this.settle();
    for (let before; before !== this.writes.length; await this.settle()) {
      before = this.writes.length;
      this.api.collectGarbage();
      this.reap();
      for (const { metadata, status } of this.api.list(PodGroups)) {
        if (!status) this.api.patch(PodGroups, metadata, { status: { phase: 'Inqueue' } });
      }
      for (const { metadata, status } of this.api.list(Pods)) {
        if (!status && !metadata.deletionTimestamp) this.startPod(metadata.name);
      }
    }
  }

  async run(...objects) {
    this.add(...objects);
    await this.flow();
  }
}

/** Gives each test a fresh world. One that leaves a complaint in the log fails. */
export function useWorld(receive) {
  let world;
  beforeEach(() => {
    vi.useFakeTimers({
      toFake: [
        'Date',
        'performance',
        'setTimeout',
        'clearTimeout',
        'setInterval',
        'clearInterval',
        'setImmediate',
      ],
    });
    // A spy, since `vi.mock` would miss the controllers that were loaded before this file.
    vi.spyOn(watching, 'watch').mockImplementation((client, kind, handlers) => client.watch(kind, handlers));
    // The jitter of backoffs.
    let draws = 0;
    vi.spyOn(Math, 'random').mockImplementation(() => (++draws * 0.618) % 1);
    world = new World();
    receive?.(world);
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
    expect(world.complaints).toEqual([]);
  });
}
