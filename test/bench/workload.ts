/**
 * Prints a seeded day of work for `rota simulate`: `tsx test/bench/workload.ts [SEED] [PINNED]`.
 * 16 nodes of 8 GPUs, of which 4 are `fast`; two queues capped at 64 GPUs; 6 users; a load of 85%.
 * PINNED (0.25) is the part of the jobs that run on fast nodes only.
 */
import { fileURLToPath } from 'node:url';
import { gang, nodes, queue } from '../support/objects.ts';

const LOAD = 0.85;
const GPUS = 128;
export const CAP = GPUS / 2;
export const NODES = Array.from({ length: 16 }, (_, index) => ({ gpu: 8, fast: index >= 12 }));
/** Run times are log-normal. */
const MEDIAN_SECONDS = 1200;
const SIGMA = 0.8;
const SIZES = [
  { part: 0.5, pods: 1, gpu: 1 },
  { part: 0.2, pods: 2, gpu: 1 },
  { part: 0.14, pods: 1, gpu: 4 },
  { part: 0.1, pods: 1, gpu: 8 },
  { part: 0.04, pods: 2, gpu: 8 },
  { part: 0.02, pods: 4, gpu: 8 },
];

export function jobsOf({ seed = 1, pinned = 0.25, seconds = 86_400 } = {}) {
  // Park and Miller's generator. Small seeds start alike, so the first draws are dropped.
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  for (let draw = 0; draw < 10; draw++) random();
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  const pick = (chance, [size, ...rest] = SIZES) =>
    chance < size.part || !rest[0] ? size : pick(chance - size.part, rest);
  const meanGpus = SIZES.reduce((sum, { part, pods, gpu }) => sum + part * pods * gpu, 0);
  const meanGap = (meanGpus * MEDIAN_SECONDS * Math.exp(SIGMA ** 2 / 2)) / (LOAD * GPUS);

  const jobs = [];
  for (let time = 0; time < seconds; time += meanGap * Math.log(1 / random())) {
    const { pods, gpu } = pick(random());
    const user = Math.floor(6 * random());
    const runTime = Math.ceil(MEDIAN_SECONDS * Math.exp(SIGMA * normal()));
    const [submittedAt, queue] = [Math.floor(time), user < 3 ? 'a' : 'b'];
    jobs.push({ pods, gpu, user, queue, runTime, submittedAt, pinned: random() < pinned });
  }
  return jobs;
}

/** With `declared`, pods state their run time in `activeDeadlineSeconds`. */
export function workload({ declared = false, ...options } = {}) {
  const size = { cpu: 64, memory: '512Gi', gpu: 8 };
  return [
    nodes(12, { ...size, prefix: 'plain' }),
    nodes(4, { ...size, prefix: 'fast', labels: { pool: 'fast' } }),
    ['a', 'b'].map((name) => queue(name, { capability: { gpu: CAP } })),
    ...jobsOf(options).map(({ pods, gpu, user, queue, runTime, submittedAt, pinned }, index) =>
      gang(`${pinned ? 'pinned' : 'free'}-${index}`, pods, {
        namespace: `user-${user}`,
        queue,
        gpu,
        cpu: 6 * gpu,
        runTime: `${runTime}s`,
        activeDeadlineSeconds: declared ? runTime : undefined,
        nodeSelector: pinned ? { pool: 'fast' } : undefined,
        group: { annotations: { 'rota.sh/submit-at': `${submittedAt}s` } },
      }),
    ),
  ].flat();
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [seed, pinned] = process.argv.slice(2).map(Number);
  console.log(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: workload({ seed, pinned }) }));
}
