/** Shrunk histories in which waking every job, or a restart, changed a decision. */
import { expect, test } from 'vitest';
import { replay } from '../../support/histories/timeline.ts';

const CASES = {
  'a reclaimer wakes when a bind makes it lack what another queue borrows': {
    steps: [
      { submit: { cpu: 1, modelGpus: 1, queue: 1 }, wait: '10s' },
      { submit: { cpu: 3, modelGpus: 1 }, wait: '300ms' },
      { submit: { modelGpus: 1, queue: 1 } },
    ],
    nodes: [{ cpu: 3, model: 'x', modelGpus: 2 }],
    queues: [{ deserved: 3, deservedX: 1 }, { deserved: 1 }],
    settings: { custom: { capacity: true }, reclaim: true, models: true },
  },
  'the success of a gang of one outlasts its pod and a restart': {
    steps: [
      { submit: { cpu: 4, size: 2 } },
      { submit: {} },
      { submit: { cpu: 1, zone: 'nowhere', size: 4 } },
      { submit: { cpu: 1, seconds: 1, pods: 'onAdmission' }, wait: '6m' },
      { rerun: 3 },
    ],
    nodes: [{}, {}],
    queues: [{ cap: 12 }],
    settings: { custom: { reservation: { quick: true } } },
  },
};

test.each(Object.keys(CASES))('%s', (name) => {
  expect([...replay(CASES[name]).run.failures]).toEqual([]);
});
