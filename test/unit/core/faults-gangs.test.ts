/** Gangs that can never fit, and gangs that run more than once. */
import { describe, expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { CAPACITY, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, queue } from '../../support/objects.ts';
import { apart, app, HOST, resident, term } from '../../support/peers.ts';
import { configWith, world } from '../../support/world.ts';

describe.each([
  ['proportion', {}],
  ['capacity', CAPACITY],
])('in a FIFO queue under %s, a gang that can never fit holds up nobody', (_, plugins) => {
  const heads = {
    'is pinned to one node': { cpu: 3, nodeSelector: { [HOST]: 'node-0' } },
    'fits the cluster only in sum': { cpu: 5 },
    'needs a node for each pod': { cpu: 1, ...app('head'), ...apart(term('head', HOST)) },
  };

  test.each(Object.keys(heads))('one of three pods that %s', (why) => {
    const w = world({ config: configWith(plugins) }).apply(nodes(2), queue('q', { dequeueStrategy: 'fifo' }));
    w.apply(gang('head', 3, { ...heads[why], queue: 'q' })).advance();
    w.apply(gang('next', 1, { cpu: 1, queue: 'q' })).advance();
    expect(w.bound()).toEqual(['next-0']);
  });
});

describe('a run ends when no pod of it is left', () => {
  /** Three of a gang of four succeed, and all four are deleted. Then there is room for one pod. */
  function cleared(ownerReferences) {
    const w = world().apply(node('only'), gang('job', 4, { cpu: 2 }));
    w.patch(PodGroups, 'job', { metadata: { ownerReferences } }).advance();
    w.finish('job-0').finish('job-1').finish('job-2').advance();
    for (const name of times(4, (i) => `job-${i}`)) w.delete(Pods, name);
    return w.apply(resident('guest', 'only', { cpu: 6 })).advance();
  }
  const nextRun = times(4, (i) => pod(`again-${i}`, { cpu: 2, group: 'job' }));

  test('its successes do not count towards the next', () => {
    const w = cleared().apply(nextRun).advance();
    expect(w.bound('again')).toEqual([]);
    expect(w.delete(Pods, 'guest').advance().bound('again')).toHaveLength(4);
  });

  test('nor do they after a restart', () => {
    const w = cleared();
    w.restart();
    expect(w.apply(nextRun).advance().bound('again')).toEqual([]);
  });

  test('unless a Volcano Job owns the group, which replaces only the pod that did not succeed', () => {
    const w = cleared([
      { apiVersion: Jobs.apiVersion, kind: 'Job', name: 'job', uid: 'job', controller: true },
    ]);
    expect(
      w
        .apply(pod('job-3', { cpu: 2, group: 'job' }))
        .advance()
        .bound('job'),
    ).toEqual(['job-3']);
  });
});
