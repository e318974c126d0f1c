/** Replays a history, and tells in order what happened. */
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { START } from '../world.ts';
import { CHECKS } from './checks/index.ts';
import { nameOf } from './cluster.ts';
import { Run } from './run.ts';

function clock(now) {
  const hours = String(Math.floor((now - START) / 3_600_000)).padStart(2, '0');
  return `${hours}:${new Date(now - START).toISOString().slice(14, 21)}`;
}

function waitIn(object) {
  const wait = object?.status?.conditions?.find(
    ({ type, status }) => type === 'Unschedulable' && status === 'True',
  );
  return wait && `waits (${wait.reason}): ${wait.message}`;
}

const reservationIn = (group) => {
  const { 'scheduler.rota.sh/reserved-at': at, 'scheduler.rota.sh/reserved-nodes': nodes = 'quota only' } =
    group?.metadata.annotations ?? {};
  return at ? `has a reservation: ${nodes}` : 'has no reservation';
};

/** A line is told whenever one of these gives a new text for an object. */
const ASPECTS = new Map([
  [
    Pods,
    [
      (pod) => pod && 'is created',
      (pod) => pod?.status?.nominatedNodeName && `is nominated to ${pod.status.nominatedNodeName}`,
      (pod) => pod?.spec.nodeName && `is bound to ${pod.spec.nodeName}`,
      (pod) => ({ Succeeded: 'succeeds', Failed: 'fails' })[pod?.status?.phase],
      (pod) => (pod ? pod.metadata.deletionTimestamp && 'is terminating' : 'is gone'),
    ],
  ],
  [PodGroups, [(group) => `is ${group?.status?.phase ?? 'Pending'}`, waitIn, reservationIn]],
]);

/** Returns the run, and its lines. Those of steps and failures stand out to the left. */
export function replay(history) {
  const lines = [];
  const tell = (text) => lines.push(`${clock(run.world.now)} ${text}`);
  const narrator = {
    name: 'timeline',
    watch: () => ({
      cycle({ evictions, requeues }) {
        const onBehalf = (job) => (job ? ` for ${job.name}` : '');
        for (const { task, reason, plan } of evictions)
          tell(`    ${task.name} is evicted (${reason})${onBehalf(plan?.claimant)}`);
        for (const { job, reason, waiter } of requeues)
          tell(`    ${job.name} is requeued (${reason})${onBehalf(waiter)}`);
      },
    }),
  };
  const run = new Run(history, [narrator, ...CHECKS]);
  run.onNote = tell;
  run.world.api.listeners.unshift((kind, before, after) => {
    for (const describe of ASPECTS.get(kind) ?? []) {
      const text = describe(after);
      if (text && text !== describe(before)) tell(`    ${nameOf(after ?? before)} ${text}`);
    }
  });
  const { actions, tiers } = run.config;
  const plugins = tiers.flatMap((tier) => tier.plugins.map(({ name }) => name));
  tell(`${history.settings.custom ? 'custom' : 'recommended'} config: ${actions}; ${plugins.join(', ')}`);
  tell(`settings: ${JSON.stringify(history.settings)}`);
  return { run: run.play(), lines };
}

/** The timeline up to the failure of one property, with the middle of a long one left out. */
export function storyOf(history, property, most = 80) {
  const { lines } = replay(history);
  const story = lines.slice(0, lines.findIndex((line) => line.includes(`FAILED "${property}"`)) + 1);
  if (story.length > most)
    story.splice(most - 20, story.length - most, `… ${story.length - most} more lines`);
  return story.join('\n');
}
