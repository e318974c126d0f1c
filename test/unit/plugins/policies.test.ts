/** fairshare, slots, spreadfirst and pools together, with gangs and requeue. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Nodes } from '../../../pkg/api/core.ts';
import { SLOTS } from '../../../pkg/api/names.ts';
import { sampleCluster } from '../../../pkg/scheduler/metrics.ts';
import { gang, node, nodes, queue } from '../../support/objects.ts';
import { jobsOf, livePods, running, slotGang } from '../../support/policies.ts';
import { seeded } from '../../support/scenario.ts';
import { configWith, world } from '../../support/world.ts';

const all = (fairshare = {}, others = {}) =>
  configWith({ fairshare, slots: {}, spreadfirst: {}, pools: {}, unplaceable: {}, ...others });
const pooled = (name) =>
  queue(name, { annotations: { 'rota.sh/pool': `pool=${name}` }, capability: { cpu: 1 } });
const spread = { 'rota.sh/spread-class': 'io' };

test("users share a pool's slots, in gangs that spread over its hosts", () => {
  const w = world({ config: all() }).apply(pooled('io'), node('outside', { annotations: { [SLOTS]: '50' } }));
  for (const host of 'xy')
    w.apply(
      nodes(2, { prefix: host, labels: { pool: 'io', 'rota.sh/host': host }, annotations: { [SLOTS]: '3' } }),
    );
  for (const [user, count] of Object.entries({ a: 9, b: 9 })) {
    for (let i = 0; i < count; i++) {
      const annotations = { 'rota.sh/spread-class': `${user}${i}` };
      w.apply(slotGang(`${user}-${i}`, 2, 1, { namespace: user, queue: 'io', annotations }));
    }
  }
  expect(running(w.advance(), 'a', 'b')).toEqual([6, 6]);
  expect(['a/a-0-0', 'a/a-0-1'].map((name) => w.nodeOf(name)[0]).sort()).toEqual(['x', 'y']);
  expect(livePods(w).map(({ spec }) => spec.nodeName)).not.toContain('outside');
});

test("a gang that holds a pool's quota in vain is requeued, and the users share it", () => {
  const w = world({ config: all() }).apply(
    pooled('q'),
    nodes(3, { cpu: 4, labels: { pool: 'q' } }),
    node('outside'),
  );
  w.apply(gang('wide', 2, { cpu: 6, queue: 'q', namespace: 'a', annotations: spread })).advance();
  expect(w.phase('a/wide')).toBe('Inqueue');
  w.apply(jobsOf('a', 10, { queue: 'q' }), jobsOf('b', 10, { queue: 'q' })).advance();
  expect([w.phase('a/wide'), ...running(w, 'a', 'b')]).toEqual(['Pending', 6, 6]);
});

describe('any mix', () => {
  const upTo = (max, min = 0) => fc.integer({ min, max });
  const pool = fc.constantFrom('p', 'q');
  const slots = fc.constantFrom(0, 0, 2, 4);
  const anyNode = fc.record({
    pool,
    slots,
    host: upTo(2),
    cordoned: fc.constantFrom(false, false, false, true),
  });
  const anyJob = fc.record({
    pool,
    user: upTo(2),
    size: upTo(3, 1),
    need: upTo(3, 1),
    slot: fc.boolean(),
    spreads: fc.boolean(),
    pause: upTo(15),
    restart: fc.boolean(),
    // After the job is submitted, a node is rewritten.
    change: fc.option(fc.tuple(upTo(5), anyNode), { freq: 2 }),
  });
  const stories = fc.record({
    start: fc.array(anyNode, { minLength: 2, maxLength: 6 }),
    jobs: fc.array(anyJob, { minLength: 4, maxLength: 10 }),
    perPass: upTo(4, 1),
  });
  const labelsOf = ({ pool, slots, host }) => ({ pool, 'rota.sh/host': `h${host}`, [SLOTS]: `${slots}` });
  const gauges = (w) =>
    sampleCluster(w.scheduler)
      .filter(({ name }) => /^rota_(slots|spread|pool)/.test(name))
      .map(({ name, labels, value }) => `${name} ${JSON.stringify(labels)} ${value}`)
      .sort();

  /** Returns the number of requeues. */
  function play({ start, jobs, perPass }, others) {
    const config = all({ 'jobs-per-pass': perPass, 'min-jobs-per-user': 1 }, others);
    const w = world({ config }).apply(pooled('p'), pooled('q'));
    const machines = [];
    const setNode = (i, machine) => {
      machines[i] = machine;
      const patch = { metadata: { labels: labelsOf(machine) }, spec: { unschedulable: machine.cordoned } };
      w.patch(Nodes, `n-${i}`, patch);
    };
    w.apply(nodes(start.length, { prefix: 'n', cpu: 4 }));
    for (const [i, machine] of start.entries()) setNode(i, machine);
    const suits = (machine, job) =>
      !machine.cordoned && machine.pool === job.pool && machine.slots > 0 === job.slot;
    const jobOf = ({ name }) => jobs[name.slice(1)];

    w.onCycle = ({ binds }) => {
      for (const { job, node } of binds.flat()) {
        const machine = machines[node.name.slice(2)];
        const alike = [...node.tasks]
          .map((task) => jobOf(task.job))
          .filter(({ slot }) => slot === jobOf(job).slot);
        const booked = alike.reduce((sum, { need }) => sum + need, 0);
        if (!suits(machine, jobOf(job))) expect.fail(`${job.name} does not belong on ${node.name}`);
        if (booked > (machine.slots || 4)) expect.fail(`${node.name} is overbooked`);
        if (!job.ready) expect.fail(`${job.name} started in part`);
      }
    };
    for (const [i, { pool, user, size, need, slot, spreads, pause, restart, change }] of jobs.entries()) {
      const options = {
        queue: pool,
        namespace: `u${user}`,
        runTime: '20s',
        annotations: spreads ? spread : {},
      };
      w.apply(slot ? slotGang(`j${i}`, size, need, options) : gang(`j${i}`, size, { cpu: need, ...options }));
      if (change) setNode(change[0] % machines.length, change[1]);
      w.advance(pause * 1000);
      if (!restart) continue;
      const kept = gauges(w);
      w.restart();
      expect(gauges(w), 'running totals equal a rebuild').toEqual(kept);
    }
    w.advance('30m');
    for (const [i, job] of jobs.entries()) {
      const usable = machines.filter((machine) => suits(machine, job));
      const places = usable.reduce((sum, { slots }) => sum + Math.floor((slots || 4) / job.need), 0);
      if (places >= job.size) expect(w.phase(`u${job.user}/j${i}`), `job ${i}`).toBe('Completed');
    }
    return w.events.filter(({ reason }) => reason === 'Requeued').length;
  }

  test.each([
    ['proportion', {}],
    ['no plugin that shares', { proportion: false }],
  ])('under %s keeps every rule at every cycle, and runs all that can fit', (_, others) => {
    let requeues = 0;
    fc.assert(
      fc.property(stories, (story) => {
        requeues += play(story, others);
      }),
      seeded(25),
    );
    expect(requeues, 'the stories reach requeue').toBeGreaterThan(0);
  });
});
