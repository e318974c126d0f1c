/**
 * The yardstick for waits: EASY backfill, as in Slurm, with exact run times. Jobs go oldest first, by best
 * fit, and to plain nodes before fast ones. The first job that has to wait gets a start time, and later
 * ones start only if it can keep that time. It counts GPUs alone, which are what `workload.ts` runs out of.
 */
import { CAP, NODES } from './workload.ts';

/** A node for each pod, beside these running jobs. Undefined if room or quota is lacking. */
function place(job, running) {
  const free = NODES.map(({ gpu }) => gpu);
  let quota = CAP;
  for (const other of running) {
    for (const node of other.nodes) free[node] -= other.gpu;
    if (other.queue === job.queue) quota -= other.pods * other.gpu;
  }
  if (quota < job.pods * job.gpu) return undefined;
  const nodes = [];
  while (nodes.length < job.pods) {
    const [best] = [...NODES.keys()]
      .filter((node) => free[node] >= job.gpu && (NODES[node].fast || !job.pinned))
      .sort((a, b) => NODES[a].fast - NODES[b].fast || free[a] - free[b]);
    if (best === undefined) return undefined;
    free[best] -= job.gpu;
    nodes.push(best);
  }
  return nodes;
}

/** Gives what `simulate` would: each job's times in seconds, and the part of the GPUs that was used. */
export function easy(jobs, seconds) {
  const results = new Map(jobs.map((job) => [job, { ...job, startedAt: null }]));
  const arriving = jobs.toReversed();
  let [running, waiting, used] = [[], [], 0];
  const after = (time) => running.filter(({ end }) => end > time);
  for (let now = 0; now < seconds; ) {
    running = after(now);
    while (arriving.at(-1)?.submittedAt <= now) waiting.push(arriving.pop());
    let first;
    waiting = waiting.filter((job) => {
      const started = { ...job, nodes: place(job, running), end: now + job.runTime };
      if (!started.nodes) {
        const ends = first ? [] : running.map(({ end }) => end).sort((a, b) => a - b);
        first ??= { job, at: ends.find((end) => place(job, after(end))) };
        return true;
      }
      if (first && started.end > first.at && !place(first.job, [...after(first.at), started])) return true;
      running.push(started);
      results.get(job).startedAt = now;
      used += job.pods * job.gpu * (Math.min(started.end, seconds) - now);
      return false;
    });
    now = Math.min(arriving.at(-1)?.submittedAt ?? seconds, ...running.map(({ end }) => end));
  }
  const gpus = NODES.reduce((sum, { gpu }) => sum + gpu, 0);
  return { jobs: [...results.values()], used: used / gpus / seconds };
}
