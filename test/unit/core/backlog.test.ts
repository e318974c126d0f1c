/** The cost of a change does not grow with the jobs that wait, and saving it changes no decision. */
import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { definePlugin } from '../../../pkg/framework/plugin.ts';
import { abstain, reject } from '../../../pkg/framework/votes.ts';
import { evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, nodes } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

function workFor(w, change) {
  const before = w.scheduler.engine.placement.work;
  change(w).advance();
  return w.scheduler.engine.placement.work - before;
}

/** One node that is full. The jobs that wait want half of it each, and are a second apart in age. */
function backlog(count, options = { config: recommended() }) {
  const w = world(options).apply(nodes(1), gang('half', 1, { cpu: 4 }), gang('most', 1, { cpu: 3 }));
  w.apply(gang('tiny', 1, { cpu: 1 })).advance();
  for (let index = count; index > 0; index--) w.apply(gang(`waiting${index}`, 1, { cpu: 4 })).advance('1s');
  return w.advance();
}

describe('waiting jobs that are alike', () => {
  test('cost as much as one when a pod ends', () => {
    const [few, many] = [5, 100].map((count) => workFor(backlog(count), (w) => w.finish('tiny-0')));
    expect(few).toBeGreaterThan(0);
    expect(many).toBe(few);
  });

  test('do so in any number of namespaces', () => {
    const [few, many] = [2, 30].map((count) => {
      const w = backlog(0).apply(times(count, (index) => gang('job', 1, { cpu: 4, namespace: `n${index}` })));
      return workFor(w.advance(), () => w.finish('tiny-0'));
    });
    expect(few).toBeGreaterThan(0);
    expect(many).toBe(few);
  });

  test('cost nothing when the answers to their writes come', () => {
    const w = backlog(5);
    expect(workFor(w, () => w.patch(PodGroups, 'waiting3', { status: { running: 0, failed: 1 } }))).toBe(0);
  });

  test('start by age, as many at once as fit', () => {
    const w = backlog(5);
    expect(w.finish('half-0').finish('most-0').finish('tiny-0').advance().bound().sort()).toEqual([
      'waiting4-0',
      'waiting5-0',
    ]);
  });

  test('go on when the one that stood for them is deleted', () => {
    const w = backlog(5).delete(Pods, 'waiting5-0').delete(PodGroups, 'waiting5').advance();
    expect(w.finish('half-0').advance().bound('waiting')).toEqual(['waiting4-0']);
  });

  test("are each asked about under a plugin of the admin's own", () => {
    const picky = definePlugin({
      name: 'picky',
      create: () => ({
        allocatable: (job, _, { cluster }) =>
          job.name.startsWith('waiting') && job.name !== 'waiting2' && cluster.used.of('cpu') < 8000
            ? reject('Picky', 'not this one')
            : abstain,
      }),
    });
    const w = backlog(5, {
      config: configWith({ picky: {}, proportion: false, overcommit: false }),
      plugins: [picky],
    });
    expect(w.finish('half-0').advance().bound('waiting')).toEqual(['waiting2-0']);
  });
});

describe('a preemptor for which no node has enough victims', () => {
  function futile(count, more = 0) {
    const w = evictingWorld({}, undefined, { config: recommended('preempt', 'reclaim') }).apply(nodes(count));
    w.apply(times(count, (index) => high(`big${index}`, 1, { cpu: 5 }))).advance();
    w.apply(times(count, (index) => low(`small${index}`, 3, { cpu: 1, minMember: 1 }))).advance();
    return w
      .apply(
        high('urgent', 1, { cpu: 4 }),
        times(more, (index) => high(`more${index}`, 1, { cpu: 4 })),
      )
      .advance();
  }

  test('supposes none of them gone, even for jobs that wait for its quota', () => {
    const [few, many] = [4, 40].map((count) => workFor(futile(count, count), (w) => w.finish('small0-0')));
    expect(many - few).toBeLessThan(10 * 40);
  });

  test('evicts once a job in its way is given a lower priority', () => {
    const w = futile(2);
    expect(w.evicted).toEqual([]);
    w.patch(PodGroups, 'big1', { spec: { priorityClassName: 'low' } }).advance('15s');
    expect(w.evicted).toContain('big1-0');
    expect(w.bound('urgent')).toEqual(['urgent-0']);
  });
});
