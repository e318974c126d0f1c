/** `npm run bench:engine`: the built scheduler with no API server. See docs/performance.md. */
import { execFileSync } from 'node:child_process';
import { pino } from 'pino';
import { Nodes, Pods } from '../../dist/pkg/api/core.js';
import { PodGroups, Queues } from '../../dist/pkg/api/scheduling.js';
import { CATALOG } from '../../dist/pkg/scheduler/catalog.js';
import { readConfig } from '../../dist/pkg/scheduler/config-file.js';
import { LANES } from '../../dist/pkg/scheduler/outbox.js';
import { Scheduler } from '../../dist/pkg/scheduler/scheduler.js';
import { gang, node, queue } from '../support/objects.ts';
import { describeMachine, median, usageOf } from './stage.ts';

const KINDS = Object.fromEntries([Nodes, Pods, PodGroups, Queues].map((kind) => [kind.kind, kind]));
/** As many objects as one page of a list, and as many requests as the loop has in flight. */
const [PAGE, IN_FLIGHT] = [500, 64];
const ZONE = 'topology.kubernetes.io/zone';

/** Feeds the scheduler objects, grants every write, and times each stretch that would block the event loop. */
class Rig {
  now = Date.parse('2026-01-01T00:00:00Z');
  version = 0;
  sessionTime = 0;
  longestStall = 0;
  bound = 0;
  scheduler = new Scheduler(readConfig(undefined, CATALOG), {
    now: () => this.now,
    log: pino({ level: 'error' }),
    event() {},
    bound: () => this.bound++,
  });

  constructor(nodeCount) {
    const machine = (index) =>
      node(`node-${index}`, { cpu: 64, memory: '256Gi', labels: { [ZONE]: `z${index % 10}` } });
    this.add([
      queue('root'),
      queue('default'),
      ...Array.from({ length: nodeCount }, (_, index) => machine(index)),
    ]);
  }

  timed(work) {
    const start = performance.now();
    work();
    const time = performance.now() - start;
    this.longestStall = Math.max(this.longestStall, time);
    return time;
  }

  /** Each object is parsed from its own text, as one from a watch is. */
  add(manifests) {
    for (let at = 0; at < manifests.length; at += PAGE) {
      const page = manifests.slice(at, at + PAGE);
      for (const { kind, metadata } of page) {
        const resourceVersion = String(++this.version);
        metadata.uid ??= resourceVersion.padStart(36, '0');
        metadata.namespace = KINDS[kind].namespaced ? 'default' : undefined;
        Object.assign(metadata, { resourceVersion, creationTimestamp: new Date(this.now).toISOString() });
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

  answer({ kind, ref, body }) {
    const resourceVersion = String(++this.version);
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

  /** Runs cycles and writes until nothing is due within a second. Returns the time of each cycle. */
  settle() {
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
      }
      const next = Math.min(scheduler.dueAt, outbox.nextTimer);
      if (next > this.now + 1000) break;
      this.now = Math.max(this.now, next);
    }
    this.sessionTime += cycles.reduce((sum, time) => sum + time, 0);
    return cycles;
  }

  expectBound(count) {
    if (this.bound !== count) throw new Error(`${this.bound} pods were bound, and not ${count}`);
  }
}

/** Distinct for each index below 5,000. */
const shape = (index) => ({
  cpu: `${500 + (index % 50) * 50}m`,
  memory: `${1024 + Math.floor(index / 50) * 64}Mi`,
});

function backlog(nodeCount, gangCount, size, optionsOf) {
  const rig = new Rig(nodeCount);
  for (let index = 0; index < gangCount; index++) rig.add(gang(`g${index}`, size, optionsOf(index)));
  rig.settle();
  rig.expectBound(gangCount * size);
  return { session: rig.sessionTime, stall: rig.longestStall };
}

function spreadOverZones(index) {
  const labels = { gang: `g${index}` };
  const constraint = { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: 'DoNotSchedule' };
  return {
    ...shape(index % 100),
    labels,
    topologySpreadConstraints: [{ ...constraint, labelSelector: { matchLabels: labels } }],
  };
}

/** 10,000 nodes with 15 pods of 4 CPU each, and 10,000 jobs that want more than is left on any. */
function busy() {
  const rig = new Rig(10_000);
  for (let index = 0; index < 15_000; index++) {
    const [group, ...pods] = gang(`running-${index}`, 10, {
      cpu: 4,
      memory: '8Gi',
      labels: { job: `running-${index}` },
    });
    for (const [member, pod] of pods.entries()) {
      pod.spec.nodeName = `node-${(index * 10 + member) % 10_000}`;
      pod.status = { phase: 'Running' };
    }
    rig.add([{ ...group, status: { phase: 'Running' } }, ...pods]);
  }
  // They state no minResources. Otherwise the first would take all quota, and the rest would never be tried.
  for (let index = 0; index < 10_000; index++) {
    const [cpu, group] = [`${5000 + (index % 50) * 100}m`, { minResources: undefined }];
    rig.add(gang(`stuck-${index}`, 1, { ...shape(index % 100), cpu, group }));
  }
  rig.settle();
  rig.expectBound(0);

  const cycles = [];
  for (let index = 0; index < 201; index++) {
    rig.add(gang(`new-${index}`, 8, { cpu: 1, memory: '1Gi' }));
    cycles.push(Math.max(...rig.settle()));
  }
  rig.expectBound(201 * 8);

  const heaps = [];
  for (let round = 0; round < 200; round++) {
    const gangs = Array.from({ length: 100 }, (_, index) =>
      gang(`churn-${round}-${index}`, 50, shape(index)),
    );
    rig.add(gangs.flat());
    rig.settle();
    for (const each of gangs) rig.remove(each);
    if (round % 20 === 19) {
      globalThis.gc();
      heaps.push(process.memoryUsage().heapUsed / 2 ** 20);
    }
  }
  rig.expectBound(201 * 8 + 1_000_000);
  const slowest = Math.max(...cycles);
  return { cycle: median(cycles), slowest, heaps, memory: usageOf(process).memory, stall: rig.longestStall };
}

const WORKLOADS = {
  many: () => backlog(10_000, 2000, 50, (index) => shape(index % 100)),
  tenth: () => backlog(10_000, 200, 50, (index) => shape(index % 100)),
  shapes: () => backlog(5000, 5000, 1, shape),
  spread: () => backlog(5000, 200, 50, spreadOverZones),
  busy,
};

function report(what, value, unit, most) {
  const met = value <= most;
  if (!met) process.exitCode = 1;
  console.log(`${met ? 'met   ' : 'MISSED'} ${what}: ${value.toFixed(1)} ${unit} (target ≤ ${most})`);
}

const [alone] = process.argv.slice(2);
if (alone) console.log(JSON.stringify(WORKLOADS[alone]()));
else {
  console.log(describeMachine());
  const stalls = [];
  /** Each run has a process of its own, so none inherits warm code or garbage. */
  const run = (name) => {
    const args = [...process.execArgv, '--expose-gc', process.argv[1], name];
    const result = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
    stalls.push(result.stall);
    return result;
  };
  const session = (name) => median([1, 2, 3].map(() => run(name).session));
  const many = session('many');
  report('100,000 pods of 100 shapes on 10,000 nodes', many, 'ms', 2000);
  report('  against a tenth of the pods', many / session('tenth'), '×', 13);
  report('5,000 shapes on 5,000 nodes', session('shapes'), 'ms', 5000);
  report('10,000 pods with zone spread on 5,000 nodes', session('spread'), 'ms', 5000);
  const { cycle, slowest, heaps, memory } = run('busy');
  report('a new job beside 150,000 running pods and 10,000 unplaceable jobs', cycle, 'ms', 5);
  console.log(`         the median of 201; the slowest took ${slowest.toFixed(1)} ms`);
  report('peak resident memory of that cluster', memory, 'MiB', 1024);
  report('  growth of the heap over a million pods', (100 * (heaps.at(-1) - heaps[0])) / heaps[0], '%', 5);
  console.log(`         MiB after each 100,000: ${heaps.map((heap) => heap.toFixed(0)).join(', ')}`);
  report('the longest stall in any of these', Math.max(...stalls), 'ms', 250);
}
