/** Places by the measured load of nodes, where other plugins go by requests. */
import { z } from 'zod';
import type { Load } from '../api/load.ts';
import { parseQuantity } from '../api/quantity.ts';
import { definePlugin, number } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import { REARRANGED } from '../model/wait.ts';
import type { Scorer } from '../placement/rules.ts';
import { section, weight } from './arguments.ts';

const between = (min: number, max: number, initial: number) =>
  number(z.number().min(min).max(max)).prefault(initial);

/** A bare integer counts in `unit`. */
const quantity = (resource: string, unit: string) =>
  z.unknown().transform((value, context) => {
    try {
      return parseQuantity(resource, String(value).trim().replace(/^\d+$/, `$&${unit}`));
    } catch (error) {
      context.addIssue((error as Error).message);
      return z.NEVER;
    }
  });

const args = z.strictObject({
  'usage.weight': weight.prefault(5).describe('The weight of this plugin.'),
  'cpu.weight': weight.prefault(1).describe('The weight of CPU.'),
  'memory.weight': weight.prefault(1).describe('The weight of memory.'),
  thresholds: section({ cpu: between(0, 100, 80), mem: between(0, 100, 80) }).describe(
    'A node whose load is above either percentage takes no pod: cpu (80), mem (80).',
  ),
  estimator: section({
    request_ratio: between(0, 1, 0.7),
    burst_ratio: between(0, 1, 0),
    risk_threshold: between(0, 1, 0.6),
    risk_factor: between(1, 1000, 1.2),
    be_cpu: quantity('cpu', 'm').prefault('250m'),
    be_mem: quantity('memory', 'Mi').prefault('200Mi'),
  }).describe(
    'What a pod that is too new to be measured counts as: request_ratio (0.7), burst_ratio (0), risk_threshold (0.6), risk_factor (1.2), be_cpu (250m), be_mem (200Mi).',
  ),
});
type Arguments = z.output<typeof args>;

function scorerOf(given: Arguments): Scorer {
  const { estimator, 'cpu.weight': cpuWeight, 'memory.weight': memoryWeight } = given;
  const estimate = (shape: Shape, resource: keyof Load, factor: number): number => {
    const request = shape[resource];
    if (request === 0) return factor * (resource === 'cpu' ? estimator.be_cpu : estimator.be_mem);
    const limit = Math.max(request, shape.limits[resource]);
    return Math.min(
      limit,
      factor * (request * estimator.request_ratio + (limit - request) * estimator.burst_ratio),
    );
  };
  const score = (node: NodeInfo): number => {
    const { load } = node;
    // A node without a measurement must not look idle.
    if (!load || cpuWeight + memoryWeight === 0) return 0;
    const unmeasured = [...node.tasks].filter((task) => (task.startedAt ?? Infinity) > load.coversUntil);
    const part = (resource: keyof Load, factor: number): number => {
      const added = unmeasured.reduce((sum, task) => sum + estimate(task.shape, resource, factor), 0);
      return Math.min(1, load[resource] + added / Math.max(1, node[resource].offered));
    };
    const weighted = (factor: number): number =>
      (cpuWeight * part('cpu', factor) + memoryWeight * part('memory', factor)) / (cpuWeight + memoryWeight);
    const plain = weighted(1);
    return (
      100 *
      given['usage.weight'] *
      (1 - (plain >= estimator.risk_threshold ? weighted(estimator.risk_factor) : plain))
    );
  };
  return {
    score,
    addScores(columns, scores) {
      const { values } = columns.of('usage', score);
      for (let index = 0; index < scores.length; index++) scores[index]! += values[index]!;
    },
  };
}

export const usage = definePlugin({
  name: 'usage',
  description: "Avoids nodes with a high measured load, which comes from the source in the config's metrics.",
  args,
  create(given) {
    const { cpu, mem } = given.thresholds;
    const scorers = [scorerOf(given)];
    const reason = `with a measured load above ${cpu}% cpu or ${mem}% memory`;
    const allows = ({ load }: NodeInfo): boolean =>
      !load || (load.cpu <= cpu / 100 && load.memory <= mem / 100);
    let known: { of: unknown; layout: number; nodes: NodeInfo[] } | undefined;
    let changes = 0;
    const overloaded = ({ cluster: { nodes } }: Session): NodeInfo[] => {
      if (known?.of !== nodes.loads || known.layout !== nodes.layout) {
        known = { of: nodes.loads, layout: nodes.layout, nodes: nodes.list.filter((node) => !allows(node)) };
        changes++;
      }
      return known.nodes;
    };
    let announced = new Set<NodeInfo>();
    return {
      sessionOpen(session) {
        // A preemptor's plan may count on a node that has just become overloaded.
        const nodes = overloaded(session);
        if (nodes.some((node) => !announced.has(node))) session.cluster.wakeups.raise(REARRANGED);
        announced = new Set(nodes);
      },
      shapeScorers: () => scorers,
      taskFilters(task, session) {
        const nodes = overloaded(session);
        // Today's load says nothing of a node whose pods have ended, so a reservation may drain it.
        if (nodes.length === 0 || session.stage === 'drained') return undefined;
        session.retryUnless(task.job!, `overloaded ${changes}`, () => !nodes.some(allows));
        return [{ reason, allows }];
      },
      metrics(session) {
        const { list } = session.cluster.nodes;
        const unmeasured = list.filter((node) => !node.load).length;
        const { length } = overloaded(session);
        return Object.entries({
          unmeasured,
          overloaded: length,
          normal: list.length - unmeasured - length,
        }).map(([state, value]) => ({
          name: 'rota_usage_nodes',
          help: 'Nodes, by their measured load.',
          labels: { state },
          value,
        }));
      },
    };
  },
});
