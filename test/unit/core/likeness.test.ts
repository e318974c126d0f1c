/** A job that fails stands only for jobs that every rule treats as it treats that one. */
import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { definePlugin } from '../../../pkg/framework/plugin.ts';
import { ALL_ACTIONS, CAPACITY, evictingWorld, high, low } from '../../support/eviction.ts';
import { gang, nodes, pod, priorityClass, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const SHY = { labels: { app: 'shy' } };
const repelling = (topologyKey = 'kubernetes.io/hostname') => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey, labelSelector: { matchLabels: SHY.labels } },
      ],
    },
  },
});
const foreign = (name, options) => pod(name, { schedulerName: 'other', nodeName: 'node-0', ...options });

describe('a junior job', () => {
  test("preempts though a running pod's anti-affinity keeps its senior out", () => {
    const w = evictingWorld().apply(nodes(1), foreign('guard', repelling()), low('victim', 1, { cpu: 8 }));
    w.advance().apply(high('a', 1, { cpu: 4, ...SHY }), high('b', 1, { cpu: 4 }));
    expect(w.advance('15s').bound('b')).toEqual(['b-0']);
  });

  test("preempts though a plugin of the admin's own refuses its senior", () => {
    const picky = definePlugin({
      name: 'picky',
      create: () => ({ preemptable: (_, preemptor) => preemptor.name !== 'a' }),
    });
    const w = evictingWorld({ picky: {} }, ALL_ACTIONS, { plugins: [picky] });
    w.apply(nodes(1), low('victim', 1, { cpu: 8 })).advance();
    w.apply(high('a', 1, { cpu: 4 }), high('b', 1, { cpu: 4 }));
    expect(w.advance('15s').bound('b')).toEqual(['b-0']);
  });

  test('has a holder requeued though its senior never preempts', () => {
    const polite = { priorityClassName: 'polite', queue: 'q' };
    const w = evictingWorld({ ...CAPACITY, overcommit: false, unplaceable: {} });
    w.apply(priorityClass('polite', 10, { preemptionPolicy: 'Never' }));
    w.apply(nodes(1), queue('q', { capability: { cpu: 8 } }), foreign('other', { cpu: 4 }));
    w.apply(low('victim', 1, { cpu: 2, queue: 'q' })).advance();
    w.apply(gang('holder', 1, { cpu: 6, ...polite })).advance();
    w.apply(gang('a', 1, { cpu: 4, ...polite }), high('b', 1, { cpu: 4, queue: 'q' }));
    expect(w.advance('15s').bound('b')).toEqual(['b-0']);
  });

  test('gets a reservation though its senior can have none', () => {
    const w = world({
      config: configWith({ reservation: { 'starvation-timeout': '1m' }, overcommit: false }),
    });
    w.apply(nodes(1), foreign('guard', repelling()), gang('running', 1, { cpu: 8 })).advance();
    w.apply(gang('a', 1, { cpu: 4, ...SHY }), gang('b', 1, { cpu: 4 })).advance('2m');
    expect(w.events.filter(({ reason }) => reason === 'Reserved').map(({ name }) => name)).toEqual(['b']);
  });

  test('starts though a pod with reserved room keeps its senior out', () => {
    const w = evictingWorld({ overcommit: false, proportion: false });
    const on = (name) => ({ nodeSelector: { 'kubernetes.io/hostname': name } });
    w.apply(nodes(2, { labels: { zone: 'z' } }), foreign('other', { cpu: 8 }));
    w.apply(low('victim', 1, { cpu: 8, stopTime: '25s' })).advance();
    w.apply(high('urgent', 1, { cpu: 8, ...repelling('zone'), ...on('node-1') })).advance();
    w.apply(low('a', 1, { cpu: 4, ...SHY }), low('b', 1, { cpu: 4 })).advance();
    expect(w.delete(Pods, 'other').advance().bound('b')).toEqual(['b-0']);
    expect(w.waitOf('urgent').reason).toBe('WaitingForVictims');
  });

  test('keeps its place in line when a pod arrives that keeps its senior out', () => {
    const w = world({ config: configWith({ overcommit: false, proportion: false }) });
    w.apply(nodes(1), foreign('other', { cpu: 8 }));
    w.apply(gang('a', 1, { cpu: 6, ...SHY }), gang('b', 1, { cpu: 6 }), gang('c', 1, { cpu: 5 })).advance();
    w.apply(foreign('guard', repelling())).advance();
    expect(w.delete(Pods, 'other').advance().bound().sort()).toEqual(['b-0', 'guard']);
  });

  /** One node, of which half is in use for an hour. All of it is reserved. */
  function reserved(...others) {
    const w = evictingWorld({
      reservation: { 'starvation-timeout': '1m' },
      overcommit: false,
      proportion: false,
    });
    w.apply(nodes(1), priorityClass('polite', 10, { preemptionPolicy: 'Never' }));
    w.apply(high('long', 1, { cpu: 4, activeDeadlineSeconds: 3600 }), others).advance();
    return w.apply(gang('whole', 1, { cpu: 8, priorityClassName: 'polite' })).advance('2m');
  }

  test('preempts in reserved room if it ends in time, though its senior would not', () => {
    const w = reserved(low('victim', 1, { cpu: 4 }));
    w.apply(high('a', 1, { cpu: 4 }), high('b', 1, { cpu: 4, activeDeadlineSeconds: 60 }));
    expect(w.advance('15s').bound('b')).toEqual(['b-0']);
  });

  test('starts in reserved room once its pod is given a deadline', () => {
    const w = reserved().apply(high('a', 1, { cpu: 4 }), high('b', 1, { cpu: 4 }));
    expect(w.advance().bound()).toEqual(['long-0']);
    w.patch(Pods, 'b-0', { spec: { activeDeadlineSeconds: 60 } });
    expect(w.advance().bound('b')).toEqual(['b-0']);
  });

  test('goes first once its user has less than the user of its senior', () => {
    const config = configWith({ overcommit: false, proportion: false });
    config.tiers.push({ plugins: [{ name: 'fairshare', arguments: { 'user-label': 'user' } }] });
    config.actions = 'allocate';
    const w = world({ config }).apply(nodes(1), foreign('other', { cpu: 6 }));
    const of = (user, name, cpu) => gang(name, 1, { cpu, group: { labels: { user } } });
    w.apply(of('ann', 'a', 6)).advance();
    w.apply(of('bob', 'b', 6)).advance();
    w.apply(of('ann', 'small', 2)).advance();
    expect(w.delete(Pods, 'other').advance().bound().sort()).toEqual(['b-0', 'small-0']);
  });

  test('is not requeued for a younger job before it is tried in room that has come free', () => {
    const w = world({ config: configWith({ ...CAPACITY, overcommit: false, unplaceable: {} }) });
    w.apply(nodes(1), foreign('other', { cpu: 8 }), queue('team', { capability: { cpu: 8 } }));
    w.apply(['first', 'second'].map((name) => queue(name, { parent: 'team' })));
    w.apply(['a', 'b'].map((name) => gang(name, 1, { cpu: 4, queue: 'second' }))).advance();
    w.apply(gang('young', 1, { cpu: 4, queue: 'first' })).advance();
    expect(w.delete(Pods, 'other').advance().bound().sort()).toEqual(['a-0', 'b-0']);
  });
});
