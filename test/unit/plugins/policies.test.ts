/** fairshare, slots, spreadfirst and pools together, with gangs and requeue. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { GROUP_NAME, SLOTS } from '../../../pkg/api/names.ts';
import { gang, node, nodes, queue } from '../../support/objects.ts';
import { jobsOf, livePods, running, slotGang } from '../../support/policies.ts';
import { seeded } from '../../support/scenario.ts';
import { configWith, world } from '../../support/world.ts';

const all = (fairshare = {}) =>
  configWith({ fairshare, slots: {}, spreadfirst: {}, pools: {}, unplaceable: {} });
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

test('any mix keeps every rule at every cycle, and runs all that can fit', () => {
  const upTo = (max, min = 0) => fc.integer({ min, max });
  const pool = fc.constantFrom('p', 'q');
  const anyNode = fc.record({ pool, slots: fc.constantFrom(0, 0, 2, 4), host: upTo(2) });
  const anyJob = fc.record({
    pool,
    user: upTo(2),
    size: upTo(3, 1),
    need: upTo(3, 1),
    slot: fc.boolean(),
    spreads: fc.boolean(),
    pause: upTo(15),
    restart: fc.boolean(),
  });

  function story(machines, jobs, perPass) {
    const w = world({ config: all({ 'jobs-per-pass': perPass, 'min-jobs-per-user': 1 }) }).apply(
      pooled('p'),
      pooled('q'),
    );
    for (const [i, { pool, slots, host }] of machines.entries())
      w.apply(node(`n${i}`, { cpu: 4, labels: { pool, 'rota.sh/host': `h${host}`, [SLOTS]: `${slots}` } }));
    const groupOf = ({ metadata }) => metadata.annotations[GROUP_NAME];
    const jobOf = (pod) => jobs[groupOf(pod).slice(1)];
    w.onCycle = () => {
      const pods = livePods(w);
      for (const [i, { pool, slots }] of machines.entries()) {
        const here = pods.filter(({ spec }) => spec.nodeName === `n${i}`).map(jobOf);
        const misplaced = here.some((job) => job.pool !== pool || job.slot !== slots > 0);
        if (misplaced || here.reduce((sum, { need }) => sum + need, 0) > (slots || 4))
          throw new Error(`node n${i}`);
      }
      for (const job of w.scheduler.cluster.jobs.values())
        if (job.active > 0 && !job.ready) throw new Error(`part of gang ${job.name}`);
    };
    for (const [i, { pool, user, size, need, slot, spreads, pause, restart }] of jobs.entries()) {
      const options = {
        queue: pool,
        namespace: `u${user}`,
        runTime: '20s',
        annotations: spreads ? spread : {},
      };
      w.apply(slot ? slotGang(`j${i}`, size, need, options) : gang(`j${i}`, size, { cpu: need, ...options }));
      w.advance(pause * 1000);
      if (restart) w.restart();
    }
    w.advance('30m');
    for (const [i, { pool, user, size, need, slot }] of jobs.entries()) {
      const usable = machines.filter((each) => each.pool === pool && each.slots > 0 === slot);
      const places = usable.reduce((sum, { slots }) => sum + Math.floor((slots || 4) / need), 0);
      expect(w.phase(`u${user}/j${i}`) === 'Completed', `job ${i}`).toBe(places >= size);
    }
  }
  const lists = [
    fc.array(anyNode, { minLength: 2, maxLength: 6 }),
    fc.array(anyJob, { minLength: 4, maxLength: 10 }),
  ];
  fc.assert(fc.property(...lists, upTo(4, 1), story), seeded(20));
});
