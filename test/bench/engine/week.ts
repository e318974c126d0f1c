/** `rota simulate` on 1,000 nodes of 8 GPUs. Most jobs arrive by day, faster than they can run. */
import { Scheduler } from '../../../dist/pkg/scheduler/scheduler.js';
import { readInput } from '../../../dist/pkg/simulator/input.js';
import { simulate } from '../../../dist/pkg/simulator/simulate.js';
import { gang, nodes, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { jobsOf } from '../workload.ts';
import { clock, load, times } from './rig.ts';

const DAY = 86_400;
const JOBS_A_WEEK = 50_000;
const GPUS = 8000;
/** A day's jobs arrive within this part of it, and ask for as much as the cluster can do in the whole day. */
const BUSY_PART = 1 / 3;

function workload(count, days) {
  const jobs = jobsOf({ seconds: 100 * count }).slice(0, count);
  const asked = jobs.reduce((sum, { pods, gpu, runTime }) => sum + pods * gpu * runTime, 0);
  const stretch = (GPUS * days * DAY) / asked;
  const manifests = jobs.map(({ pods, gpu, user, runTime }, index) => {
    const day = (days * index) / count;
    const submittedAt = Math.floor(DAY * (Math.floor(day) + (day % 1) * BUSY_PART));
    return gang(`job-${index}`, pods, {
      namespace: `user-${user}`,
      queue: `queue-${user % 3}`,
      gpu,
      cpu: 6 * gpu,
      runTime: `${Math.ceil(runTime * stretch)}s`,
      group: { annotations: { 'rota.sh/submit-at': `${submittedAt}s` } },
    });
  });
  const cluster = nodes(GPUS / 8, { cpu: 64, memory: '512Gi', gpu: 8 });
  return [cluster, times(3, (index) => queue(`queue-${index}`)), ...manifests].flat();
}

function week(count) {
  const days = Math.ceil((7 * count) / JOBS_A_WEEK);
  const text = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: workload(count, days) });
  const seen = { work: 0, cycles: 0, mostWaiting: 0 };
  const { cycle } = Scheduler.prototype;
  Scheduler.prototype.cycle = function (...args) {
    seen.cycles++;
    seen.work = this.engine.placement.work;
    seen.mostWaiting = Math.max(seen.mostWaiting, this.cluster.waiting.size);
    return cycle.apply(this, args);
  };
  const start = clock();
  simulate(readInput([{ name: 'week.json', text }]), 'week', load(recommended()), {
    duration: days * DAY * 1000,
  });
  return { time: clock() - start, ...seen };
}

export const WEEK = {
  week: {
    what: 'jobs simulated on 1,000 nodes, at 50,000 a week',
    sizes: [7000, JOBS_A_WEEK],
    runs: 1,
    run: week,
    targets: { time: 120_000 },
  },
};
