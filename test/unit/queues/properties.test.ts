/** Random jobs against a stream of small ones, which the histories of `core` lack: their arrivals stop. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { ALL_ACTIONS, CAPACITY, evictingWorld } from '../../support/eviction.ts';
import { gang, node, queue } from '../../support/objects.ts';
import { seeded } from '../../support/scenario.ts';

const between = (min, max) => fc.integer({ min, max });
const maybe = (value) => fc.option(value, { nil: undefined, freq: 2 });
const CLASSES = ['low', 'mid', 'high'];

const histories = fc.record({
  nodes: fc.array(fc.record({ cpu: between(2, 8), gpu: between(0, 2) }), { minLength: 1, maxLength: 4 }),
  queues: fc.tuple(
    ...[0, 1, 2].map(() =>
      fc.record({
        weight: between(1, 3),
        deserved: between(0, 8),
        gpus: maybe(between(0, 2)),
        headroom: maybe(between(1, 8)),
        nested: fc.boolean(),
        fifo: fc.constantFrom(false, false, false, true),
      }),
    ),
  ),
  jobs: fc.array(
    fc.record({
      after: fc.constantFrom(0, 1000, 7000, 40_000),
      restart: fc.constantFrom(false, false, false, false, true),
      size: between(1, 3),
      spare: fc.constantFrom(0, 0, 1, 2),
      cpu: between(1, 4),
      gpu: fc.constantFrom(undefined, undefined, 1),
      queue: between(0, 2),
      priority: between(0, 2),
      stop: fc.constantFrom('0s', '5s', '25s'),
      seconds: fc.constantFrom(20, 100, 400),
      declared: fc.boolean(),
    }),
    { minLength: 4, maxLength: 16, size: 'max' },
  ),
  capacity: fc.boolean(),
  requeue: fc.boolean(),
});

function build({ nodes, queues, capacity, requeue }, plugins, actions) {
  const strategies = requeue ? { unplaceable: {}, inqueuetimeout: { 'inqueue-timeout': '30s' } } : {};
  const w = evictingWorld({ ...(capacity && CAPACITY), ...strategies, ...plugins }, actions);
  w.apply(
    nodes.map((size, i) => node(`node-${i}`, size)),
    queue('team', { deserved: { cpu: 8 } }),
  );
  return w.apply(
    queues.map(({ weight, deserved, gpus, headroom, nested, fifo }, i) =>
      queue(`q${i}`, {
        weight,
        deserved: { cpu: deserved, gpu: gpus },
        capability: headroom && { cpu: deserved + headroom },
        parent: nested ? 'team' : undefined,
        dequeueStrategy: fifo ? 'fifo' : undefined,
      }),
    ),
  );
}

function submit(w, name, { size, spare, cpu, gpu, queue, priority, stop, seconds, declared }) {
  const times = { runTime: `${seconds}s`, activeDeadlineSeconds: declared ? seconds : undefined };
  const options = { cpu, gpu, queue: `q${queue}`, priorityClassName: CLASSES[priority], stopTime: stop };
  w.apply(gang(name, size + spare, { minMember: size, ...options, ...times }));
}

test('with reservation and finite run times, every job that can fit starts while small jobs keep coming', () => {
  const property = fc.property(histories, fc.boolean(), (history, evicting) => {
    const actions = evicting ? ALL_ACTIONS : 'enqueue, allocate, backfill, requeue';
    const w = build(history, { reservation: { 'starvation-timeout': '1m' } }, actions);
    const waiting = new Set();
    w.api.listeners.push((kind, _, pod) => {
      if (kind === Pods && pod?.spec.nodeName) waiting.delete(pod.metadata.name.replace(/-\d+r*$/, ''));
    });
    let made = 0;
    // Each queue always has a small job of the lowest priority waiting.
    const latest = [];
    const feed = (time) => {
      for (const i of [0, 1, 2]) {
        if (latest[i] && !w.nodeOf(`${latest[i]}-0`)) continue;
        latest[i] = `small-${made++}`;
        submit(w, latest[i], {
          size: 1,
          spare: 0,
          cpu: 1,
          queue: i,
          priority: 0,
          seconds: 200 + 70 * (made % 3),
        });
        w.patch(Pods, `${latest[i]}-0`, { metadata: { annotations: { 'volcano.sh/preemptable': 'false' } } });
      }
      w.advance(time);
    };
    for (let round = 0; round < 6; round++) feed('20s');
    for (const [i, job] of history.jobs.slice(0, 6).entries()) {
      if (canFit(history, job)) waiting.add(`job-${i}`);
      submit(w, `job-${i}`, job);
      feed(job.after);
      if (job.restart) w.restart();
    }
    for (let round = 0; round < 400 && waiting.size > 0; round++) feed('30s');
    expect([...waiting]).toEqual([]);
  });
  fc.assert(property, seeded(25));
});

function canFit({ nodes, queues }, { size, cpu, gpu, queue }) {
  const places = nodes.map((each) => Math.min(Math.floor(each.cpu / cpu), gpu ? each.gpu : Infinity));
  const { deserved, headroom = Infinity } = queues[queue];
  return places.reduce((a, b) => a + b) >= size && size * cpu <= deserved + headroom;
}
