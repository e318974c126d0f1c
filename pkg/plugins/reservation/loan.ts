/**
 * Without run times, nothing is known to end before the holder could start, and what has drained stays idle.
 * It is lent to a job that is at least as large, since that gives it back in one piece.
 */
import type { Job } from '../../model/job.ts';
import type { Nodes } from '../../model/nodes.ts';
import type { Loan } from '../../model/reservation.ts';
import { sizeClass } from '../../model/size.ts';

/** What keeps the job to some of the nodes, as text. Empty if nothing does. */
function confinementOf({ tasks, topology }: Job): string {
  const rules = new Set(topology?.mode === 'hard' ? [JSON.stringify(topology)] : []);
  for (const { nodeSelector, nodeAffinity } of new Set([...tasks].map(({ shape }) => shape)))
    for (const rule of [nodeSelector, nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution])
      if (rule && Object.keys(rule).length > 0) rules.add(JSON.stringify(rule));
  return [...rules].sort().join();
}

/** For a reservation that began at `since`. A holder that is small, or declares its run time, lends nothing. */
export function loanOf(holder: Job, nodes: Nodes, since: number, duration: number): Loan | undefined {
  if (duration === 0 || holder.runTime < Infinity || sizeClass(holder, nodes) === 0) return undefined;
  const isFor = (other: Job): boolean => {
    // Jobs that come later would keep the holder waiting for the whole term.
    if (other.priority !== holder.priority || other.createdAt >= since || other.ready) return false;
    if (sizeClass(other, nodes) < sizeClass(holder, nodes)) return false;
    // A job that could go elsewhere must not take the only nodes that the holder can use.
    const confinement = confinementOf(holder);
    return !confinement || confinement === confinementOf(other);
  };
  return { until: since + duration, isFor };
}
