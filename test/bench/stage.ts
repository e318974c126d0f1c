/** What the benchmarks on a real control plane share: a fresh sandbox, its audit trail, and checks of its state. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir, totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Jobs } from '../../pkg/api/batch.ts';
import { defineKind, Nodes, Pods, PriorityClasses } from '../../pkg/api/core.ts';
import { DeviceClasses, ResourceClaims, ResourceSlices } from '../../pkg/api/resource.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { startSandbox } from '../../pkg/sandbox/sandbox.ts';

const KINDS = [
  DeviceClasses,
  ResourceSlices,
  ResourceClaims,
  Nodes,
  Pods,
  PriorityClasses,
  PodGroups,
  Jobs,
  defineKind('batch/v1', 'Job', 'jobs', 'Namespaced'),
];

/** The API server notes when it stored a pod or a bind. A watch would load it, and more so beside a protobuf client. */
const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', verbs: ['create'], resources: [{ group: '', resources: ['pods', 'pods/binding'] }] },
  ],
};

export async function inParallel(items, width, work) {
  const next = items.values();
  await Promise.all(
    Array.from({ length: width }, async () => {
      for (const item of next) await work(item);
    }),
  );
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function until(condition, what, interval = 200) {
  for (const deadline = Date.now() + 900_000; !(await condition()); await sleep(interval))
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
}

/**
 * The backlog with groups that state no minResources, and so hold no quota while they wait, like kube-scheduler's
 * pods. The default config never requeues: admitted groups that fit no node would keep the others out for good.
 */
export const withoutQuota = ({ groups, ...rest }) => ({
  ...rest,
  groups: groups.map((group) => ({ ...group, spec: { ...group.spec, minResources: undefined } })),
});

class Stage {
  constructor(sandbox, trail) {
    this.sandbox = sandbox;
    this.client = sandbox.client;
    this.trail = trail;
  }

  /** Writes a file that lasts as long as the stage, and returns its path. */
  file(name, text) {
    const path = join(dirname(this.trail), name);
    writeFileSync(path, text);
    return path;
  }

  create(manifests, width = 32) {
    const kindOf = (object) =>
      KINDS.find((each) => each.kind === object.kind && each.apiVersion === object.apiVersion);
    return inParallel(manifests, width, (object) => this.client.create(kindOf(object), object));
  }

  /** When each pod was `created` and `bound`, by name, in milliseconds. */
  times() {
    const times = { created: new Map(), bound: new Map() };
    for (const line of readFileSync(this.trail, 'utf8').split('\n').slice(0, -1)) {
      const { objectRef, responseStatus, stageTimestamp } = JSON.parse(line);
      const at = Date.parse(stageTimestamp) + Number(stageTimestamp.slice(23, 26)) / 1000;
      if (responseStatus.code === 201)
        times[objectRef.subresource ? 'bound' : 'created'].set(objectRef.name, at);
    }
    return times;
  }

  /** Waits until each of so many pods is bound or says why not. Resolves to the pods, and the time of the last bind. */
  async settled(count) {
    const isDecided = ({ spec, status }) =>
      spec.nodeName || status.conditions?.some(({ type }) => type === 'PodScheduled');
    const size = () => statSync(this.trail).size;
    const start = size();
    await until(() => size() > start || this.times().bound.size > 0, 'the first bind', 1000);
    // A list is heavy, so none is made while binds still arrive.
    for (let quiet = 3000; ; quiet = 10_000) {
      await until(() => Date.now() - statSync(this.trail).mtimeMs > quiet, 'the binds to end');
      const before = size();
      const pods = await this.client.list(Pods);
      if (pods.length === count && pods.every(isDecided) && size() === before)
        return { pods, lastBind: Math.max(...this.times().bound.values()) };
      await sleep(2000);
    }
  }
}

/** Runs `work` on a fresh sandbox whose nodes start no pods. */
export async function onStage(work) {
  const directory = mkdtempSync(join(tmpdir(), 'rota-bench-'));
  const [policy, trail] = [join(directory, 'policy.json'), join(directory, 'trail')];
  writeFileSync(policy, JSON.stringify(POLICY));
  const apiServerFlags = {
    'audit-policy-file': policy,
    'audit-log-path': trail,
    'audit-log-maxsize': 10_000,
  };
  const sandbox = await startSandbox({ simulate: false, apiServerFlags });
  try {
    return await work(new Stage(sandbox, trail));
  } finally {
    await sandbox.stop();
    rmSync(directory, { recursive: true });
  }
}

/** CPU seconds so far, and the peak of resident memory in MiB. Linux only. */
export function usageOf({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  const peak = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
  return { cpu: (Number(user) + Number(system)) / 100, memory: Number(peak) / 1024 };
}

export function describeMachine() {
  return `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;
}

export async function describeControlPlane() {
  const version = async (name) =>
    execFileSync(await findBinary(name), ['--version'], { encoding: 'utf8' }).split('\n')[0];
  return `${await version('kube-apiserver')}, ${await version('etcd')}`;
}
