/** Shrunk histories in which waking every job, or a restart, changed a decision. */
import { expect, test } from 'vitest';
import { replay } from '../../support/histories/timeline.ts';

const CASES = {
  'a job that was put off gets its reservation once no other queue waits': {
    steps: [
      { submit: { cpu: 3, size: 2 } },
      { submit: { cpu: 4, size: 2, seconds: 2400 }, wait: '11m' },
      { submit: { queue: 1, undeclared: true, cpu: 3, replaced: true }, wait: '11m' },
      { wait: '11m' },
      { submit: { queue: 1, spare: 2, cpu: 1, priority: 'high' } },
      { submit: { cpu: 3, size: 2, pods: 'onAdmission' } },
    ],
    nodes: [{}, {}, { cpu: 3 }],
    queues: [{}, { cap: 3 }],
    settings: { preempt: true },
  },
  'a victim is judged for a reservation by its latest try': {
    steps: [
      { submit: { spare: 1, stopTime: '25s', cpu: 6 } },
      { submit: { queue: 2, cpu: 2 } },
      { submit: { queue: 1, cpu: 1, size: 2 } },
      { submit: { cpu: 1 } },
      { submit: { queue: 1, cpu: 4 } },
      { submit: { cpu: 2, undeclared: true }, wait: '40s' },
      { submit: { queue: 1, cpu: 2 } },
      { submit: { cpu: 1 }, wait: '2s' },
    ],
    nodes: [{ cpu: 10 }, { cpu: 1 }, { cpu: 4 }],
    queues: [{}, {}, {}],
    settings: { custom: { reservation: { quick: true } }, reclaim: true },
  },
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
  'a reservation is checked when another scheduler takes room that it shares with an older one': {
    steps: [
      { submit: { gpu: 1, zone: 'a', peer: 'quiet' } },
      { submit: { cpu: 1, zone: 'a', peer: 'noisy' } },
      { submit: { cpu: 2, gpu: 1, size: 4 } },
      { addNode: { modelGpus: 2 } },
      { wait: '11m' },
      { foreignPod: { node: 1, cpu: 4 }, wait: '2s' },
    ],
    nodes: [{ gpu: 2, zone: 'b' }],
    queues: [{}],
    settings: { custom: { reservation: {} }, models: true },
  },
  'a preemptor keeps the device of a shared claim across a restart': {
    steps: [
      { submit: {} },
      { submit: { claim: 'either', queue: 1, stopTime: '5s' }, wait: '300ms' },
      { submit: { claim: 'large', priority: 'high' } },
      { submit: { claim: 'common', queue: 1, size: 2, priority: 'high' }, wait: '2s' },
    ],
    nodes: [{ devices: 1 }],
    queues: [{}, {}],
    settings: { preempt: true, restartsOften: true, claims: true },
  },
  'a reservation moves when the guess for a pod in its way takes a step': {
    steps: [
      { submit: { queue: 1, cpu: 6 }, wait: '2s' },
      { submit: { queue: 1, cpu: 3 } },
      { submit: { cpu: 6 } },
      { submit: { cpu: 3 } },
    ],
    nodes: [{}, { cpu: 5 }],
    queues: [{ weight: 2 }, { weight: 2 }],
    settings: { custom: { reservation: { quick: true } } },
  },
  'a restart moves no reservation to the room of a younger one': {
    steps: [
      { submit: { cpu: 5 } },
      { submit: { cpu: 2 } },
      { submit: { cpu: 3 }, wait: '2s' },
      { submit: { cpu: 4 } },
      { submit: { cpu: 2 } },
      { submit: { cpu: 6 } },
      { submit: { cpu: 4, priority: 'mid' } },
    ],
    nodes: [{ cpu: 5 }, { cpu: 4 }, {}],
    queues: [{}],
    settings: { custom: { reservation: { quick: true } } },
  },
  'a move frees quota at once, under the recommended config': {
    steps: [
      { submit: { cpu: 7 }, wait: '40s' },
      { submit: { cpu: 2 } },
      { submit: { queue: 1, cpu: 3 } },
      { submit: { cpu: 3 } },
    ],
    nodes: [{}, { cpu: 3 }],
    queues: [{}, {}],
    settings: {},
  },
  'a hold outside a pool excuses no shortage within it': {
    steps: [
      { submit: { members: [{ cpu: 5 }, { cpu: 1 }] } },
      { addNode: { cpu: 3 } },
      { submit: { cpu: 7, pods: 'byDriver' }, wait: '10s' },
      { submit: { cpu: 4, pods: 'never' } },
      { submit: { cpu: 5, queue: 1, size: 2 }, wait: '40s' },
    ],
    nodes: [{ zone: 'b' }, { cpu: 3, zone: 'b' }, { cpu: 3 }],
    queues: [{}, { pool: 'b' }],
    settings: { custom: { requeue: { unplaceable: true }, reservation: { quick: true }, pools: true } },
  },
  'a restart requeues nothing before it knows which holders are stuck': {
    steps: [
      { submit: { cpu: 1, zone: 'a', queue: 1, size: 2, pods: 'byDriver' } },
      { submit: { cpu: 2, claim: 'either', queue: 2, size: 2 }, wait: '2s' },
      { submit: { cpu: 4, claim: 'large' } },
      { submit: { cpu: 3 } },
      { submit: { cpu: 2 }, wait: '6m' },
    ],
    nodes: [
      { cpu: 2, zone: 'b', devices: 1 },
      { zone: 'b', devices: 1 },
    ],
    queues: [{ fifo: true }, { maxRunTime: 1 }, {}],
    settings: { restartsOften: true, claims: true },
  },
  'a reservation lends no more than it holds': {
    steps: [
      { submit: { cpu: 5, spare: 1, priority: 'mid' } },
      { wait: '40s' },
      { wait: '11m' },
      { addNode: {}, wait: '40s' },
      { submit: { cpu: 1, size: 2 } },
      { submit: { cpu: 2 } },
      { wait: '11m' },
      { submit: { members: [{ cpu: 4 }, { cpu: 2 }] } },
      { submit: { cpu: 1 } },
      { submit: { cpu: 1 } },
      { wait: '6m' },
    ],
    nodes: [{}],
    queues: [{ cap: 6, maxRunTime: 29 }],
    settings: { custom: { reservation: {} } },
  },
  'a reservation does not move back and forth': {
    steps: [
      { submit: { queue: 1, cpu: 2, size: 2, priority: 'mid', replaced: true } },
      { submit: { spare: 2, cpu: 5 }, wait: '40s' },
      { submit: { queue: 1, cpu: 2 } },
      { submit: { cpu: 2, size: 3 } },
      { submit: { queue: 1, cpu: 1, priority: 'high' } },
    ],
    nodes: [{ cpu: 9 }, {}, {}],
    queues: [{}, { nested: true }],
    settings: { custom: { reservation: {} }, teamCap: 4, preempt: true },
  },
  'a gang gets its reservation whichever device is guessed to fall free first': {
    steps: [
      { submit: { claim: 'one', size: 2, spare: 2, replaced: true, pairs: 'anywhere' } },
      { submit: { cpu: 2, claim: 'either', queue: 1, seconds: 1200 } },
      { submit: { members: [{ cpu: 2, claim: 'either' }, { claim: 'two' }, { claim: 'common' }] } },
    ],
    nodes: [{ cpu: 1, devices: 2 }, { devices: 2 }],
    queues: [{}, {}],
    settings: { custom: { reservation: {} }, reclaim: true, network: true, claims: true },
  },
  "a lost member's card stays reserved after a restart": {
    steps: [
      { submit: { queue: 1 } },
      { submit: { part: 7, size: 3 }, wait: '2s' },
      { submit: { part: 'whole', queue: 1, priority: 'high' } },
      { removeNode: 1 },
      { finishPod: 1, wait: '2s' },
    ],
    nodes: [{ cards: 2 }, { cards: 1 }],
    queues: [{}, {}],
    settings: { preempt: true, restartsOften: true, cards: true },
  },
  'a member that stands in for another keeps its reserved room after a restart': {
    steps: [
      { submit: { cpu: 5 } },
      { submit: { spare: 1, members: [{ cpu: 2 }, { zone: 'nowhere' }, { cpu: 4 }] } },
      { wait: '11m' },
      { submit: { cpu: 1 } },
    ],
    nodes: [{ cpu: 4 }, {}],
    queues: [{}],
    settings: {},
  },
  "a victim's reservation keeps the quota that its terminating pods still use": {
    steps: [
      { submit: { cpu: 3, claim: 'two', stopTime: '5s' } },
      { submit: { cpu: 1, claim: 'two' }, wait: '11m' },
      { submit: { cpu: 1, priority: 'high' }, wait: '2s' },
    ],
    nodes: [{ devices: 2 }],
    queues: [{ cap: 3 }],
    settings: { custom: { reservation: {} }, preempt: true, claims: true },
  },
  "a reservation of quota alone ends when another scheduler's pod takes the room": {
    steps: [
      { submit: { cpu: 1, claim: 'large', spare: 1 }, wait: '2s' },
      { submit: { claim: 'one', queue: 1, pods: 'byDriver' } },
      { submit: { cpu: 4, claim: 'either', size: 2 } },
      { wait: '11m' },
      { foreignPod: {}, wait: '2s' },
    ],
    nodes: [
      { cpu: 4, devices: 1 },
      { cpu: 4, devices: 2 },
    ],
    queues: [{}, {}],
    settings: { claims: true },
  },
  'a job becomes feasible in the session that places the pod that it follows': {
    steps: [
      { submit: { undeclared: true, cpu: 3, peer: 'following' }, wait: '11m' },
      { submit: { cpu: 1, peer: 'noisy' } },
    ],
    nodes: [{}],
    queues: [{ cap: 3 }],
    settings: {},
  },
  'the members of a spread gang do not trade their reserved nodes without end': {
    steps: [
      { submit: { cpu: 2 } },
      { submit: { cpu: 1, size: 2, peer: 'even' }, wait: '11m' },
      { submit: { priority: 'high', cpu: 2, size: 3, peer: 'even' } },
    ],
    nodes: [{}, {}, { cpu: 2, zone: 'b' }],
    queues: [{ cap: 6 }],
    settings: {},
  },
  'a node does not become cheaper to reserve as its pods age': {
    steps: [
      { submit: { cpu: 4 }, wait: '2s' },
      { submit: { cpu: 6 } },
      { submit: { cpu: 2 } },
      { submit: { cpu: 1 }, wait: '40s' },
      { submit: { cpu: 1, priority: 'mid' } },
      { submit: { cpu: 5, priority: 'mid' } },
      { wait: '2s' },
    ],
    nodes: [{}, { cpu: 5 }],
    queues: [{}],
    settings: { custom: { reservation: { quick: true } } },
  },
  "a queue comes to borrow when another scheduler's pod shrinks the shares": {
    steps: [
      { submit: { spare: 2, cpu: 3, size: 2 } },
      { wait: '2s' },
      { submit: { queue: 1, cpu: 3 }, wait: '11m' },
      { foreignPod: { cpu: 2 }, wait: '0s' },
    ],
    nodes: [{}, {}],
    queues: [{}, {}],
    settings: { custom: {}, reclaim: true },
  },
};

test.each(Object.keys(CASES))('%s', (name) => {
  expect([...replay(CASES[name]).run.failures]).toEqual([]);
});
