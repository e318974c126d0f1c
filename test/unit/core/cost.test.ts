/** The cost of a change, in work units and cycles. Times are for `npm run bench:engine`. */
import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { Queues } from '../../../pkg/api/scheduling.ts';
import { definePlugin } from '../../../pkg/framework/plugin.ts';
import { CAPACITY, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, nodes, pod, queue } from '../../support/objects.ts';
import { apart, app, HOST, preferred, resident, term, ZONE, zones } from '../../support/peers.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const workOf = (w) => w.scheduler.engine.placement.work;

describe("a node's annotation", () => {
  function cyclesFor(key, options) {
    const w = world(options).apply(nodes(1), gang('a', 1, { cpu: 8 }), gang('b', 1, { cpu: 8 }));
    const before = w.advance().cycles;
    w.patch(Nodes, 'node-0', { metadata: { annotations: { [key]: '1' } } }).advance();
    expect(w.scheduler.cluster.nodes.get('node-0').annotations[key]).toBe('1');
    return w.cycles - before;
  }

  test('that no rule reads starts no cycle', () => {
    expect(cyclesFor('example.com/beat', { config: recommended() })).toBe(0);
    expect(cyclesFor('rota.sh/warm', { config: recommended() })).toBe(0);
  });

  test("counts if a plugin reads it, and always beside a plugin of the admin's own", () => {
    expect(cyclesFor('rota.sh/warm', { config: configWith({ spreadfirst: {} }) })).toBeGreaterThan(0);
    const plugins = [definePlugin({ name: 'ours', create: () => ({}) })];
    expect(cyclesFor('example.com/beat', { config: configWith({ ours: {} }), plugins })).toBeGreaterThan(0);
  });
});

test('ten times the pods that shun each other take ten times the work', () => {
  const labels = { gang: 'apart' };
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: labels } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const [small, large] = [30, 300].map((size) => {
    const w = world({ config: recommended() }).apply(
      nodes(size),
      gang('g', size, { cpu: 1, labels, affinity }),
    );
    expect(
      new Set(
        w
          .advance()
          .bound()
          .map((name) => w.nodeOf(name)),
      ).size,
    ).toBe(size);
    return workOf(w);
  });
  expect(large / small).toBeLessThan(12);
});

describe('a gang whose victims leave one by one', () => {
  function waiting() {
    const w = evictingWorld().apply(nodes(5));
    w.apply(times(5, (index) => low(`low-${index}`, 1, { cpu: 8, stopTime: `${5 + 5 * index}s` }))).advance();
    w.apply(high('urgent', 4, { cpu: 8 })).advance();
    const waits = new Set([w.job('urgent').wait]);
    w.onCycle = () => void waits.add(w.job('urgent').wait);
    return { w, waits };
  }

  test('is not planned anew for each, and starts with the last', () => {
    const { w, waits } = waiting();
    expect(w.advance('17s').bound('urgent')).toEqual([]);
    expect(waits.size).toBe(1);
    expect(w.advance('8s').bound('urgent')).toHaveLength(4);
  });

  test('is planned anew at once if another pod takes its room', () => {
    const { w } = waiting();
    const freed = w.advance('10s').scheduler.cluster.nodes.list.find(({ tasks }) => tasks.size === 0);
    w.apply(pod('intruder', { cpu: 8, schedulerName: 'other', nodeName: freed.name })).advance();
    expect(w.evicted).toHaveLength(5);
    expect(w.advance('30s').bound('urgent')).toHaveLength(4);
  });
});

describe('a chain of queues', () => {
  const link = (index) => queue(`q${index}`, { parent: index > 1 ? `q${index - 1}` : undefined });

  test.each([
    ['proportion', {}],
    ['capacity', CAPACITY],
  ])('takes no jobs below 32 levels, under %s', (_, plugins) => {
    const w = evictingWorld(plugins).apply(
      nodes(1),
      times(1000, (index) => link(1000 - index)),
      gang('deep', 1, { cpu: 1, queue: 'q1000' }),
    );
    expect(w.advance().waitOf('deep').message).toBe(
      'queue "q1000" is invalid: it lies deeper than the limit of 32 levels below root',
    );
    expect(
      w
        .patch(Queues, 'q968', { spec: { parent: 'root' } })
        .advance()
        .phase('deep'),
    ).toBe('Pending');
    expect(
      w
        .patch(Queues, 'q969', { spec: { parent: 'root' } })
        .advance()
        .phase('deep'),
    ).toBe('Running');
    expect(w.get(Pods, 'deep-0').spec.nodeName).toBe('node-0');
  });
});

test('a backlog on a full cluster is not rewritten as its queue passes its share back and forth', () => {
  const w = world({ config: recommended() }).apply(nodes(1, { cpu: 12 }), queue('a'), queue('b'));
  const jobs = (name, count, queue) =>
    times(count, (index) =>
      gang(`${name}-${index}`, 1, { cpu: 4, queue, group: { minResources: undefined } }),
    );
  w.apply(jobs('old-a', 1, 'a'), jobs('old-b', 2, 'b')).advance();
  w.apply(jobs('a', 10, 'a'), jobs('b', 10, 'b')).advance('5s');
  expect([w.waitOf('a-9').reason, w.waitOf('b-9').reason]).toEqual(['NotEnoughResources', 'QueueShareUsed']);
  w.finish('old-b-0-0').advance('5s');
  w.writes.length = 0;
  for (const name of ['old-a-0-0', 'old-b-1-0', 'a-0-0']) w.finish(name).advance('5s');
  expect(w.bound()).toEqual(['a-1-0', 'a-2-0', 'b-0-0']);
  expect(w.writes.filter(({ name }) => /^[ab]-9/.test(name))).toEqual([]);
});

describe('a burst of jobs', () => {
  /** How many pods each cycle placed, from the first cycle after the burst. */
  function placedByCycle(w, count, prefix) {
    const placed = () => [...w.scheduler.cluster.tasks.values()].filter(({ node }) => node).length;
    const totals = [placed()];
    w.onCycle = () => void totals.push(placed());
    w.apply(times(count, (index) => gang(`${prefix}-${index}`, 1, { cpu: '10m' }))).advance(0);
    expect(placed() - totals[0]).toBe(count);
    return totals.slice(1).map((total, index) => total - totals[index]);
  }

  test('is taken in by slices, and placed in sessions that grow as the code warms up', () => {
    const w = world({ config: recommended() }).apply(nodes(10)).advance();
    const [start, first, second, ...sessions] = placedByCycle(w, 600, 'cold');
    expect([start, first, second]).toEqual([0, 0, 0]);
    expect(sessions[0]).toBeGreaterThan(0);
    expect(sessions[2]).toBeGreaterThan(1.5 * sessions[0]);
    expect(placedByCycle(w.advance(), 200, 'warm')[0]).toBe(200);
  });

  test('has its statuses written, also for the jobs that the first session leaves as they are', () => {
    const w = world().apply(nodes(10));
    const names = times(600, (index) => `bound-${index}`);
    for (const name of names) w.apply(gang(name, 1, { cpu: '10m', nodeName: 'node-0' }));
    w.advance();
    expect(new Set(names.map((name) => w.phase(name)))).toEqual(new Set(['Running']));
  });
});

test('jobs that wait for quota, and only prefer some neighbour, sleep while other pods come', () => {
  const w = world({ config: recommended() }).apply(nodes(2), queue('q', { capability: { cpu: 1 } }));
  const affinity = { podAffinity: preferred(term('cache', HOST)) };
  w.apply(times(3, (index) => gang(`job-${index}`, 1, { cpu: 1, queue: 'q', affinity }))).advance();
  const before = w.cycles;
  expect(w.apply(resident('other', 'node-1', { cpu: 1 })).advance().cycles).toBe(before);
});

test('beside a reservation that waits for the repellers of a zone, a job costs no more than the zone is large', () => {
  const [small, large] = [20, 200].map((size) => {
    const w = world({ config: recommended() }).apply(zones({ a: size }));
    w.apply(gang('old', size, { cpu: 5, ...app('noisy') })).advance();
    w.apply(gang('job', 1, { cpu: 1, ...apart(term('noisy', ZONE)) })).advance('11m');
    expect(w.job('job').reservation).toBeDefined();
    const before = workOf(w);
    return workOf(w.apply(gang('tiny', 1, { cpu: '1m' })).advance()) - before;
  });
  expect(large / small).toBeLessThan(12);
});
