/** Feeds the built scheduler objects, grants every write, and times each stretch that would block the event loop. */
import { pino } from 'pino';
import { stringify } from 'yaml';
import { Pods } from '../../../dist/pkg/api/core.js';
import { cardRequests, doneWith } from '../../../dist/pkg/api/vgpu.js';
import { loadConfig } from '../../../dist/pkg/framework/config.js';
import { CATALOG } from '../../../dist/pkg/scheduler/catalog.js';
import { LANES } from '../../../dist/pkg/scheduler/outbox.js';
import { Scheduler, WATCHED_KINDS } from '../../../dist/pkg/scheduler/scheduler.js';
import { gang, node, priorityClass, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { median } from '../stage.ts';

const KINDS = Object.fromEntries(WATCHED_KINDS.map((kind) => [kind.kind, kind]));
/** As many objects as one page of a list, and as many requests as the loop has in flight. */
const [PAGE, IN_FLIGHT] = [500, 64];
export const ZONE = 'topology.kubernetes.io/zone';

/** In milliseconds. Beside other programs, `--cpu` gives steadier figures than the wall clock. */
export const clock = process.argv.includes('--cpu')
  ? () => Object.values(process.cpuUsage()).reduce((user, system) => user + system) / 1000
  : () => performance.now();

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export const load = (config) => loadConfig(stringify(config), 'the config', CATALOG);

export const machine = (index, options) =>
  node(`node-${index}`, { cpu: 64, memory: '256Gi', labels: { [ZONE]: `z${index % 10}` }, ...options });

/** A gang that runs already. `nodeOf` gives the index of each member's node. */
export function running(name, size, nodeOf, options) {
  const [group, ...pods] = gang(name, size, options);
  for (const [member, pod] of pods.entries()) {
    pod.spec.nodeName = `node-${nodeOf(member)}`;
    pod.status = { phase: 'Running' };
  }
  return [{ ...group, status: { phase: 'Running' } }, ...pods];
}

export class Rig {
  now = Date.parse('2026-01-01T00:00:00Z');
  version = 0;
  /** The time of all stretches, and of the cycles among them. */
  time = 0;
  sessionTime = 0;
  cycles = 0;
  stall = 0;
  bound = 0;
  /** The names of the pods whose eviction was granted. */
  evicted = [];
  /** Pods that ask for parts of GPUs: by name until they are bound, and then as the device plugin leaves them. */
  #sharing = new Map();
  #served = [];

  constructor(nodeCount, config = recommended()) {
    this.scheduler = new Scheduler(load(config), {
      now: () => this.now,
      log: pino({ level: 'error' }),
      event() {},
      bound: () => this.bound++,
    });
    this.add([queue('root'), queue('default'), priorityClass('low', 1), priorityClass('high', 10)]);
    this.add(times(nodeCount, machine));
  }

  timed(work) {
    const start = clock();
    work();
    const time = clock() - start;
    this.time += time;
    this.stall = Math.max(this.stall, time);
    return time;
  }

  /** Adds or replaces objects. Each is parsed from its own text, as one from a watch is. */
  add(manifests) {
    for (let at = 0; at < manifests.length; at += PAGE) {
      const page = manifests.slice(at, at + PAGE);
      for (const object of page) {
        const { kind, metadata, spec } = object;
        if (kind === 'Pod' && !spec.nodeName && cardRequests(spec).length > 0)
          this.#sharing.set(metadata.name, object);
        metadata.resourceVersion = String(++this.version);
        metadata.uid ??= metadata.resourceVersion.padStart(36, '0');
        metadata.namespace ??= KINDS[kind].namespaced ? 'default' : undefined;
        metadata.creationTimestamp ??= new Date(this.now).toISOString();
      }
      const text = JSON.stringify(page);
      this.timed(() => {
        for (const object of JSON.parse(text)) this.scheduler.upsert(KINDS[object.kind], object);
      });
    }
  }

  remove(manifests) {
    this.timed(() => {
      for (const { kind, metadata } of manifests) this.scheduler.remove(KINDS[kind], metadata);
    });
  }

  answer({ kind, ref, subresource, body }) {
    const resourceVersion = String(++this.version);
    if (subresource === 'eviction' && !body.deleteOptions.dryRun) this.evicted.push(ref.name);
    if (subresource === 'binding' && this.#sharing.has(ref.name))
      this.#serve(this.#sharing.get(ref.name), body);
    if (kind === Pods) return { metadata: { resourceVersion }, status: body.status };
    const { metadata, status, ...rest } = ref.group;
    const merged = Object.entries({ ...metadata.annotations, ...body.metadata.annotations });
    const annotations = Object.fromEntries(merged.filter(([, value]) => value !== null));
    const conditions = body.status.conditions ?? status?.conditions;
    return {
      ...rest,
      metadata: { ...metadata, annotations, resourceVersion },
      status: { ...body.status, conditions },
    };
  }

  #serve(pod, { metadata: { annotations: given }, target }) {
    const annotations = { ...pod.metadata.annotations, ...given, ...doneWith(given, 'success') };
    const [metadata, spec] = [
      { ...pod.metadata, annotations },
      { ...pod.spec, nodeName: target.name },
    ];
    this.#served.push({ ...pod, metadata, spec, status: { phase: 'Running' } });
  }

  /** Runs cycles and writes until nothing is due within `quiet` milliseconds. Returns the time of each cycle. */
  settle(quiet = 1000) {
    const { scheduler } = this;
    const { outbox } = scheduler;
    const cycles = [];
    const busyLane = () => LANES.find((lane) => outbox.backlog(lane) > 0);
    for (;;) {
      if (scheduler.dueAt <= this.now) cycles.push(this.timed(() => scheduler.cycle()));
      this.timed(() => outbox.wakeDue());
      for (let lane = busyLane(); lane; lane = busyLane()) {
        this.timed(() => {
          for (let sent = 0; sent < IN_FLIGHT; sent++) {
            const sending = outbox.take(lane);
            sending?.resolve(this.answer(sending.request));
          }
        });
        this.add(this.#served.splice(0));
      }
      const next = Math.min(scheduler.dueAt, outbox.nextTimer);
      if (next > this.now + quiet) break;
      this.now = Math.max(this.now, next);
    }
    this.sessionTime += cycles.reduce((sum, time) => sum + time, 0);
    this.cycles += cycles.length;
    return cycles;
  }

  /** What a change and all that follows from it cost: `time`, `work` units and `cycles`. */
  measure(change, quiet) {
    const work = () => this.scheduler.engine.placement.work;
    const before = { time: this.time, work: work(), cycles: this.cycles };
    change();
    this.settle(quiet);
    const { time, cycles, stall } = this;
    return { time: time - before.time, work: work() - before.work, cycles: cycles - before.cycles, stall };
  }

  /** The median cost of so many changes. */
  typical(count, change) {
    const all = times(count, (index) => this.measure(() => change(index)));
    const of = (key) => median(all.map((each) => each[key]));
    return { time: of('time'), work: of('work'), cycles: of('cycles'), stall: this.stall };
  }

  expectBound(count) {
    if (this.bound !== count) throw new Error(`${this.bound} pods were bound, and not ${count}`);
  }
}
