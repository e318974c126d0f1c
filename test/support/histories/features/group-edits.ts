/** Edits of a PodGroup, whether its job waits, runs or is being evicted. */
import fc from 'fast-check';
import { PodGroups } from '../../../../pkg/api/scheduling.ts';
import { between, oneOf, pick, position } from '../arbitraries.ts';
import { queueNameOf } from './queues.ts';

/** Jobs count from the latest, which is the likeliest to be in flight. */
const edit = (to, specOf) => ({
  value: () => fc.record({ job: fc.oneof(fc.constant(0), position), to }),
  play(run, { job: index = 0, to: value }) {
    const job = pick([...run.jobs.values()].reverse(), index);
    const spec = job && specOf(value, job, run);
    if (!spec) return undefined;
    run.world.patch(PodGroups, job.name, { spec });
    return `${job.name} is edited: ${JSON.stringify(spec)}`;
  },
});

export const groupEdits = {
  steps: {
    moveJob: edit(between(0, 2), (queue, _job, run) => ({ queue: queueNameOf(run, { queue }) })),
    setPriority: edit(oneOf(undefined, 'mid', 'high'), (name = null) => ({ priorityClassName: name })),
    setMinResources: edit(between(1, 16), (cpu = 1) => ({ minResources: { cpu: String(cpu) } })),
    // `minResources` follows, as it does when a Job is scaled. A driver's minimum is always one.
    setMinMember: edit(between(1, 4), (count = 1, job) => {
      const { pods: arrival, undeclared, cpu = 0 } = job.fields;
      if (arrival === 'byDriver') return undefined;
      job.needed = job.pods.slice(0, count);
      const minMember = job.needed.length;
      return { minMember, ...(!undeclared && { minResources: { cpu: String(minMember * cpu) } }) };
    }),
  },
};
