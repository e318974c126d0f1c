/** Shrunk histories with refused evictions, and pods that are slow to stop. */
import { expect, test } from 'vitest';
import { replay } from '../../support/histories/timeline.ts';

const CASES = {
  'the rest of a gang is not evicted while a refused elastic member is tried again': {
    steps: [
      { submit: { spare: 2, cpu: 1, size: 3 }, wait: '2s' },
      { submit: { spare: 3, cpu: 2, priority: 'high', pods: 'byDriver' }, wait: '2s' },
      { refuseEvictions: { pod: 1, late: true } },
      { submit: { cpu: 4, priority: 'mid', pods: 'byDriver' } },
    ],
    nodes: [{}, {}, { cpu: 4 }],
    queues: [{}],
    settings: { custom: {}, preempt: true },
  },
  'a victim without replacements does not have its preemptor requeued': {
    steps: [
      { submit: { cpu: 6, pods: 'byDriver' } },
      { submit: { cpu: 3, size: 2, replaced: true }, wait: '2s' },
      { refuseEvictions: { late: true } },
      { submit: { cpu: 1, priority: 'mid' } },
    ],
    nodes: [{}, {}],
    queues: [{ cap: 13 }],
    settings: { preempt: true },
  },
  'a hold is reviewed when a new member leaves no room for the next': {
    steps: [
      { submit: { spare: 1, cpu: 4, size: 3, stopTime: '8m', pods: 'byDriver' }, wait: '0s' },
      { submit: { cpu: 1 } },
      { submit: { cpu: 3, priority: 'mid', seconds: 1, pods: 'byDriver' } },
    ],
    nodes: [{ cpu: 5 }, {}],
    queues: [{}],
    settings: { custom: { reservation: { quick: true } }, preempt: true },
  },
  'a job whose class is missing follows the pods that it has now': {
    steps: [
      { submit: { cpu: 4, priority: 'mid', replaced: true }, wait: '11m' },
      { toggleClass: { name: 'mid' } },
      { stickPod: {}, wait: '40s' },
      { submit: { cpu: 1, priority: 'high' } },
      { toggleClass: { name: 'mid', value: 20 } },
      { toggleClass: { name: 'mid' } },
    ],
    nodes: [{ cpu: 4 }],
    queues: [{}],
    settings: { custom: {}, preempt: true },
  },
  'a preemptor waits for a victim that is slow to stop, if it has no other plan': {
    steps: [
      { submit: { replaced: true, cpu: 4, stopTime: '8m' }, wait: '11m' },
      { submit: { cpu: 5, priority: 'mid' } },
    ],
    nodes: [{}],
    queues: [{}],
    settings: { preempt: true },
  },
  "a reservation is reviewed when its holder's last running pod ends": {
    steps: [
      { submit: { spare: 1, cpu: 5, size: 2, seconds: 2400 }, wait: '6m' },
      { refuseEvictions: { seconds: 1200 } },
      { submit: { cpu: 2, size: 2, priority: 'high' } },
      { wait: '11m' },
      { wait: '6m' },
      { refuseEvictions: { seconds: 300, pod: 6, late: true } },
      { submit: { cpu: 4, size: 2, priority: 'high' }, wait: '11m' },
      { wait: '11m' },
    ],
    nodes: [{}, { cpu: 5 }],
    queues: [{}],
    settings: { custom: { reservation: {} }, preempt: true },
  },
  'a job is tried again when a pod becomes stuck': {
    steps: [
      { submit: { cpu: 1 } },
      { submit: { cpu: 1, size: 2, priority: 'high' }, wait: '2s' },
      { toggleCordon: 1 },
      { submit: {} },
      { stickPod: { pod: 11, minutes: 7 } },
      { setMinResources: { job: 1, to: 8 } },
      { submit: { cpu: 1, priority: 'high' } },
      { wait: '6m' },
    ],
    nodes: [{}, {}],
    queues: [{}],
    settings: { custom: {}, preempt: true },
  },
  'refused evictions of elastic members do not cost the whole gang': {
    steps: [
      { submit: { spare: 2, cpu: 1, size: 3 }, wait: '300ms' },
      { refuseEvictions: { late: true } },
      { submit: { cpu: 6, priority: 'high' } },
    ],
    nodes: [{ cpu: 6 }, {}],
    queues: [{}],
    settings: { custom: {}, preempt: true },
  },
  'junior reservations are reviewed when a preemptor goes back to its own': {
    steps: [
      { submit: { cpu: 2, replaced: true, stopTime: '8m' }, wait: '2s' },
      { submit: { queue: 1, cpu: 1, size: 2 } },
      { submit: { cpu: 5, priority: 'high' }, wait: '11m' },
    ],
    nodes: [{}],
    queues: [{}, {}],
    settings: { custom: { reservation: { quick: true } }, preempt: true },
  },
  'a preemptor starts in the room that another gives up in the same pass': {
    steps: [
      { submit: { spare: 3, cpu: 2, size: 2 } },
      { submit: { cpu: 5, size: 2, priority: 'mid', replaced: true, stopTime: '8m' }, wait: '6m' },
      { submit: { queue: 1, cpu: 5 }, wait: '2s' },
      { toggleCordon: 1, wait: '40s' },
    ],
    nodes: [{}, {}, {}],
    queues: [{}, {}],
    settings: { preempt: true, reclaim: true },
  },
  'so does one that is reviewed after that other': {
    steps: [
      { submit: { spare: 1, cpu: 6, stopTime: '8m' }, wait: '40s' },
      { refuseEvictions: { seconds: 1200 } },
      { submit: { queue: 1, cpu: 2, size: 3 }, wait: '11m' },
      { submit: { queue: 1, cpu: 1 }, wait: '11m' },
    ],
    nodes: [{}, {}],
    queues: [{}, {}],
    settings: { reclaim: true },
  },
  'a job is tried again when a refused eviction goes through after all': {
    steps: [
      { submit: { cpu: 2, size: 3, stopTime: '25s' } },
      { refuseEvictions: { seconds: 5, late: true } },
      { wait: '2s' },
      { submit: { queue: 1, spare: 2, cpu: 1 }, wait: '2s' },
    ],
    nodes: [{}],
    queues: [{}, {}],
    settings: { restartsOften: true, reclaim: true },
  },
};

test.each(Object.keys(CASES))('%s', (name) => {
  expect([...replay(CASES[name]).run.failures]).toEqual([]);
});
