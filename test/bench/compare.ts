/**
 * `npm run bench -- [WORKLOAD…] [--traces DIRECTORY] [--runs N] [--only rota,kube,binder] [--scale 0.2]`:
 * Rota beside kube-scheduler. See docs/performance.md.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { stringify } from 'yaml';
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { GROUP_NAME } from '../../pkg/api/names.ts';
import { ResourceClaims } from '../../pkg/api/resource.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { Events } from '../../pkg/kube/events.ts';
import { gpuClass, gpuSlice } from '../../pkg/sandbox/dra-driver.ts';
import { spawnRota } from '../../pkg/sandbox/rota.ts';
import { loadBacklog } from '../../pkg/simulator/trace.ts';
import { claim, givenTwice, whyNotStartable, withClaim } from '../support/claims.ts';
import { gang, nodes, podTemplate, priorityClass } from '../support/objects.ts';
import { recommended } from '../support/workloads.ts';
import { expectRight } from './checks.ts';
import {
  describeControlPlane,
  describeMachine,
  inParallel,
  median,
  onStage,
  until,
  usageOf,
  withoutQuota,
} from './stage.ts';

const QPS = 10_000;
/** Both schedulers get the very same pods. */
const schedulerName = 'default-scheduler';
const options = {
  traces: { type: 'string', default: '../shared/traces' },
  runs: { type: 'string', default: '3' },
  only: { type: 'string', default: 'rota,kube,binder' },
  scale: { type: 'string', default: '1' },
};
const { values: flags, positionals: chosen } = parseArgs({ options, allowPositionals: true });

const scaled = (count) => Math.ceil(count * Number(flags.scale));

const rota = ({ sandbox }, role, ...args) =>
  spawnRota(sandbox.supervisor, role, sandbox.kubeconfig, [`--scheduler-name=${schedulerName}`, ...args]);
const START = {
  rota: (stage, config = recommended()) =>
    rota(stage, 'scheduler', `--scheduler-conf=${stage.file('scheduler.yaml', stringify(config))}`),
  kube: (stage) => stage.sandbox.startKubeScheduler({ clientConnection: { qps: QPS, burst: QPS } }),
};
const bind = ({ client }, { metadata: { name } }, node) =>
  client.post(Pods, { name }, 'binding', { metadata: { name }, target: { name: node } });
const machines = (count) => nodes(count, { cpu: 32, memory: '128Gi' });

function gangs(nodeCount, podCount, { apart = false } = {}) {
  const all = Array.from({ length: scaled(podCount / 50) }, (_, index) => {
    const labels = { gang: `g${index}` };
    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: labels } };
    const affinity = apart
      ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } }
      : undefined;
    return gang(labels.gang, 50, { cpu: 1 + (index % 4), memory: '2Gi', labels, affinity, schedulerName });
  });
  return {
    nodes: machines(scaled(nodeCount)),
    groups: all.map(([group]) => group),
    pods: all.flatMap(([, ...pods]) => pods),
  };
}

/** Each pod has a claim of its own for one GPU, as the claim controller would have made it. */
function claims(nodeCount, podCount) {
  const plain = gangs(nodeCount, podCount);
  for (const { metadata, spec } of plain.pods) Object.assign(spec, withClaim(metadata.name));
  const slices = plain.nodes.map(({ metadata }) => gpuSlice(metadata.name, 8));
  return {
    ...plain,
    others: [gpuClass(), ...slices, ...plain.pods.map(({ metadata }) => claim(metadata.name))],
  };
}

/** The two writes that any scheduler must make to a pod's claim, with the devices that Rota chose. */
async function allocate(
  { client },
  { metadata: { name, uid } },
  { metadata: { finalizers }, status: { allocation } },
) {
  await client.patch(ResourceClaims, { name }, { metadata: { finalizers } });
  const status = { allocation, reservedFor: [{ resource: 'pods', name, uid }] };
  await client.patch(ResourceClaims, { name }, { status }, { subresource: 'status' });
}

/** Resolves to the claims by name. */
async function expectAllocated({ client }, pods) {
  const all = await client.list(ResourceClaims);
  const named = new Map(all.map((each) => [each.metadata.name, each]));
  const bound = pods.filter(({ spec }) => spec.nodeName);
  const fault =
    givenTwice(all) ?? bound.map((pod) => whyNotStartable(pod, (name) => named.get(name))).find(Boolean);
  if (fault) throw new Error(fault);
  return named;
}

function trace() {
  const backlog = withoutQuota(loadBacklog(flags.traces));
  for (const { spec } of backlog.pods) spec.schedulerName = schedulerName;
  return backlog;
}

/** Status and events may trail the binds, but must arrive. */
async function untilReported({ client }, pods) {
  const bound = pods.filter(({ spec }) => spec.nodeName);
  const started = new Set(bound.map(({ metadata }) => metadata.annotations[GROUP_NAME]));
  const isReported = ({ metadata, status }) =>
    started.has(metadata.name) ? status?.phase === 'Running' : status?.conditions?.length > 0;
  await until(
    async () => (await client.list(PodGroups)).every(isReported),
    'the status of every group',
    2000,
  );
  const fieldSelector = 'involvedObject.kind=Pod,reason=Scheduled';
  await until(
    async () => (await client.list(Events, { fieldSelector })).length === bound.length,
    'events',
    2000,
  );
}

/** From the start of the process to the last bind. The bare binder repeats Rota's placements. */
function backlog(make) {
  let placed;
  let allocated;
  return (stage, who) => run(stage, who, make());

  async function run(stage, who, { nodes, groups, pods, others = [] }) {
    await stage.create([...nodes, ...others, ...groups, ...pods]);
    await sleep(2000);
    const started = Date.now();
    if (who === 'binder') {
      await inParallel(placed, 64, async (pod) => {
        if (allocated.has(pod.metadata.name)) await allocate(stage, pod, allocated.get(pod.metadata.name));
        await bind(stage, pod, pod.spec.nodeName);
      });
      return { time: Date.now() - started, bound: placed.length };
    }
    const child = await START[who](stage);
    const settled = await stage.settled(pods.length);
    const { bound } = expectRight(await stage.client.list(Nodes), settled.pods);
    const named = await expectAllocated(stage, settled.pods);
    if (who === 'rota') {
      allocated = named;
      placed = settled.pods.filter(({ spec }) => spec.nodeName);
      await untilReported(stage, settled.pods);
    }
    return { time: settled.lastBind - started, bound, ...usageOf(child) };
  }
}

/**
 * From the start of the process to the last bind. Four pods fill each node, and three of them must go for an
 * urgent one. They have no grace period, since no kubelet is there to end it.
 */
async function preemption(stage, who) {
  const hosts = machines(scaled(500));
  const gangsOf = (priorityClassName, size, optionsOn) =>
    hosts.flatMap(({ metadata }, index) =>
      gang(`${priorityClassName}-${index}`, size, {
        priorityClassName,
        schedulerName,
        minMember: 1,
        memory: '2Gi',
        ...optionsOn(metadata.name),
      }),
    );
  await stage.create([...hosts, priorityClass('low', 1), priorityClass('urgent', 10)]);
  await sleep(1000);
  await stage.create([
    ...gangsOf('low', 4, (nodeName) => ({ cpu: 8, nodeName, terminationGracePeriodSeconds: 0 })),
    ...gangsOf('urgent', 1, () => ({ cpu: 24 })),
  ]);
  await sleep(2000);
  const started = Date.now();
  const child = await START[who](stage, recommended('preempt', 'reclaim'));
  await until(() => stage.times().bound.size === hosts.length, 'the urgent pods', 1000);
  const pods = await stage.client.list(Pods);
  expectRight(await stage.client.list(Nodes), pods);
  const time = Math.max(...stage.times().bound.values()) - started;
  return { time, bound: hosts.length, evicted: 5 * hosts.length - pods.length, ...usageOf(child) };
}

/**
 * From the last pod created to the last bound: the median of 21 gangs. Pods are created one by one, as kubectl does.
 * The bare binder sends all eight binds as soon as the last pod exists.
 */
async function oneGang(stage, who) {
  const hosts = machines(100);
  await stage.create(hosts);
  await START[who]?.(stage);
  await sleep(5000);
  const latencies = [];
  for (let round = 0; round < 21; round++) {
    const [group, ...pods] = gang(`g${round}`, 8, { cpu: 1, memory: '2Gi', schedulerName });
    await stage.create([group, ...pods], 1);
    if (who === 'binder') await Promise.all(pods.map((pod) => bind(stage, pod, hosts[round].metadata.name)));
    const last = (times) => Math.max(...pods.map(({ metadata }) => times.get(metadata.name) ?? Infinity));
    await sleep(1000);
    await until(() => last(stage.times().bound) < Infinity, 'the gang');
    const { created, bound } = stage.times();
    latencies.push(last(bound) - last(created));
  }
  const { bound } = expectRight(await stage.client.list(Nodes), await stage.client.list(Pods));
  return { time: median(latencies), bound };
}

/** From the first create to the last bind, with the controller and the scheduler already running. */
async function jobs(stage, who) {
  const template = podTemplate({ cpu: 1, memory: '2Gi' });
  const manifests = Array.from({ length: scaled(2000) }, (_, index) => ({
    apiVersion: who === 'rota' ? 'batch.volcano.sh/v1alpha1' : 'batch/v1',
    kind: 'Job',
    metadata: { name: `job-${index}` },
    spec: who === 'rota' ? { schedulerName, tasks: [{ name: 'main', replicas: 1, template }] } : { template },
  }));
  await stage.create(machines(100));
  // Both sides have the garbage collector, as any cluster does.
  const controllers = who === 'rota' ? [] : ['job'];
  const manager = await stage.sandbox.startControllerManager({ controllers, qps: QPS });
  const children = [who === 'rota' ? await rota(stage, 'controller') : manager, await START[who](stage)];
  await sleep(5000);
  const started = Date.now();
  await stage.create(manifests);
  const { pods, lastBind } = await stage.settled(manifests.length);
  const { bound } = expectRight(await stage.client.list(Nodes), pods);
  if (who === 'rota') await untilReported(stage, pods);
  const [controller, scheduler] = children.map(usageOf);
  const [cpu, memory] = ['cpu', 'memory'].map((key) => controller[key] + scheduler[key]);
  return { time: lastBind - started, bound, cpu, memory };
}

const ALL = ['rota', 'kube', 'binder'];
const PAIR = ['rota', 'kube'];
/** Each ratio: its name, the figure, whose is divided by whose, and which way its target lies. */
const RATIOS = {
  speed: ['speed beside kube-scheduler', 'time', 'kube', 'rota', '≥'],
  rate: ["part of the bare binder's rate", 'time', 'binder', 'rota', '≥'],
  delay: ["time beside the bare binder's", 'time', 'rota', 'binder', '≤'],
  cpu: ['CPU time', 'cpu', 'rota', 'kube', '≤'],
  memory: ['memory', 'memory', 'rota', 'kube', '≤'],
};
const WORKLOADS = {
  gangs: { run: backlog(() => gangs(1000, 5000)), contenders: ALL, speed: 2.8, rate: 0.8 },
  large: {
    run: backlog(() => gangs(5000, 10_000)),
    contenders: ALL,
    speed: 3.1,
    rate: 0.8,
    cpu: 1 / 3,
    memory: 1.5,
  },
  apart: { run: backlog(() => gangs(1000, 5000, { apart: true })), contenders: ALL, speed: 5.2, rate: 0.8 },
  claims: { run: backlog(() => claims(500, 2000)), contenders: ALL, speed: 2 },
  trace: { run: backlog(trace), contenders: ALL, speed: 5.05 },
  preempt: { run: preemption, contenders: PAIR, speed: 3 },
  latency: { run: oneGang, contenders: ['rota', 'binder'], delay: 1.2 },
  jobs: { run: jobs, contenders: PAIR, speed: 0.85 },
};

function describe({ time, bound, evicted, cpu, memory }, name) {
  if (name === 'latency') return `${time.toFixed(1)} ms`;
  const usage = cpu === undefined ? '' : `, ${cpu.toFixed(1)} CPU-s, ${memory.toFixed(0)} MiB`;
  const victims = evicted === undefined ? '' : `, ${evicted} evicted`;
  return `${(time / 1000).toFixed(2)} s, ${bound} pods${victims}, ${((1000 * bound) / time).toFixed(0)} pods/s${usage}`;
}

function verdict(what, ratio, sign, target) {
  const met = sign === '≥' ? ratio >= target : ratio <= target;
  if (!met) process.exitCode = 1;
  console.log(
    `  ${what} ${ratio.toFixed(2)}× (target ${sign} ${target.toFixed(2)}×): ${met ? 'met' : 'MISSED'}`,
  );
}

const unknown = chosen.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown)
  throw new Error(`there is no workload "${unknown}": choose from ${Object.keys(WORKLOADS).join(', ')}`);
const names = chosen.length > 0 ? chosen : Object.keys(WORKLOADS);
const only = flags.only.split(',');
if (!only.includes('rota') || only.some((who) => !ALL.includes(who)))
  throw new Error('--only takes rota, and kube or binder beside it');
// A missing trace should not show only after ten minutes.
if (names.includes('trace')) trace();
console.log(`${describeMachine()}; ${await describeControlPlane()}; median of ${flags.runs}`);
if (flags.scale !== '1') console.log(`At ${flags.scale} of the size for which the targets are set`);

for (const name of names) {
  const { run, contenders: all, ...targets } = WORKLOADS[name];
  const contenders = all.filter((who) => only.includes(who));
  const results = Object.fromEntries(contenders.map((who) => [who, []]));
  console.log(`\n${name}`);
  for (let round = 1; round <= Number(flags.runs); round++) {
    for (const who of contenders) {
      results[who].push(await onStage((stage) => run(stage, who)));
      console.log(`  run ${round}  ${who.padEnd(6)} ${describe(results[who].at(-1), name)}`);
    }
  }
  const middle = (who) =>
    Object.fromEntries(
      Object.keys(results[who][0]).map((key) => [key, median(results[who].map((each) => each[key]))]),
    );
  for (const who of contenders) console.log(`  median ${who.padEnd(6)} ${describe(middle(who), name)}`);
  for (const [ratio, target] of Object.entries(targets)) {
    const [what, key, over, under, sign] = RATIOS[ratio];
    if (results[over] && results[under]) verdict(what, middle(over)[key] / middle(under)[key], sign, target);
  }
}
