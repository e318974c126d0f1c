/** The series of Volcano's dashboards that time the scheduler's work, under Volcano's names and in its units. */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { Stopwatch, Timer } from '../framework/engine.ts';
import type { Outcome } from '../framework/outcome.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';

const MILLISECONDS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 5000];
const WAITS = [10, 100, 1000, 10_000, 60_000, 300_000, 1_800_000, 3_600_000, 21_600_000, 86_400_000];
/** Only so many jobs have a series of their own: those whose pods were bound last. */
export const MAX_JOB_SERIES = 500;

function timed(run: () => void): number {
  const start = performance.now();
  run();
  return performance.now() - start;
}

export function createTimings(registry: Registry, now: () => number) {
  const registers = [registry];
  const histogram = (name: string, help: string, buckets: number[], ...labelNames: string[]) =>
    new Histogram({ name: `volcano_${name}_milliseconds`, help, buckets, labelNames, registers });
  const cycles = histogram('e2e_scheduling_latency', 'The time that a cycle takes.', MILLISECONDS);
  const actions = histogram(
    'action_scheduling_latency',
    'The time that an action takes.',
    MILLISECONDS,
    'action',
  );
  const openings = histogram(
    'open_session_duration',
    'The time before the first action of a cycle.',
    MILLISECONDS,
  );
  const plugins = histogram(
    'plugin_scheduling_latency',
    'The time that a plugin takes to open or close a session.',
    MILLISECONDS,
    'plugin',
    'OnSession',
  );
  const stages = histogram(
    'scheduling_stage_duration',
    "From the choice of a pod's node to its bind.",
    MILLISECONDS,
    'stage',
  );
  const podWaits = histogram('task_scheduling_latency', "From a pod's creation to its bind.", WAITS, 'stage');
  const jobWaits = histogram(
    'e2e_job_scheduling_latency',
    "From a PodGroup's creation to each bind of its pods.",
    WAITS,
  );
  const attempts = new Counter({
    name: 'volcano_total_preemption_attempts',
    help: 'Times that preempt looked for victims.',
    registers,
  });
  const victims = new Gauge({
    name: 'volcano_pod_preemption_victims',
    help: 'Pods that preempt chose in the last cycle in which it looked for any.',
    registers,
  });

  const decidedAt = new WeakMap<Task, number>();
  /** The job that was bound longest ago comes first. */
  const latest = new Map<Job, { uid: string; wait: number }>();
  new Gauge({
    name: 'volcano_e2e_job_scheduling_duration',
    help: `Milliseconds from a PodGroup's creation to its latest bind, for the last ${MAX_JOB_SERIES} to have one.`,
    labelNames: ['job_name', 'job_namespace', 'queue'],
    registers,
    collect() {
      this.reset();
      for (const [job, { uid, wait }] of latest) {
        if (job.uid !== uid) latest.delete(job);
        else this.set({ job_name: job.name, job_namespace: job.namespace, queue: job.queue!.name }, wait);
      }
    },
  });

  const timer: Timer = (action, run) => actions.observe({ action }, timed(run));
  const stopwatch: Stopwatch = {
    open: (run) => openings.observe(timed(run)),
    plugin: (plugin, hook, run) =>
      plugins.observe(
        { plugin, OnSession: hook === 'sessionOpen' ? 'OnSessionOpen' : 'OnSessionClose' },
        timed(run),
      ),
  };

  return {
    cycle(run: (timer: Timer, stopwatch: Stopwatch) => Outcome): Outcome {
      const start = performance.now();
      const outcome = run(timer, stopwatch);
      cycles.observe(performance.now() - start);
      const time = now();
      for (const tasks of outcome.binds) for (const task of tasks) decidedAt.set(task, time);
      const tries = outcome.evictionAttempts.filter((action) => action === 'preempt').length;
      attempts.inc(tries);
      if (tries > 0) victims.set(outcome.evictions.filter(({ reason }) => reason === 'Preempted').length);
      return outcome;
    },
    bound(task: Task): void {
      const [{ job }, time] = [task, now()];
      podWaits.observe({ stage: 'Bound' }, time - task.createdAt);
      stages.observe({ stage: 'Bind' }, time - (decidedAt.get(task) ?? time));
      if (!job?.group) return;
      jobWaits.observe(time - job.createdAt);
      latest.delete(job);
      latest.set(job, { uid: job.uid, wait: time - job.createdAt });
      if (latest.size > MAX_JOB_SERIES) latest.delete(latest.keys().next().value!);
    },
  };
}
