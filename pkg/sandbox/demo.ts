/** `rota sandbox --demo`: a few teams, two GPU models in racks, a made-up week of usage, and a steady flow of jobs. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isFinished, Jobs } from '../api/batch.ts';
import { ConfigMaps, Namespaces, PriorityClasses } from '../api/core.ts';
import { GPU, GPU_MODEL_LABEL, ROOT_QUEUE } from '../api/names.ts';
import { Queues } from '../api/scheduling.ts';
import { DAY, HOUR } from '../api/time.ts';
import { sum } from '../controllers/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { tolerate } from '../kube/errors.ts';
import { modelResource } from '../model/flavors.ts';
import { type Span, spanOf } from '../model/past-use.ts';
import { pack, toConfigMap } from '../usage/record.ts';
import { simulatedNode } from './node.ts';
import { ROOT } from './paths.ts';
import { RESEARCHER } from './researcher.ts';
import { labelsFor, type Tiers } from './topology.ts';

export const DEMO_CONFIG = join(ROOT, 'deploy/examples/demo/scheduler.conf');

const [H100, A100] = ['NVIDIA-H100', 'NVIDIA-A100'];
/** Each block has one model. */
const MODELS = [H100, A100];
const TIERS: Tiers = [
  ['block', MODELS.length],
  ['rack', 3],
];
export const DEMO_SIZE = { nodes: 24, topology: TIERS };
const USER_LABEL = 'example.com/user';
const URGENT = 'urgent';
const SUBMIT_EVERY = 3000;

/** A team submits while its jobs ask for fewer GPUs than its `appetite`. Its users are accounts. */
const TEAMS = [
  {
    name: 'vision',
    parent: 'product',
    h100: 32,
    a100: 24,
    cap: 128,
    appetite: 120,
    users: ['detection', 'video'],
  },
  { name: 'speech', parent: 'product', h100: 32, a100: 32, cap: 96, appetite: 24, users: ['dictation'] },
  {
    name: RESEARCHER.namespace,
    parent: ROOT_QUEUE,
    h100: 32,
    a100: 32,
    cap: 112,
    appetite: 72,
    users: ['language', 'robotics'],
  },
];
type Team = (typeof TEAMS)[number];

const WORK = [
  { name: 'pretrain', pods: 4, gpus: 8, cpu: 48, model: H100, within: 'rack', minutes: 4, odds: 1 },
  { name: 'train', pods: 2, gpus: 8, cpu: 48, within: 'block', minutes: 3, odds: 3 },
  { name: 'finetune', pods: 1, gpus: 4, cpu: 24, minutes: 2, odds: 4 },
  { name: 'sweep', pods: 4, gpus: 2, cpu: 12, model: A100, minutes: 2, odds: 3 },
  { name: 'eval', pods: 1, gpus: 2, cpu: 8, minutes: 0.5, priority: URGENT, odds: 3 },
  { name: 'notebook', pods: 1, gpus: 1, cpu: 4, minutes: 4, odds: 3 },
  // It takes a node's CPUs, and so strands its other GPUs.
  { name: 'decode', pods: 1, gpus: 5, cpu: 62, model: A100, minutes: 4, odds: 1 },
];
type Work = (typeof WORK)[number];
const gpusOf = ({ pods, gpus }: Work): number => pods * gpus;

/** The last is cordoned, as if for repair. */
export function demoNodes() {
  const { nodes } = DEMO_SIZE;
  return Array.from({ length: nodes }, (_, index) => {
    const model = MODELS[Math.floor((index * MODELS.length) / nodes)]!;
    const labels = {
      'kubernetes.io/os': 'linux',
      [GPU_MODEL_LABEL]: model,
      ...labelsFor(TIERS, index, nodes),
    };
    const node = simulatedNode(`node-${index}`, { cpu: 64, memory: '512Gi', [GPU]: 8 }, labels);
    return { ...node, spec: { unschedulable: index === nodes - 1 } };
  });
}

const pick = <T>(items: readonly T[]): T => items[Math.floor(Math.random() * items.length)]!;

function jobOf({ name: team, users }: Team, work: Work, serial: number) {
  const { name, pods, gpus, cpu, model, within, minutes, priority: priorityClassName } = work;
  const runTime = `${Math.round(minutes * 60 * (0.6 + 0.8 * Math.random()))}s`;
  const resources = { requests: { cpu: `${cpu}`, memory: `${32 * gpus}Gi` }, limits: { [GPU]: `${gpus}` } };
  const template = {
    metadata: { annotations: { 'rota.sh/run-time': runTime } },
    spec: {
      restartPolicy: 'Never',
      nodeSelector: model ? { [GPU_MODEL_LABEL]: model } : undefined,
      containers: [{ name: 'main', image: 'busybox', resources }],
    },
  };
  return {
    metadata: { name: `${name}-${serial}`, namespace: team, labels: { [USER_LABEL]: pick(users) } },
    spec: {
      queue: team,
      priorityClassName,
      networkTopology: within ? { mode: 'hard' as const, highestTierName: within } : undefined,
      runningEstimate: runTime,
      ttlSecondsAfterFinished: 120,
      tasks: [{ name: 'worker', replicas: pods, template }],
    },
  };
}

/** One day of the record, busier by day than by night. */
function pastDay(from: number, to: number): Span[] {
  const spans: Span[] = [];
  for (let at = from; at < to; at += HOUR)
    for (const [index, { name, h100, a100, users }] of TEAMS.entries())
      for (const user of users) {
        const busy = 0.7 + 0.2 * Math.sin((2 * Math.PI * at) / DAY) + 0.15 * Math.sin(at / DAY + 2 * index);
        const gpus = Math.round((((h100 + a100) * busy) / users.length) * (0.8 + 0.4 * Math.random()));
        const consumer = { queue: name, namespace: name, user, model: pick(MODELS), borrowed: false };
        const amounts = new Map(Object.entries({ [GPU]: gpus, cpu: 6000 * gpus, memory: 2 ** 35 * gpus }));
        spans.push(spanOf({ consumer, amounts }, at, Math.min(to, at + HOUR)));
      }
  return spans;
}

/** To be called before the scheduler starts, as that reads the record of usage once. */
export async function setUpDemo(client: KubeClient, rotaNamespace: string): Promise<void> {
  const shareOf = (teams: Team[]) => ({
    [modelResource(GPU, H100)]: `${sum(teams, ({ h100 }) => h100)}`,
    [modelResource(GPU, A100)]: `${sum(teams, ({ a100 }) => a100)}`,
  });
  const inProduct = TEAMS.filter(({ parent }) => parent === 'product');
  await client.create(PriorityClasses, { metadata: { name: URGENT }, value: 1000 });
  await client.create(Queues, { metadata: { name: 'product' }, spec: { deserved: shareOf(inProduct) } });
  for (const team of TEAMS) {
    const { name, parent, cap } = team;
    await client.create(Namespaces, { metadata: { name } }).catch(tolerate(409));
    await client.create(Queues, {
      metadata: { name },
      spec: { parent, deserved: shareOf([team]), capability: { [GPU]: `${cap}` } },
    });
  }
  const now = Date.now();
  for (let from = now - (now % DAY) - 7 * DAY; from < now; from += DAY) {
    const to = Math.min(now, from + DAY - 1);
    const { metadata, ...content } = toConfigMap(pack(pastDay(from, to), from, to));
    await client.create(ConfigMaps, { metadata: { ...metadata, namespace: rotaNamespace }, ...content });
  }
}

/** Keeps each team's jobs near its appetite, until the signal. The teams take turns, and begin with one job of each kind. */
export async function submitDemoJobs(client: KubeClient, signal: AbortSignal): Promise<void> {
  const lots = WORK.flatMap((work) => Array.from({ length: work.odds }, () => work));
  for (let serial = 0; !signal.aborted; await sleep(SUBMIT_EVERY, undefined, { signal }).catch(() => {})) {
    const left = new Map(TEAMS.map((team) => [team.name, team.appetite]));
    const spend = (team: string, work: Work) => left.set(team, (left.get(team) ?? 0) - gpusOf(work));
    for (const { metadata, status } of await client.list(Jobs)) {
      const work = WORK.find(({ name }) => metadata.name.startsWith(`${name}-`));
      if (work && !isFinished(status?.state?.phase)) spend(metadata.namespace!, work);
    }
    const hungry = () => TEAMS.filter(({ name }) => left.get(name)! > 0 && !signal.aborted);
    while (hungry().length > 0)
      for (const team of hungry()) {
        const work = WORK[serial] ?? pick(lots.filter((each) => gpusOf(each) <= left.get(team.name)!));
        await client.create(Jobs, jobOf(team, work, ++serial)).catch(tolerate(409));
        spend(team.name, work);
      }
  }
}
