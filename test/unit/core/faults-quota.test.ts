/** What a job holds of its queue's quota, and what counts as a share. */
import { describe, expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { GROUP_NAME, SLOTS } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ALL_ACTIONS, CAPACITY, evictingWorld, high, low } from '../../support/eviction.ts';
import { gang, node, nodes, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { resident } from '../../support/peers.ts';
import { running, singles } from '../../support/policies.ts';
import { afterAdmission, recommended, spark } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const capped = (cpu, options) => queue('q', { capability: { cpu }, ...options });
const reserved = (w) => w.events.filter(({ reason }) => reason === 'Reserved').map(({ name }) => name);

describe('an admitted job holds its minResources, less what its members use or have finished with', () => {
  test('a reservation lets no driver start without quota for its executor', () => {
    const w = world({ config: recommended() }).apply(node('only'), capped(4));
    const runTimes = { first: '15m', second: '1m', third: '1m' };
    for (const [name, runTime] of Object.entries(runTimes))
      spark(w, name, { executors: 1, cpu: 2, minCpu: 4, queue: 'q', runTime }).advance();
    w.advance('20m');
    expect(Object.keys(runTimes).map((name) => w.phase(name))).toEqual([
      'Completed',
      'Completed',
      'Completed',
    ]);
  });

  test("a member's quota is free as soon as it has succeeded", () => {
    const w = world({ config: recommended() }).apply(node('only'), capped(4));
    w.apply(gang('pair', 2, { cpu: 2, queue: 'q' })).advance();
    w.apply(gang('next', 1, { cpu: 2, queue: 'q' })).advance();
    expect(w.finish('pair-0').advance().bound()).toEqual(['pair-1', 'next-0']);
  });

  test('and stays free after that pod is deleted, and after a restart', () => {
    const w = world({ config: recommended() }).apply(node('only'), capped(4));
    w.apply(gang('pair', 2, { cpu: 2, queue: 'q' })).advance();
    w.finish('pair-0').advance().delete(Pods, 'pair-0').advance().restart();
    w.apply(gang('next', 1, { cpu: 2, queue: 'q' })).advance();
    expect(w.bound()).toEqual(['pair-1', 'next-0']);
  });
});

describe('only a job that is really kept out by others gets a reservation', () => {
  const ghosts = {
    'pods were deleted'(w) {
      w.apply(gang('ghost', 3, { cpu: 1, queue: 'q' })).advance();
      for (const name of w.bound()) w.delete(Pods, name);
    },
    'pods are gated': (w) =>
      w.apply(gang('ghost', 3, { cpu: 1, queue: 'q', schedulingGates: [{ name: 'example.com/hold' }] })),
  };

  test.each(Object.keys(ghosts))('not one whose %s', (how) => {
    const w = world({ config: recommended() }).apply(node('only'), capped(3));
    ghosts[how](w);
    w.advance().apply(singles('work', 36, { queue: 'q', runTime: '5m' }));
    // The work takes an hour if it has the queue to itself.
    w.advance('150m');
    expect(reserved(w)).not.toContain('ghost');
    expect(w.phase('work-035')).toBe('Completed');
  });
});

describe("a victim's quota keeps out no job that fits", () => {
  const config = recommended('preempt');
  const worlds = {
    'are replaced': () => evictingWorld({}, undefined, { config }),
    'are not replaced': () => world({ config }).apply(priorityClass('low', 1), priorityClass('high', 10)),
  };

  test.each(Object.keys(worlds))('if its pods %s', (how) => {
    const w = worlds[how]().apply(nodes(4), capped(24));
    w.apply(low('victim', 3, { cpu: 8, queue: 'q' })).advance();
    w.apply(high('urgent', 1, { cpu: 8, queue: 'q' })).advance('20s');
    expect(w.bound()).toEqual(['urgent-0']);
    w.apply(low('next', 1, { cpu: 8, queue: 'q' })).advance();
    expect(w.bound()).toEqual(['urgent-0', 'next-0']);
  });
});

describe("shares divide only the room that Rota's pods can use", () => {
  const halfTaken = () =>
    evictingWorld({}, ALL_ACTIONS).apply(
      node('only'),
      resident('guest', 'only', { cpu: 4 }),
      queue('a'),
      queue('b'),
    );

  test('two equal queues get half of what another scheduler leaves', () => {
    const w = halfTaken()
      .apply(singles('a', 4, { queue: 'a' }))
      .advance();
    w.apply(singles('b', 4, { queue: 'b' })).advance('1m');
    expect(running(w, 'a', 'b')).toEqual([2, 2]);
  });

  test('a queue that has all of the rest is not told that other queues want it', () => {
    const w = halfTaken().apply(singles('a', 6, { queue: 'a' }));
    expect(w.advance().waitOf('a-004').message).toMatch(
      /deserves 4 and uses 4, and Rota's pods can use no more/,
    );
    w.apply(singles('b', 4, { queue: 'b' })).advance('1m');
    expect(w.waitOf('b-002').message).toMatch(/deserves 2 and uses 2, and other queues want the rest/);
  });

  test("and the shares follow when that scheduler's pod leaves", () => {
    const w = halfTaken()
      .apply(singles('a', 8, { queue: 'a' }))
      .advance();
    w.apply(singles('b', 8, { queue: 'b' })).advance('1m');
    expect(running(w, 'a', 'b')).toEqual([2, 2]);
    expect(running(w.delete(Pods, 'guest').advance('1m'), 'a', 'b')).toEqual([4, 4]);
  });

  test("a queue's limit for admission still counts whole nodes", () => {
    const w = halfTaken().apply(gang('large', 1, { cpu: 5, queue: 'a' }));
    expect([w.advance().phase('large'), w.waitOf('large').reason]).toEqual(['Inqueue', 'NotEnoughResources']);
  });
});

describe("no edit of a running pod lowers its queue's use", () => {
  const edits = {
    'slots, with the plugin off': [{}, { [SLOTS]: '1' }],
    'slots, with the plugin on': [{ slots: {} }, { [SLOTS]: '1' }],
    'the name of a group in another queue': [{}, { [GROUP_NAME]: 'elsewhere' }],
    'no group': [{}, { [GROUP_NAME]: null }],
  };

  function edited(edit) {
    const [plugins, annotations] = edits[edit];
    const w = world({ config: configWith(plugins) }).apply(node('only'), capped(4), podGroup('elsewhere'));
    w.apply(gang('first', 1, { cpu: 4, queue: 'q', group: { minResources: undefined } })).advance();
    w.apply(gang('second', 1, { cpu: 4, queue: 'q' })).advance();
    return w.patch(Pods, 'first-0', { metadata: { annotations } }).advance();
  }

  test.each(Object.keys(edits))('an annotation that gives it %s', (edit) => {
    const w = edited(edit);
    expect(w.bound()).toEqual(['first-0']);
    expect(w.finish('first-0').advance().bound()).toEqual(['second-0']);
  });

  test('nor does a restart after it was given slots', () => {
    const w = edited('slots, with the plugin off');
    w.restart();
    expect(w.advance().bound()).toEqual(['first-0']);
  });
});

describe.each([
  ['proportion', {}],
  ['capacity', CAPACITY],
])("under %s, a parent's cap", (_, plugins) => {
  const family = (more) =>
    world({ config: configWith({ ...plugins, ...more }) }).apply(
      nodes(2),
      queue('team', { capability: { cpu: 4 } }),
      queue('a', { parent: 'team' }),
      queue('b', { parent: 'team' }),
    );

  test('binds its children together', () => {
    const w = family()
      .apply(singles('a', 3, { queue: 'a' }))
      .advance();
    w.apply(singles('b', 3, { queue: 'b' })).advance();
    expect(running(w, 'a', 'b')).toEqual([3, 1]);
    expect(w.waitOf('b-002')).toMatchObject({
      reason: 'QueueFull',
      message: expect.stringContaining('"team"'),
    });
  });

  test('is too small for a job that asks for more', () => {
    const w = family().apply(gang('large', 1, { cpu: 6, queue: 'a' }));
    expect(w.advance().waitOf('large')?.reason).toBe('QueueTooSmall');
  });
});

describe('an autoscaler is asked for the nodes that could be used', () => {
  const asking = (w) =>
    w
      .list(Pods)
      .map(({ metadata }) => metadata.name)
      .filter((name) => w.podCondition(name)?.reason === 'Unschedulable');

  test('a cap with room for one of five executors asks for one', () => {
    const w = world({ config: recommended() }).apply(node('only'), capped(16));
    spark(w, 'app', { executors: 5, cpu: 8, minCpu: 8, queue: 'q' }).advance('10s');
    expect(asking(w)).toEqual(['app-exec-0']);
    expect(w.podCondition('app-exec-4').reason).toBe('QueueFull');
    expect(asking(w.apply(node('new')).advance('10s'))).toEqual([]);
  });

  const fullPool = () => {
    const w = world({ config: configWith({ pools: {} }) });
    w.apply(
      node('gpu-0', { labels: { pool: 'gpu' } }),
      capped(16, { annotations: { 'rota.sh/pool': 'pool=gpu' } }),
    );
    return w.apply(gang('first', 1, { cpu: 8, queue: 'q' })).advance();
  };

  test('a pool at its live cap asks for nodes', () => {
    const w = fullPool().apply(gang('second', 1, { cpu: 8, queue: 'q' }));
    expect(asking(w.advance('10s'))).toEqual(['second-0']);
  });

  test('also for a Volcano Job, whose pods are made after admission', () => {
    const w = afterAdmission(fullPool(), gang('second', 1, { cpu: 8, queue: 'q' }));
    const ownerReferences = [{ apiVersion: Jobs.apiVersion, kind: 'Job', name: 'second', uid: 'second' }];
    w.patch(PodGroups, 'second', { metadata: { ownerReferences } });
    expect(asking(w.advance('10s'))).toEqual(['second-0']);
    w.apply(node('gpu-1', { labels: { pool: 'gpu' } }));
    expect(w.advance().nodeOf('second-0')).toBe('gpu-1');
  });
});
