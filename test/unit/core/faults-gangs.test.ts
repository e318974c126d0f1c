/** Gangs that can never fit, that lack pods, or that run more than once. */
import { describe, expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods, PriorityClasses } from '../../../pkg/api/core.ts';
import { GPU, GPU_MODEL_LABEL } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { CAPACITY, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, priorityClass, queue } from '../../support/objects.ts';
import { apart, app, HOST, near, resident, term, ZONE, zones } from '../../support/peers.ts';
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

test('a gang is infeasible while a cap on a model keeps it out of the only zone that is large enough', () => {
  const w = world({ config: configWith({ flavors: {} }) });
  w.apply(zones({ a: 2 }, { gpu: 2, labels: { [GPU_MODEL_LABEL]: 'x' } }), zones({ b: 1 }, { gpu: 2 }));
  w.apply(queue('q', { capability: { [`${GPU}.x`]: 2 } }));
  w.apply(gang('pair', 2, { gpu: 2, queue: 'q', ...app('pair'), ...near(term('pair', ZONE)) })).advance();
  expect(w.job('pair').infeasible).toBe(true);
  w.apply(node('b-1', { gpu: 2, labels: { [ZONE]: 'b' } })).advance();
  expect(w.bound()).toHaveLength(2);
});

test('in a FIFO queue, a Job that is requeued before it could make its pods keeps its place', () => {
  const w = world({ config: configWith({}) });
  w.apply(
    priorityClass('high', 10),
    nodes(2),
    queue('q', { dequeueStrategy: 'fifo', capability: { cpu: 8 } }),
  );
  const [group] = gang('big', 2, { cpu: 4, queue: 'q' });
  group.metadata.ownerReferences = [{ apiVersion: Jobs.apiVersion, kind: 'Job', name: 'big', uid: 'big' }];
  w.apply(group).advance();
  w.apply(gang('urgent', 1, { cpu: 4, queue: 'q', priorityClassName: 'high' })).advance('2m');
  expect(w.job('big').record).toMatchObject({ phase: 'Pending', requeues: 1 });
  w.apply(gang('younger', 1, { cpu: 1, queue: 'q' })).advance();
  expect(w.waitOf('younger').reason).toBe('BehindInQueue');
});

test("a higher priority takes a lost member's room only once its class may preempt", () => {
  const w = world().apply(priorityClass('high', 10, { preemptionPolicy: 'Never' }), nodes(2, { cpu: 4 }));
  // It makes the cluster large enough to admit both.
  w.apply(node('tainted', { cpu: 32, taints: [{ key: 'a', effect: 'NoSchedule' }] }));
  w.apply(gang('broken', 2, { cpu: 4 })).advance();
  w.delete(Pods, 'broken-1').advance();
  w.apply(gang('urgent', 1, { cpu: 4, group: { priorityClassName: 'high' } })).advance();
  expect(w.bound('urgent')).toEqual([]);
  w.delete(PriorityClasses, 'high').apply(priorityClass('high', 10)).advance();
  expect(w.bound('urgent')).toEqual(['urgent-0']);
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
