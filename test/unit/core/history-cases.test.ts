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
  'a plan that takes more devices than were asked for changes no share': {
    steps: [
      { submit: {} },
      { submit: { cpu: 1, size: 2, priority: 'high' } },
      { submit: { cpu: 1, claim: 'all', priority: 'high' } },
    ],
    nodes: [{ devices: 2 }],
    queues: [{ cap: 2 }],
    settings: { preempt: true, reclaim: true, claims: true },
  },
  'a gang that mixes models leaves the budget to the member that needs it': {
    steps: [{ submit: { members: [{ modelGpus: 1 }, { modelGpus: 2 }] }, wait: '2s' }],
    nodes: [{ model: 'x', modelGpus: 2 }, { modelGpus: 1 }],
    queues: [{}],
    settings: { custom: {}, models: true },
  },
  'a vote on a pod holds for every model': {
    steps: [{ submit: { members: [{ cpu: 4 }, { cpu: 1, gpu: 1 }] }, wait: '2s' }],
    nodes: [{ gpu: 1 }, { cpu: 1, zone: 'b', model: 'y', modelGpus: 1 }],
    queues: [{ zoneLimit: 4 }],
    settings: { volcano: true, models: true },
  },
  'a gang for which no cards divide right holds up nobody': {
    steps: [{ submit: { cpu: 2, part: 'whole', size: 3 } }, { submit: {} }],
    nodes: [{ cards: 2 }, { cpu: 1, cards: 1 }],
    queues: [{ fifo: true }],
    settings: { finite: true, cards: true },
  },
  'the overview wakes nobody for a pod with reserved room': {
    steps: [
      { submit: { modelGpus: 2, queue: 1 } },
      { submit: { queue: 1, peer: 'quiet', members: [{ gpu: 1, model: 'y' }] } },
      { submit: { modelGpus: 1, size: 2, pods: 'onAdmission', peer: 'noisy' }, wait: '11m' },
    ],
    nodes: [{ modelGpus: 1 }, { gpu: 2, model: 'y' }],
    queues: [{}, {}],
    settings: { reclaim: true, volcano: true, hierarchy: true, models: true },
  },
  'a nomination is reviewed when a higher priority takes its devices': {
    steps: [
      { addNode: { cpu: 1, devices: 1 } },
      { submit: { claim: 'large', size: 2, priority: 'mid' } },
      { submit: {}, wait: '2s' },
      { toggleReady: 1 },
      { submit: { size: 2 } },
      { submit: { claim: 'all', spare: 1, priority: 'mid' }, wait: '10s' },
      { submit: { claim: 'one', size: 4, priority: 'high', stopTime: '25s', replaced: true }, wait: '2s' },
      { deletePod: 9, wait: '2s' },
    ],
    nodes: [{ devices: 4 }, { devices: 2 }],
    queues: [{}],
    settings: { custom: {}, preempt: true, claims: true, claimLag: 1 },
  },
  'a pod that has ended puts no node within reach': {
    steps: [
      { submit: { cpu: 4, claim: 'one', queue: 1, size: 3 } },
      { submit: { claim: 'common', queue: 1, seconds: 1 } },
      { submit: { cpu: 2, claim: 'all', spare: 1, pods: 'byDriver' } },
    ],
    nodes: [{ devices: 3 }, {}, { devices: 2 }],
    queues: [{}, {}],
    settings: { custom: {}, reclaim: true, claims: true },
  },
  'a forecast does not age past use': {
    steps: [
      { submit: { size: 2 } },
      { submit: { cpu: 7, user: 'u2', spare: 1, stopTime: '5s', pods: 'byDriver' }, wait: '300ms' },
      { submit: { cpu: 1, user: 'u1' } },
      { submit: { cpu: 2, size: 2, deadline: true } },
      { deletePod: 10 },
      { submit: { user: 'u1', pods: 'never' }, wait: '40s' },
      { submit: { cpu: 2, size: 2 } },
      { wait: '300ms' },
    ],
    nodes: [{}, {}],
    queues: [{}],
    settings: { custom: { fairshare: true }, finite: true, halfLife: 1 },
  },
  'pods with claims keep their nominated nodes over a restart': {
    steps: [
      { submit: {} },
      {
        submit: {
          cpu: 1,
          claim: 'either',
          size: 2,
          priority: 'high',
          stopTime: '25s',
          replaced: true,
          limit: 'soft',
        },
      },
      { addNode: { cpu: 1, devices: 1 } },
      { wait: '6m' },
      { deletePods: 1, wait: '2s' },
    ],
    nodes: [{ devices: 1 }],
    queues: [{}],
    settings: { preempt: true, network: true, restartsOften: true, claims: true },
  },
  'a premise that held only in a trial wakes nobody': {
    steps: [
      {
        submit: {
          cpu: 3,
          model: 'x',
          claim: 'common',
          part: 6,
          queue: 1,
          size: 3,
          seconds: 2400,
          deadline: true,
          neverPreempts: true,
          pods: 'byDriver',
          replaced: true,
          cooldown: '8m',
          limit: 'rack',
        },
        wait: '11m',
      },
      { submit: { cpu: 2, size: 2, priority: 'mid', stopTime: '5s' } },
      { submit: { cpu: 4, user: 'u1', priority: 'mid' }, wait: '10s' },
      { submit: { cpu: 4, priority: 'high' } },
      { submit: { cpu: 2, size: 2, priority: 'high', pods: 'onAdmission' } },
    ],
    nodes: [{ cpu: 4, cards: 1 }, { cpu: 4, cards: 1 }, {}],
    queues: [{ cap: 11, fifo: true }],
    settings: { custom: { fairshare: true }, preempt: true, cards: true },
  },
  "a victim's replacement does not keep the claim that it shared": {
    steps: [
      { submit: { claim: 'one', size: 3, priority: 'mid', pods: 'byDriver' }, wait: '2s' },
      { submit: { claim: 'common', replaced: true } },
      { submit: { claim: 'one', priority: 'mid' } },
    ],
    nodes: [{ devices: 3 }, { devices: 2 }],
    queues: [{}],
    settings: { preempt: true, volcano: true, hierarchy: true, claims: true, claimLag: 1 },
  },
  'the lowest priority of a queue is tried once there is a lower one': {
    steps: [
      { submit: { cpu: 3, priority: 'high', stopTime: '25s', replaced: true }, wait: '2s' },
      { submit: { cpu: 1 } },
      { submit: { cpu: 1 } },
      { deletePods: 3, wait: '2s' },
      { submit: {} },
      { wait: '2s' },
    ],
    nodes: [{ cpu: 3 }],
    queues: [{}],
    settings: { preempt: true },
  },
  'quota that is taken and given back in one session wakes those that it kept out': {
    steps: [
      { submit: { cpu: 1 } },
      { submit: { cpu: 1 } },
      { wait: '6m' },
      { submit: { cpu: 2, queue: 1, size: 3 } },
      { addNode: { cpu: 3 } },
      { addNode: { cpu: 2 } },
      { submit: { cpu: 1, queue: 1 }, wait: '2s' },
    ],
    nodes: [{ cpu: 1 }],
    queues: [{}, {}],
    settings: {},
  },
};

test.each(Object.keys(CASES))('%s', (name) => {
  expect([...replay(CASES[name]).run.failures]).toEqual([]);
});
