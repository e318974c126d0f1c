/** Runs the simulator on objects, as `rota simulate` would on a file of them. */
import { stringify } from 'yaml';
import { parseDuration } from '../../pkg/api/time.ts';
import { loadConfig } from '../../pkg/framework/config.ts';
import { CATALOG } from '../../pkg/scheduler/catalog.ts';
import { readInput } from '../../pkg/simulator/input.ts';
import { simulate } from '../../pkg/simulator/simulate.ts';
import { gang, nodes, pod, queue } from './objects.ts';
import { configWith } from './world.ts';

export const REQUEUEING = configWith({ inqueuetimeout: { 'inqueue-timeout': '1m' } });

export const yamlOf = (objects) =>
  objects
    .flat(2)
    .map((object) => stringify(object))
    .join('---\n');

/** Options for `gang` that make it arrive late. */
export const at = (time) => ({ group: { annotations: { 'rota.sh/submit-at': time } } });

/** Three half-used nodes; `wide` is admitted and fits nowhere, and `small` waits for the quota that it holds. */
export const blockedQueue = (small = {}, wide = {}) => [
  nodes(3, { cpu: 8 }),
  [0, 1, 2].map((n) =>
    pod(`other-${n}`, { cpu: 4, nodeName: `node-${n}`, schedulerName: 'default-scheduler' }),
  ),
  queue('q', { capability: { cpu: 8 } }),
  gang('wide', 1, { cpu: 6, queue: 'q', ...wide }),
  gang('small', 2, { cpu: 2, queue: 'q', ...small }),
];

/** `given` is objects or YAML text. The result also has the `warnings`, and `job(name)`. */
export function simulated(
  given,
  { config = configWith(), duration = '10m', name = 'config', ...settings } = {},
) {
  const input = readInput([{ name: 'in.yaml', text: typeof given === 'string' ? given : yamlOf(given) }]);
  const warnings = new Set(input.warnings);
  const run = simulate(input, name, loadConfig(stringify(config), name, CATALOG), {
    duration: parseDuration(duration),
    warn: (message) => warnings.add(message),
    ...settings,
  });
  return { ...run, warnings: [...warnings], job: (wanted) => run.jobs.find((job) => job.name === wanted) };
}
