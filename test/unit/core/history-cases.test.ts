/** Histories that once failed, shrunk. Seeds shift as the generator grows, so these stand apart. */
import { expect, test } from 'vitest';
import { replay } from '../../support/histories/timeline.ts';

const CASES = {
  'a holder that was tried for one waiter is still offered to the next': {
    steps: [
      {
        submit: {
          cpu: 1,
          modelGpus: 2,
          claim: 'two',
          part: 6,
          user: 'u2',
          queue: 0,
          size: 2,
          priority: 'high',
          pods: 'never',
          replaced: true,
          cooldown: '8m',
          topology: 'anti-affinity',
          limit: 'soft',
        },
      },
      { submit: { cpu: 2, modelGpus: 2, claim: 'one', queue: 2, size: 3 } },
      { submit: { cpu: 3, claim: 'one', pods: 'byDriver' }, wait: '6m' },
      { submit: { cpu: 2, queue: 2, size: 3, pods: 'onAdmission' } },
      { submit: { cpu: 4, size: 2, pods: 'never' } },
      { submit: { cpu: 1, claim: 'one', queue: 1, size: 2, pods: 'byDriver' }, wait: '2s' },
    ],
    nodes: [{ devices: 2 }, { cpu: 2, devices: 4 }, { cpu: 2, devices: 1 }],
    queues: [{}, {}, {}],
    settings: {
      custom: { requeue: {} },
      reclaim: true,
      halfLife: 1,
      restartsOften: true,
      claims: true,
      claimLag: 1,
    },
  },
};

test.each(Object.keys(CASES))('%s', (name) => {
  expect([...replay(CASES[name]).run.failures]).toEqual([]);
});
