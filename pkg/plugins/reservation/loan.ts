/**
 * Without run times, nothing is known to end before the holder could start, and what has drained stays idle.
 * It is lent to a gang that is at least as large, for pods about as large, since that gives it back in one piece.
 */
import type { Amounts } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { Nodes } from '../../model/nodes.ts';
import type { Loan } from '../../model/reservation.ts';
import { sizeClass, typicalNode } from '../../model/size.ts';

/** What keeps the job to some of the nodes, as text. Empty if nothing does. */
function confinementOf({ tasks, topology }: Job): string {
  const rules = new Set(topology?.mode === 'hard' ? [JSON.stringify(topology)] : []);
  for (const { nodeSelector, nodeAffinity } of new Set([...tasks].map(({ shape }) => shape)))
    for (const rule of [nodeSelector, nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution])
      if (rule && Object.keys(rule).length > 0) rules.add(JSON.stringify(rule));
  return [...rules].sort().join();
}

/** The request of its pods that is the largest part of a node. Undefined without pods. */
function largestRequest({ tasks }: Job, node: Amounts): [resource: string, amount: number] | undefined {
  const requests = [...new Set([...tasks].map(({ shape }) => shape))].flatMap(({ charge }) => [...charge]);
  const part = ([resource, amount]: [string, number]): number => amount / (node.get(resource) ?? Infinity);
  return requests.sort((a, b) => part(b) - part(a))[0];
}

/** For a reservation that began at `since`. A holder that is small, or declares its run time, lends nothing. */
export function loanOf(holder: Job, nodes: Nodes, since: number, duration: number): Loan | undefined {
  if (duration === 0 || holder.runTime < Infinity || sizeClass(holder, nodes) === 0) return undefined;
  const isFor = (other: Job, charge: Amounts): boolean => {
    // Jobs that come later would keep the holder waiting for the whole term.
    if (other.priority !== holder.priority || other.createdAt >= since || other.ready) return false;
    if (sizeClass(other, nodes) < sizeClass(holder, nodes)) return false;
    const [resource = '', amount = -1] = largestRequest(holder, typicalNode(nodes)) ?? [];
    if ((charge.get(resource) ?? 0) <= amount / 2) return false;
    // A job that could go elsewhere must not take the only nodes that the holder can use.
    const confinement = confinementOf(holder);
    return !confinement || confinement === confinementOf(other);
  };
  return { until: since + duration, isFor };
}
