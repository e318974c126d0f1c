import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { HyperNodes } from '../../../pkg/api/topology.ts';
import { DEFAULT_CONFIG } from '../../../pkg/framework/config.ts';
import { gang, node, pod } from '../../support/objects.ts';
import {
  BLOCK,
  hyperNode,
  networkWorld,
  occupy,
  partitioned,
  RACK,
  SOFT,
  training,
} from '../../support/topology.ts';
import { configWith } from '../../support/world.ts';

const distinct = (text) => [...new Set(text.split(' '))];

describe('a hard limit', () => {
  test('takes the tightest domain of the lowest tier that has room', () => {
    const w = networkWorld([
      [6, 4],
      [3, 5],
    ])
      .apply(training('a', 4, BLOCK))
      .advance();
    expect(w.where('a')).toBe('r1 r1 r1 r1');
    expect(
      w
        .apply(training('b', 7, BLOCK))
        .advance()
        .where('b'),
    ).toBe('r3 r3 r3 r3 r3 r2 r2');
  });

  test('counts GPUs, not nodes', () => {
    const w = networkWorld([[2, 3]])
      .apply(occupy(['r1-0', 'r1-1', 'r1-2'], { gpu: 6 }))
      .advance();
    expect(
      w
        .apply(training('a', 3, RACK, { gpu: 2 }))
        .advance()
        .where('a'),
    ).toBe('r1 r1 r1');
  });

  test.each([RACK, { highestTierName: 'rack' }])('%j waits, and names the best domain', (limit) => {
    const w = networkWorld([[4, 8, 4]])
      .apply(occupy(['r1-0', 'r1-1']))
      .advance();
    w.apply(training('a', 8, limit)).advance();
    expect(w.waitOf('a').message).toMatch(
      /^the gang does not fit within tier (1|"rack") now: rack r1 has room for 6 of 8 pods/,
    );
    expect(w.podCondition('a-0').reason).toBe('Unschedulable');
    expect(distinct(w.finish('on-r1-0-0').finish('on-r1-1-0').advance().where('a'))).toEqual(['r1']);
  });

  test('that no domain could ever meet is no demand, until the tree changes', () => {
    const w = networkWorld([[3, 3]])
      .apply(training('a', 4, RACK))
      .advance();
    expect(w.waitOf('a').message).toMatch(
      'room for 3 of 4 pods that ask for nvidia.com/gpu 8; it would not fit even if nothing ran',
    );
    expect(w.job('a').feasible).toBe(false);
    w.patch(HyperNodes, 'b0', { spec: { tier: 1 } }).advance();
    expect(w.bound('a-')).toHaveLength(4);
  });

  test.each([
    ['no HyperNode has that tierName; there are "rack", "block"', [[2]], { highestTierName: 'row' }],
    ['the lowest tier is 1', [[2]], { highestTierAllowed: 0 }],
    ['there are no HyperNodes', [], RACK],
    ['the plugin network-topology-aware is off', [[2]], RACK, DEFAULT_CONFIG],
  ])('is not admitted when %s', (cause, blocks, limit, config) => {
    const w = networkWorld(blocks, config).apply(node('spare', { gpu: 16 }));
    w.apply(training('a', 2, limit), partitioned('b', 1, 2, { within: limit })).advance();
    for (const name of ['a', 'b']) {
      expect(w.waitOf(name)).toMatchObject({
        reason: 'TopologyUnavailable',
        message: expect.stringContaining(cause),
      });
      expect(w.phase(name)).toBe('Pending');
    }
  });

  test("by name is not met by another tree's domain of that tier", () => {
    const clique = (name, nodes) => hyperNode(name, 1, nodes, { tierName: 'clique' });
    const w = networkWorld([[3, 3]]).apply(clique('c0', ['r0-0', 'r0-1']), clique('c1', ['r0-2', 'r1-0']));
    w.apply(training('a', 3, { highestTierName: 'clique' })).advance();
    expect(w.waitOf('a').message).toMatch('clique c0 has room for 2 of 3');
    // A rack that is in no block is still no wider than one.
    w.delete(HyperNodes, 'b0').apply(hyperNode('b1', 2, ['r1']), occupy(['r1-1']));
    expect(
      w
        .apply(training('b', 3, { highestTierName: 'block' }))
        .advance()
        .where('b'),
    ).toBe('r0 r0 r0');
  });

  test('holds for a mixed gang, whose small pod takes no place from the large ones', () => {
    const [group, ...workers] = training('a', 2, RACK, {
      minMember: 3,
      cpu: 8,
      role: 'worker',
      group: { minResources: undefined },
    });
    const w = networkWorld([[2, 3]]).apply(
      group,
      pod('a-9', { group: 'a', cpu: 1, role: 'launcher' }),
      workers,
    );
    expect(w.advance().where('a')).toBe('r1 r1 r1');
  });

  test('goes on to the next domain when a rule that counting cannot see rules one out', () => {
    const affinity = {
      podAntiAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { topologyKey: 'rack', labelSelector: { matchLabels: { app: 'noisy' } } },
        ],
      },
    };
    const w = networkWorld([[2, 3]]).apply(gang('noisy', 1, { nodeName: 'r0-0', labels: { app: 'noisy' } }));
    w.apply(training('a', 2, RACK, { affinity })).advance();
    expect(w.where('a')).toBe('r1 r1');
    w.apply(training('b', 2, RACK, { affinity })).advance();
    expect(w.waitOf('b').message).toMatch(
      /within tier 1 now: in rack r0, there is room for 0 of the 2 pods.*anti-affinity/,
    );
  });

  test('leaves room for elastic members, which never leave the domain', () => {
    const w = networkWorld([[2, 5, 8]])
      .apply(training('a', 5, RACK, { minMember: 2 }))
      .advance();
    expect(w.where('a')).toBe('r1 r1 r1 r1 r1');
    w.apply(training('b', 10, RACK, { minMember: 2 })).advance();
    expect(w.where('b')).toBe('r2 r2 r2 r2 r2 r2 r2 r2');
    expect(w.podCondition('b-9').message).toMatch(
      'rack r2, where the rest of the gang runs, has room for 0 of 1',
    );
  });

  test('lets an extra member go as far as the limit, and no further', () => {
    const w = networkWorld([[2, 1], [9]])
      .apply(training('a', 2, BLOCK))
      .advance();
    w.restart();
    w.apply([2, 3].map((index) => pod(`a-${index}`, { group: 'a', gpu: 8 }))).advance();
    expect(w.where('a')).toBe('r0 r0 r1');
  });

  test('makes a replacement wait while only another rack has room, also across a restart', () => {
    const w = networkWorld([[6, 7]])
      .apply(training('a', 6, RACK, { stopTime: '0s' }))
      .advance();
    const lost = w.nodeOf('a-2');
    w.delete(Pods, 'a-2')
      .apply(pod('guest', { schedulerName: 'other', nodeName: lost, gpu: 8 }))
      .advance();
    w.apply(pod('a-2', { group: 'a', gpu: 8 })).advance('1m');
    w.restart();
    expect(w.advance('1m').nodeOf('a-2')).toBeUndefined();
    expect(w.finish('guest').advance().nodeOf('a-2')).toBe(lost);
  });

  test('gives one free node to a replacement, and not also to a new gang', () => {
    const w = networkWorld([[3]])
      .apply(training('a', 3, RACK, { stopTime: '0s' }))
      .advance();
    w.delete(Pods, 'a-1').advance('1s');
    w.apply(training('b', 1, RACK), pod('a-1', { group: 'a', gpu: 8 })).advance();
    expect([w.where('a'), w.where('b')]).toEqual(['r0 r0 r0', '']);
  });
});

describe('a soft topology', () => {
  test('takes the one rack that has room for all', () => {
    expect(
      networkWorld([[1, 3, 4]])
        .apply(training('a', 4, SOFT))
        .advance()
        .where('a'),
    ).toBe('r2 r2 r2 r2');
  });

  test('spans the fewest racks', () => {
    expect(
      distinct(
        networkWorld([[5, 5, 5, 5]])
          .apply(training('a', 9, SOFT))
          .advance()
          .where('a'),
      ),
    ).toHaveLength(2);
  });

  test('gives the remainder to the tightest rack, and uses nodes outside the tree last', () => {
    const w = networkWorld([[2, 5, 4]]).apply(node('loose', { gpu: 8, labels: { rack: 'none' } }));
    expect(
      w
        .apply(training('a', 7, SOFT))
        .advance()
        .where('a'),
    ).toBe('r1 r1 r1 r1 r1 r0 r0');
    expect(
      w
        .apply(training('b', 5, SOFT))
        .advance()
        .where('b'),
    ).toBe('r2 r2 r2 r2 none');
  });

  test.each([
    ['the plugin network-topology-aware is off', [[1]], DEFAULT_CONFIG],
    ['there are no HyperNodes', []],
  ])('runs, with a warning, while %s', (cause, blocks, config) => {
    const w = networkWorld(blocks, config)
      .apply(node('n', { gpu: 16 }), training('a', 2, SOFT))
      .advance();
    expect(w.bound('a-')).toHaveLength(2);
    expect(w.eventsOf('NotActedOn').map(({ message }) => message)).toEqual([expect.stringContaining(cause)]);
  });
});

describe('neighbouring ranks share a rack', () => {
  test('by the number that ends the name', () => {
    const w = networkWorld([[4, 4, 4]])
      .apply(training('a', 12, BLOCK))
      .advance();
    expect(w.where('a')).toBe('r0 r0 r0 r0 r1 r1 r1 r1 r2 r2 r2 r2');
  });

  const INDEXED = 'batch.kubernetes.io/job-completion-index';
  const LWS = 'leaderworkerset.sigs.k8s.io';
  test.each([
    ['a Volcano Job', (rank) => ({ 'volcano.sh/task-index': rank })],
    ['an Indexed Job', (rank) => ({ [INDEXED]: rank })],
    ['a JobSet', (rank) => ({ 'jobset.sigs.k8s.io/job-index': rank >> 1, [INDEXED]: rank % 2 })],
    [
      'a LeaderWorkerSet',
      (rank) => ({ [`${LWS}/group-index`]: rank >> 1, [`${LWS}/worker-index`]: rank % 2 }),
    ],
    [
      'Kubeflow',
      (rank) => ({
        'training.kubeflow.org/replica-type': rank ? 'worker' : 'master',
        'training.kubeflow.org/replica-index': Math.max(0, rank - 1),
      }),
    ],
  ])('by the labels of %s', (_, labelsOf) => {
    const [group, ...pods] = training('a', 6, BLOCK);
    for (const [index, rank] of [5, 0, 3, 1, 4, 2].entries())
      pods[index].metadata.labels = Object.fromEntries(
        Object.entries(labelsOf(rank)).map(([key, value]) => [key, `${value}`]),
      );
    expect(
      networkWorld([[2, 2, 2]])
        .apply(group, pods)
        .advance()
        .where('a'),
    ).toBe('r2 r0 r1 r0 r2 r1');
  });
});

describe('pods without a topology', () => {
  const placed = (args) => {
    const w = networkWorld([[2, 2]], configWith({ 'network-topology-aware': args, nodeorder: false }));
    return w
      .apply(occupy(['r1-0']))
      .advance()
      .apply(training('a', 1))
      .advance()
      .where('a');
  };

  test('fill the rack that is begun, unless that is turned off', () => {
    expect(placed({})).toBe('r1');
    expect(placed({ weight: -1, 'hypernode.binpack.normal-pod.fading': '0' })).toBe('r1');
    expect(placed({ 'hypernode.binpack.normal-pod.enable': false })).toBe('r0');
    expect(
      placed({
        'hypernode.binpack.resources': 'nvidia.com/gpu',
        'hypernode.binpack.resources.nvidia.com/gpu': 0,
      }),
    ).toBe('r0');
  });

  test('prefer nodes outside the tree', () => {
    expect(
      networkWorld([[2]])
        .apply(node('z', { gpu: 8 }), training('a', 1))
        .advance()
        .nodeOf('a-0'),
    ).toBe('z');
  });
});

test('a bad tree holds up only the jobs that need it', () => {
  const w = networkWorld([[2, 2], [1]]).apply(hyperNode('b2', 2, ['r0']));
  w.apply(training('small', 2, RACK), training('soft', 1, SOFT), training('needs', 2, BLOCK)).advance();
  const waiting = ['small', 'needs'].filter((name) => w.waitOf(name));
  expect([w.bound('soft-').length, waiting.length]).toEqual([1, 1]);
  expect(w.waitOf(waiting[0]).message).toMatch('block b0 is invalid, since r0 is a member of b0 and b2');
  expect(w.delete(HyperNodes, 'b2').advance().bound()).toHaveLength(5);
});
