import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { imageNames } from '../../../pkg/placement/images.ts';
import { gang, node, nodes } from '../../support/objects.ts';
import { resident, ZONE, zones } from '../../support/peers.ts';
import { configWith, world } from '../../support/world.ts';

/** Where one pod goes under these arguments of nodeorder. */
const chosen = (weights, objects, options) =>
  world({ config: configWith({ nodeorder: weights }) })
    .apply(objects, gang('a', 1, { cpu: 1, ...options }))
    .advance()
    .nodeOf('a-0');

describe('scores', () => {
  test('prefer the emptier node, or with mostrequested the fuller', () => {
    const objects = [
      nodes(3),
      resident('x', 'node-0', { cpu: 2 }),
      resident('y', 'node-2', { cpu: 4, memory: '16Gi' }),
    ];
    expect(chosen({}, objects)).toBe('node-1');
    expect(chosen({ 'leastrequested.weight': 0, 'mostrequested.weight': 1 }, objects)).toBe('node-2');
  });

  test('prefer an even use of CPU and memory', () => {
    const objects = [
      nodes(2),
      resident('x', 'node-0', { cpu: 2 }),
      resident('y', 'node-1', { memory: '9Gi' }),
    ];
    expect(chosen({}, objects, { cpu: 2 })).toBe('node-1');
    expect(chosen({ 'balancedresource.weight': 0 }, objects, { cpu: 2 })).toBe('node-0');
  });

  test('count GPUs for balance, if the pod asks for them', () => {
    const objects = [
      nodes(2, { gpu: 4 }),
      resident('x', 'node-0', { cpu: 2, memory: '8Gi' }),
      resident('y', 'node-1', { cpu: 2, memory: '8Gi', gpu: 1 }),
    ];
    const pod = { cpu: 2, memory: '8Gi' };
    expect(chosen({}, objects, { ...pod, gpu: 1 })).toBe('node-1');
    expect(chosen({}, objects, pod)).toBe('node-0');
  });

  test('follow the heavier term of preferred node affinity', () => {
    const prefer = (zone, weight) => ({
      weight,
      preference: { matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] },
    });
    const affinity = {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [prefer('b', 1), prefer('c', 3)] },
    };
    const objects = [zones({ a: 1, b: 1, c: 1 }), resident('x', 'c-0', { cpu: 4 })];
    expect(chosen({}, objects, { affinity })).toBe('c-0');
    expect(chosen({}, objects, { affinity, cpu: 5 })).toBe('b-0');
    expect(chosen({ 'nodeaffinity.weight': 0 }, objects, { affinity })).toBe('a-0');
  });

  test('avoid PreferNoSchedule taints that are not tolerated, while there is another node', () => {
    const taints = [{ key: 'spot', effect: 'PreferNoSchedule' }];
    const objects = [node('a', { taints }), node('b'), resident('x', 'b', { cpu: 6 })];
    expect(chosen({}, objects)).toBe('b');
    expect(chosen({}, objects, { cpu: 3 })).toBe('a');
    expect(chosen({}, objects, { tolerations: [{ key: 'spot', operator: 'Exists' }] })).toBe('a');
  });

  test('prefer a node that has pulled a large image, from the moment it says so', () => {
    const w = world()
      .apply(nodes(3), gang('a', 3, { cpu: 1 }))
      .advance();
    const pulled = (sizeBytes) => ({
      status: { images: [{ names: ['docker.io/library/busybox:latest'], sizeBytes }] },
    });
    w.patch(Nodes, 'node-1', pulled(2 ** 20)).patch(Nodes, 'node-2', pulled(2 ** 29));
    expect(
      w
        .apply(gang('b', 1, { cpu: 1 }))
        .advance()
        .nodeOf('b-0'),
    ).toBe('node-2');
  });

  test.each([
    ['team/app:1', ['team/app:1', 'docker.io/team/app:1']],
    ['registry.example:5000/app', ['registry.example:5000/app:latest']],
    ['localhost/app@sha256:00', ['localhost/app@sha256:00']],
  ])('know the image %s as %j', (image, names) => {
    expect(imageNames(image)).toEqual(names);
  });
});

describe('a pod that is resized in place', () => {
  test.each([
    ['the old size while it shrinks', 2, 6, undefined, false],
    ['the new size while it waits to grow', 6, 2, 'Deferred', false],
    ['the old size if it can never grow', 6, 2, 'Infeasible', true],
  ])('holds %s', (_, desired, actual, reason, leavesRoom) => {
    const status = (cpu) => ({
      containerStatuses: [{ name: 'main', resources: { requests: { cpu } } }],
      conditions: reason ? [{ type: 'PodResizePending', status: 'True', reason }] : [],
    });
    const w = world()
      .apply(nodes(1), resident('x', 'node-0', { cpu: desired }))
      .advance();
    w.patch(Pods, 'x', { status: status(actual) }).apply(
      gang('a', 1, { cpu: 4, group: { minResources: {} } }),
    );
    expect(w.advance().phase('a') === 'Running').toBe(leavesRoom);
    expect(
      w
        .patch(Pods, 'x', { status: status(2) })
        .advance()
        .phase('a') === 'Running',
    ).toBe(reason !== 'Deferred');
  });
});

describe('what Rota does not support', () => {
  test("Volcano's arguments for it load, with a warning each", () => {
    const predicates = {
      'dynamicresources.filterTimeoutSeconds': 10,
      'dynamicresources.weight': 1,
      'volumebinding.weight': 1,
      'volumebinding.shape': [{ utilization: 0, score: 10 }],
    };
    const { warnings } = world({ config: configWith({ predicates }) }).scheduler.engine.config;
    expect(Object.keys(predicates).filter((key) => !warnings.some((text) => text.includes(key)))).toEqual([]);
  });
});
