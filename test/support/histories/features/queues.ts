/** Leaf queues with weights, shares, caps and FIFO. Some have the parent `team`. */
import { queue } from '../../objects.ts';
import { between, oneIn, pick } from '../arbitraries.ts';

export const queues = {
  fields: {
    settings: { teamCap: oneIn(3, between(4, 16)) },
    queue: {
      weight: oneIn(2, between(2, 3)),
      cap: oneIn(2, between(3, 16)),
      deserved: between(0, 8),
      deservedGpus: oneIn(3, between(0, 2)),
      nested: oneIn(3),
      fifo: oneIn(4),
    },
    job: { queue: between(0, 2) },
  },
  options: {
    queue: ({ weight = 1, cap, deserved = 0, deservedGpus, nested, fifo }) => ({
      weight,
      capability: cap && { cpu: cap },
      deserved: { cpu: Math.min(deserved, cap ?? Infinity), gpu: deservedGpus },
      parent: nested && 'team',
      dequeueStrategy: fifo && 'fifo',
    }),
  },
  start(run) {
    const { teamCap } = run.settings;
    if (run.history.queues.some(({ nested }) => nested)) {
      const deserved = { cpu: Math.min(8, teamCap ?? 8) };
      run.world.apply(queue('team', { deserved, capability: teamCap && { cpu: teamCap } }));
      run.note(`queue team: ${JSON.stringify({ deserved: deserved.cpu, cap: teamCap })}`);
    }
    for (const [index, fields] of run.history.queues.entries()) {
      run.world.apply(queue(`q${index}`, run.optionsFor('queue', fields)));
      run.note(`queue q${index}: ${JSON.stringify(fields)}`);
    }
  },
};

export const queueNameOf = ({ history }, job) => `q${pick([...history.queues.keys()], job.queue ?? 0)}`;
