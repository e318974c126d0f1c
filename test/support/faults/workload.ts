/** A small, contended cluster, and the steady stream of gangs that runs on it. */
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { SLOTS } from '../../../pkg/api/names.ts';
import { isApiError, isTransient } from '../../../pkg/kube/client.ts';
import { gpuClass, gpuSlice } from '../../../pkg/sandbox/dra-driver.ts';
import { cardNode, part, SHARING } from '../cards.ts';
import { fromTemplate, GPUS, template } from '../claims.ts';
import { job, task } from '../jobs.ts';
import { nodes, pod, podGroup, queue } from '../objects.ts';

export const BROKEN_GANG_TIMEOUT = 3000;
/** Unfinished Jobs of the stream. They ask for about twice what the nodes have. */
const BACKLOG = 8;

const plugins = (...names) => ({ plugins: names.map((each) => (each.name ? each : { name: each })) });
export const CONFIG = {
  actions: 'enqueue, allocate, backfill, requeue',
  tiers: [
    plugins(
      'priority',
      { name: 'gang', arguments: { 'broken-gang-timeout': `${BROKEN_GANG_TIMEOUT}ms` } },
      'conformance',
      { name: 'inqueuetimeout', arguments: { 'inqueue-timeout': '1m', 'only-when-contended': false } },
      'saboteur',
    ),
    plugins('overcommit', 'drf', 'predicates', 'proportion', 'nodeorder', 'binpack', 'slots', {
      name: 'deviceshare',
      arguments: SHARING.deviceshare,
    }),
  ],
  configurations: [{ name: 'requeue', arguments: { 'backoff-base': '200ms', 'backoff-max': '800ms' } }],
};

/** The caps add up to more than the nodes have, so that both limits are met. */
export const NODES = nodes(4, { cpu: 5, gpu: 1 });
export const SLOT_NODES = nodes(2, { prefix: 'slots', annotations: { [SLOTS]: '4' } });
/** They have too little CPU for any pod but those that ask for a card. */
export const CARD_NODES = ['cards-0', 'cards-1'].map((name) => cardNode(name, 2, { cpu: '90m' }));
export const QUEUES = [
  queue('small', { capability: { cpu: 8, memory: '64Gi', gpu: 3, [GPUS]: 6 } }),
  queue('large', { capability: { cpu: 16 } }),
  queue('slots', { capability: { [SLOTS]: 7 } }),
  queue('spare'),
];

/** Enough for the gangs that one round of faults keeps running at once, and too few for the stream beside them. */
export const DEVICES = [
  gpuClass(),
  NODES.map(({ metadata }) => gpuSlice(metadata.name, 4)),
  template('one'),
  template('two', { count: 2 }),
];
/** For `submit`: each pod gets a resource claim for one device. */
export const WITH_DEVICE = fromTemplate('one');

/** It fits no node, so it is admitted and requeued for ever, and its clocks are always running. */
export const CANARY = [
  podGroup('canary', {
    queue: 'spare',
    minResources: { cpu: '100m', pods: 1 },
    labels: { unplaceable: 'true' },
    annotations: { 'volcano.sh/inqueue-timeout': '400ms' },
  }),
  pod('canary', { group: 'canary', cpu: '100m', nodeSelector: { pool: 'none' } }),
];

/** Whole numbers from `low` to `high`, the same for the same seed. */
export function seededIntegers(seed) {
  let state = seed >>> 0;
  return (low, high) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return low + Math.floor((state / 2 ** 32) * (high - low + 1));
  };
}

export class Workload {
  /** The names of the Jobs that must complete. */
  submitted = new Set();
  #client;
  #checker;
  #random;
  #count = 0;
  #released = new Set();

  constructor(client, checker, seed) {
    this.#client = client;
    this.#checker = checker;
    this.#random = seededIntegers(seed);
  }

  get unfinished() {
    return [...this.submitted].filter((name) => !this.#checker.completed.has(name));
  }

  name(prefix) {
    return `${prefix}-${this.#count++}`;
  }

  /** Without a `runTime`, the gang runs until it is released. Other options are the pods'. */
  async submit(name, { size = 3, queue = 'spare', marks, ...pods } = {}) {
    const spec = { queue, minAvailable: size, ttlSecondsAfterFinished: 2, annotations: marks };
    await this.#client.create(Jobs, job(name, [task('w', size, { cpu: '100m', ...pods })], spec));
    this.submitted.add(name);
  }

  podsOf(name) {
    const pods = [...this.#checker.objects.Pod.values()];
    return pods.filter(({ metadata }) => metadata.labels?.['volcano.sh/job-name'] === name);
  }

  /** From now on, the Job's pods succeed as soon as they run. */
  release(name) {
    this.#released.add(name);
  }

  /** Call it several times a second. It does nothing while the API server is down. */
  async tick({ feed }) {
    try {
      while (feed && this.unfinished.length < BACKLOG) await this.submit(this.name('job'), this.#draw());
      for (const name of this.#released) {
        if (this.#checker.completed.has(name)) this.#released.delete(name);
        for (const { metadata } of this.podsOf(name)) {
          const annotations = { 'rota.sh/run-time': '0s' };
          if (!metadata.annotations['rota.sh/run-time']) {
            await this.#client.patch(Pods, metadata, { metadata: { annotations } });
          }
        }
      }
    } catch (error) {
      if (!isTransient(error) && !isApiError(error, 404)) throw error;
    }
  }

  #draw() {
    const random = this.#random;
    const gang = { size: random(2, 3), runTime: `${random(100, 500)}ms` };
    if (random(0, 4) === 0) return { ...gang, ...part(1000 * random(7, 13), { cpu: '10m' }) };
    if (random(0, 3) === 0)
      return { ...gang, queue: 'slots', annotations: { [SLOTS]: String(random(1, 2)) } };
    return {
      ...gang,
      queue: random(0, 2) ? 'large' : 'small',
      cpu: random(1, 2),
      gpu: random(0, 3) ? undefined : 1,
      ...(random(0, 2) === 0 && fromTemplate('two')),
    };
  }
}
