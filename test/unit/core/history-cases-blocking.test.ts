/** Shrunk histories in which a job that could never start once held up others. */
import { expect, test } from 'vitest';
import { replay } from '../../support/histories/timeline.ts';

/** An earlier success makes up the minimum of the job that runs again, and its new pod fits nowhere. */
const rerun = (settings) => ({
  steps: [
    { submit: {} },
    { submit: { cpu: 2, claim: 'one', seconds: 1, pods: 'onAdmission' } },
    { submit: { cpu: 4 }, wait: '11m' },
    { deletePod: 1 },
    { submit: { cpu: 2, size: 3 } },
    { submit: { cpu: 1, size: 2 } },
    { submit: { cpu: 3 } },
    { wait: '11m' },
    { rerun: 1 },
  ],
  nodes: [{ devices: 1 }, {}],
  queues: [{}],
  settings: { claims: true, ...settings },
});

const CASES = {
  'nothing is requeued for a further member that does not fit': rerun(),
  'nothing is requeued for a further member whose claim is still being made': rerun({ claimLag: 1 }),
  'a gang for which no cards divide right holds up nobody': {
    steps: [{ submit: { cpu: 2, part: 'whole', size: 3 } }, { submit: {} }],
    nodes: [{ cards: 2 }, { cpu: 1, cards: 1 }],
    queues: [{ fifo: true }],
    settings: { finite: true, cards: true },
  },
  "a member that its only model's cap keeps out holds up nobody": {
    steps: [{ submit: { members: [{ modelGpus: 1 }, { modelGpus: 2 }] } }, { submit: {} }],
    nodes: [{ model: 'x', modelGpus: 2 }, { gpu: 1 }],
    queues: [{ fifo: true, capX: 1 }],
    settings: { finite: true, models: true },
  },
  'a gang for which no domain has the devices holds up nobody': {
    steps: [{ submit: { claim: 'all', size: 3, limit: 'block' } }, { submit: {} }],
    nodes: [{ devices: 1 }, { rack: 'r2', devices: 1 }, { devices: 2 }],
    queues: [{ fifo: true }],
    settings: { finite: true, network: true, claims: true },
  },
  'members that their only node group cannot hold stop nobody': {
    steps: [
      { submit: { members: [{ cpu: 2 }, { cpu: 2 }, {}] } },
      { submit: {} },
      { addNode: { cpu: 1, zone: 'b' } },
    ],
    nodes: [{}],
    queues: [{ fifo: true, zoneLimit: 2 }],
    settings: { finite: true, volcano: true },
  },
  'members that a limited group and a small one cannot hold together stop nobody': {
    steps: [
      { submit: { members: [{ cpu: 2 }, { cpu: 2 }, { cpu: 1 }] } },
      { submit: {} },
      { addNode: { cpu: 2, zone: 'b' } },
    ],
    nodes: [{}],
    queues: [{ fifo: true, zoneLimit: 2 }],
    settings: { finite: true, volcano: true },
  },
  'members of two shapes that no rack can hold together stop nobody': {
    steps: [{ submit: { limit: 'rack', members: [{ cpu: 1, gpu: 1 }, { gpu: 1 }] } }, { submit: {} }],
    nodes: [{ rack: 'r1', modelGpus: 1 }, { gpu: 1 }],
    queues: [{ fifo: true }],
    settings: { finite: true, network: true, models: true },
  },
  'a gang that a cap confines to too few nodes without a model holds up nobody': {
    steps: [{ submit: {} }, { submit: { modelGpus: 2, size: 2, priority: 'high' } }],
    nodes: [{ modelGpus: 2 }, { model: 'x', modelGpus: 2 }],
    queues: [{ fifo: true, capX: 1 }],
    settings: { finite: true, models: true },
  },
  'Jobs that make no pods do not take turns at the head of a FIFO queue': {
    steps: [
      { submit: { cpu: 1, queue: 2 } },
      { submit: { cpu: 4, queue: 2, size: 2, pods: 'onAdmission' } },
      { submit: { cpu: 4, queue: 2, size: 2, pods: 'onAdmission' }, wait: '6m' },
      { submit: { cpu: 4, queue: 2, size: 2, pods: 'onAdmission' } },
      { submit: { cpu: 1, queue: 2, pods: 'onAdmission' } },
      { submit: { cpu: 1, queue: 2 } },
    ],
    nodes: [{ cpu: 4 }, { cpu: 4 }],
    queues: [{}, {}, { fifo: true, maxRunTime: 1 }],
    settings: { finite: true },
  },
  'a gang that a cap keeps out of the only rack that is large enough holds up nobody': {
    steps: [
      { addNode: { rack: 'r2', modelGpus: 2 } },
      { submit: { modelGpus: 2, size: 2, limit: 'rack' } },
      { submit: {} },
    ],
    nodes: [{ model: 'x', modelGpus: 4 }],
    queues: [{ fifo: true, capX: 2 }],
    settings: { finite: true, network: true, models: true },
  },
  'an elastic member leaves the room that was preempted for a lower priority': {
    steps: [
      { submit: { cpu: 2, undeclared: true } },
      { wait: '2s' },
      { submit: { cpu: 3, priority: 'mid' } },
      { submit: { spare: 2, cpu: 2, priority: 'high' } },
    ],
    nodes: [{}, { cpu: 1 }],
    queues: [{}],
    settings: { preempt: true },
  },
  'a job that preempts a reclaimer keeps the room from those that were passed': {
    steps: [
      { submit: { cpu: 1, size: 2 } },
      { submit: { queue: 2, cpu: 6, priority: 'high', undeclared: true } },
      { submit: { queue: 2, cpu: 5 }, wait: '2s' },
      { submit: { queue: 2, cpu: 2, priority: 'mid' } },
    ],
    nodes: [{ cpu: 6 }],
    queues: [{}, {}, { deserved: 5 }],
    settings: { custom: { capacity: true }, preempt: true, reclaim: true },
  },
  'an elastic member for which room was reclaimed does not wait for later holds': {
    steps: [
      { submit: { queue: 1, stopTime: '25s', cpu: 4 } },
      { submit: { cpu: 2 } },
      { submit: { cpu: 1, size: 3, priority: 'high' } },
      { submit: { cpu: 4, priority: 'high', undeclared: true } },
      { submit: { spare: 1, cpu: 1 } },
    ],
    nodes: [{ cpu: 10 }],
    queues: [{ weight: 3 }, {}],
    settings: { preempt: true, reclaim: true },
  },
  'in a FIFO queue, a reservation gives way to a senior job that has lost its pods': {
    steps: [
      { submit: { cpu: 3, spare: 2, priority: 'high' } },
      { submit: { cpu: 4, spare: 3, priority: 'high' } },
      { submit: { cpu: 1, priority: 'high' } },
    ],
    nodes: [{ cpu: 4 }],
    queues: [{ fifo: true, maxRunTime: 6 }],
    settings: { finite: true },
  },
  'a higher priority beyond the share does not reclaim into room that was preempted for another': {
    steps: [
      { submit: { spare: 1, cpu: 4 } },
      { submit: { queue: 1, stopTime: '25s', cpu: 1 }, wait: '40s' },
      { submit: { queue: 1, cpu: 5, priority: 'high', undeclared: true } },
      { submit: { queue: 1, cpu: 2, priority: 'mid' } },
    ],
    nodes: [{ cpu: 10 }],
    queues: [{ weight: 2 }, { weight: 2 }],
    settings: { preempt: true, reclaim: true },
  },
  'a share that one gang may pass does not stop its second subgroup': {
    steps: [{ submit: { claim: 'all', size: 4, pairs: 'soft' }, wait: '2s' }],
    nodes: [{ devices: 3 }, { devices: 3 }, { rack: 'r1', devices: 1 }, { devices: 1 }],
    queues: [{}],
    settings: { network: true, claims: true },
  },
  'a nomination that was overtaken does not fail the review of another': {
    steps: [
      { submit: { queue: 1, cpu: 3 } },
      { submit: { cpu: 7, priority: 'high', undeclared: true, replaced: true } },
      { submit: { cpu: 1 } },
      { submit: { queue: 1, spare: 1, cpu: 1 } },
    ],
    nodes: [{ cpu: 9 }],
    queues: [{ weight: 2, nested: true }, { nested: true }],
    settings: { teamCap: 9, reclaim: true },
  },
  'a preemptor waits for its own room, and leaves that of a lower priority': {
    steps: [
      { submit: { cpu: 6 } },
      { submit: { queue: 1, stopTime: '5s', cpu: 4, priority: 'mid', replaced: true }, wait: '40s' },
      { submit: { queue: 1, cpu: 1, size: 2, replaced: true } },
      { submit: { queue: 1, spare: 1, stopTime: '25s', cpu: 1 } },
      { submit: { queue: 1, cpu: 3, size: 3, priority: 'high' } },
    ],
    nodes: [{ cpu: 6 }, { cpu: 7 }, { cpu: 3 }],
    queues: [{}, { weight: 3 }],
    settings: { preempt: true, reclaim: true },
  },
  'a higher priority in backoff leaves the room that was reclaimed for another': {
    steps: [
      { submit: { queue: 1, cpu: 6 }, wait: '40s' },
      { submit: { cpu: 5 } },
      { submit: { cpu: 3, priority: 'high', undeclared: true }, wait: '40s' },
      { submit: { queue: 1, cpu: 1, size: 3 } },
    ],
    nodes: [{ cpu: 1 }, {}],
    queues: [{ deserved: 5 }, { nested: true }],
    settings: { custom: { capacity: true, requeue: { quick: true, uncontended: true } }, reclaim: true },
  },
  'a higher priority that found no plan does not preempt into reclaimed room': {
    steps: [
      { submit: { stopTime: '5s', cpu: 3 } },
      { submit: { queue: 1, cpu: 2 } },
      { submit: { queue: 2, cpu: 1, size: 2 }, wait: '2s' },
      { submit: { queue: 2, cpu: 6, undeclared: true } },
      { submit: { cpu: 2 } },
      { submit: { queue: 2, cpu: 7, priority: 'high' } },
    ],
    nodes: [{ cpu: 10 }, { cpu: 5 }],
    queues: [{}, {}, { weight: 3 }],
    settings: { custom: {}, preempt: true, reclaim: true },
  },
  'a gang that node groups cannot hold in whole pods holds up nobody': {
    steps: [{ submit: {} }, { submit: { cpu: 3, size: 3, priority: 'high' } }],
    nodes: [{}, { cpu: 5, zone: 'b' }],
    queues: [{ fifo: true, zoneLimit: 4 }],
    settings: { finite: true, volcano: true },
  },
  'a member that is charged for its GPU model takes the quota that was reclaimed for it': {
    steps: [
      { submit: { cpu: 2, gpu: 1, queue: 1, size: 2, spare: 1 } },
      { submit: { cpu: 1 } },
      { submit: { cpu: 2, size: 4 } },
      { submit: { cpu: 1, pods: 'gated' } },
      { addNode: { model: 'y', modelGpus: 2 } },
    ],
    nodes: [{}],
    queues: [{ nested: true }, { deserved: 2, nested: true }],
    settings: { custom: { capacity: true }, reclaim: true, teamCap: 10, finite: true, models: true },
  },
  'a gang holds up nobody if the members outside its tie can never fit': {
    steps: [
      { submit: {} },
      {
        submit: {
          priority: 'high',
          members: [{ cpu: 8, gpu: 1 }, { claim: 'common' }, { claim: 'common' }, { cpu: 1, claim: 'two' }],
        },
      },
      { addNode: { gpu: 1, devices: 3 } },
    ],
    nodes: [{}],
    queues: [{ fifo: true }],
    settings: { finite: true, claims: true },
  },
  'members of a spread gang that may use different nodes take turns': {
    steps: [
      {
        submit: { peer: 'mingled', members: [{}, { cpu: 1, tolerant: true }, { tolerant: true }, {}] },
        wait: '2s',
      },
    ],
    nodes: [{ tainted: true }, { zone: 'b' }],
    queues: [{}],
    settings: { custom: {} },
  },
  'a victim of reclaim does not preempt the pod that its reclaimer follows': {
    steps: [
      {
        submit: { queue: 1, priority: 'high', seconds: 2400, cpu: 1, size: 2, peer: 'together' },
        wait: '2s',
      },
      { submit: { queue: 2, stopTime: '5s', priority: 'high', replaced: true, cpu: 3, size: 3 }, wait: '2s' },
      {
        submit: {
          queue: 0,
          stopTime: '5s',
          priority: 'mid',
          seconds: 900,
          replaced: true,
          cpu: 5,
          peer: 'noisy',
        },
      },
      { submit: { queue: 1, cpu: 1, size: 3, peer: 'following' }, wait: '6m' },
      { submit: { queue: 2, cpu: 1 }, wait: '10s' },
      { submit: { queue: 2, priority: 'mid', replaced: true, cpu: 2 } },
    ],
    nodes: [{ cpu: 2 }, {}, { zone: 'b' }],
    queues: [{ weight: 2, deserved: 5, fifo: true }, { deserved: 6 }],
    settings: { preempt: true, reclaim: true },
  },
  'a gang holds up nobody if a member fits beside none of those that it follows': {
    steps: [{ submit: { cpu: 5, size: 3, peer: 'attended' } }, { submit: {} }],
    nodes: [{}, {}, {}],
    queues: [{ fifo: true }],
    settings: { finite: true },
  },
  'a gang holds up nobody if members of two sizes together break their spread': {
    steps: [
      { addNode: { zone: 'b' } },
      { submit: { peer: 'mingled', members: [{}, { cpu: 1 }] } },
      { submit: {} },
    ],
    nodes: [{ tainted: true }],
    queues: [{ fifo: true }],
    settings: { finite: true },
  },
  "a preemptor's spare member does not take the room of a second preemptor": {
    steps: [
      { submit: { stopTime: '5s', cpu: 3, size: 3 } },
      { submit: { cpu: 2 }, wait: '11m' },
      { submit: { priority: 'mid', cpu: 1, size: 3, peer: 'scattered' } },
      { submit: { spare: 1, priority: 'high', cpu: 2, size: 3, peer: 'attended' } },
    ],
    nodes: [{ cpu: 2 }, { cpu: 5 }, {}],
    queues: [{}],
    settings: { preempt: true },
  },
};

test.each(Object.keys(CASES))('%s', (name) => {
  expect([...replay(CASES[name]).run.failures]).toEqual([]);
});
