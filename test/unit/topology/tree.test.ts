import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { answer, describe as describeAnswer } from '../../../pkg/cli/explain.ts';
import { diagnose } from '../../../pkg/cli/explanation.ts';
import { render } from '../../../pkg/cli/get.ts';
import { listTopology } from '../../../pkg/cli/get-topology.ts';
import { readDiscovery } from '../../../pkg/controllers/hypernode/config.ts';
import { discover } from '../../../pkg/controllers/hypernode/decide.ts';
import { discoverySettings, labelsFor, parseTiers } from '../../../pkg/sandbox/topology.ts';
import { compare } from '../../../pkg/simulator/comparison.ts';
import { Patterns } from '../../../pkg/topology/members.ts';
import { Topology } from '../../../pkg/topology/tree.ts';
import { snapshotOf } from '../../support/cli.ts';
import { job, task } from '../../support/jobs.ts';
import { node } from '../../support/objects.ts';
import { simulated } from '../../support/simulation.ts';
import { hyperNode, networkWorld, occupy, RACK, SOFT, training } from '../../support/topology.ts';
import { recommended } from '../../support/workloads.ts';

const named = (name, labels = {}) => ({ name, labels });
const NODES = [named('gpu-1', { rack: 'a' }), named('gpu-10', { rack: 'b' }), named('cpu-1')];
const selecting = (selector, type = 'Node') => [{ type, selector }];
const faults = (...objects) =>
  Object.fromEntries(
    new Topology(objects, NODES).domains.flatMap(({ name, fault }) => (fault ? [[name, fault.reason]] : [])),
  );

describe('the tree', () => {
  test.each([
    [{ exactMatch: { name: 'gpu-1' } }, 'gpu-1'],
    [{ exactMatch: { name: 'absent' } }, ''],
    [{ regexMatch: { pattern: 'pu-1$' } }, 'cpu-1 gpu-1'],
    [{ regexMatch: { pattern: '(?i)^GPU-[[:digit:]]+' } }, 'gpu-1 gpu-10'],
    [{ labelMatch: { matchLabels: { rack: 'b' } } }, 'gpu-10'],
    [{ labelMatch: { matchExpressions: [{ key: 'rack', operator: 'Exists' }] } }, 'gpu-1 gpu-10'],
    [{ labelMatch: {} }, ''],
  ])('%j selects "%s"', (selector, names) => {
    const [rack] = new Topology([hyperNode('r', 1, selecting(selector))], NODES).domains;
    expect(rack.nodes.map(({ name }) => name).join(' ')).toBe(names);
  });

  test('a pattern that is kept between builds sees nodes come and go', () => {
    const [patterns, racks] = [
      new Patterns(),
      [hyperNode('r', 1, selecting({ regexMatch: { pattern: '^gpu' } }))],
    ];
    const count = (nodes) => new Topology(racks, nodes, patterns).domains[0].nodes.length;
    expect([NODES.slice(1), NODES, NODES.slice(2), NODES].map(count)).toEqual([1, 2, 0, 2]);
  });

  test('a pattern selects HyperNodes of lower tiers, and a node may be in two trees', () => {
    const all = hyperNode('all', 2, selecting({ regexMatch: { pattern: 'l' } }, 'HyperNode'));
    const tree = new Topology(
      [all, hyperNode('left', 1, ['gpu-1']), hyperNode('pair', 1, ['gpu-1', 'cpu-1'])],
      NODES,
    );
    expect(tree.around(NODES[0]).map(({ name }) => name)).toEqual(['left', 'all', 'pair', '']);
  });

  test('faults fall on the HyperNodes that share them', () => {
    const sound = [hyperNode('r', 1, ['gpu-1']), hyperNode('ok', 2, ['absent'])];
    expect(faults(...sound, hyperNode('x', 2, ['y', 'r']), hyperNode('y', 2, ['x']))).toEqual({
      x: 'Cycle',
      y: 'Cycle',
    });
    expect(faults(hyperNode('x', 2, ['x']))).toEqual({ x: 'Cycle' });
    expect(
      Object.keys(faults(...sound, hyperNode('x', 2, ['r']), hyperNode('y', 2, ['r', 'r']))).sort(),
    ).toEqual(['r', 'x', 'y']);
    expect(
      faults(hyperNode('x', 1, selecting({ regexMatch: { pattern: '(?=a)' } })), {
        metadata: { name: 'bare' },
      }),
    ).toEqual({
      x: 'InvalidSelector',
    });
    const chain = Array.from({ length: 40 }, (_, index) => hyperNode(`h${index}`, 2, [`h${index + 1}`]));
    expect(faults(...chain)).toEqual({ h32: 'TooDeep' });
  });
});

describe('discovery', () => {
  const HOST = 'kubernetes.io/hostname';
  const settings = (types) => {
    const levels = Object.entries(types).map(([name, labels]) => [
      name,
      labels.map((nodeLabel) => ({ nodeLabel })),
    ]);
    const config = { networkTopologyTypes: Object.fromEntries(levels) };
    return stringify({ networkTopologyDiscovery: [{ source: 'label', enabled: true, config }] });
  };
  const TEXT = settings({ East_1: ['hall', 'rack', HOST] });
  const { types } = readDiscovery(TEXT, 'conf');
  const nodes = [
    named('a', { hall: 'h1', rack: 'r1' }),
    named('b', { hall: 'h2', rack: 'r1' }),
    named('c', { rack: 'r2' }),
    named('d', { hall: 'h1' }),
  ];

  test('racks of one name in two halls are two racks, and a node climbs until it lacks a label', () => {
    const found = discover(types, nodes, []);
    expect(found.every(({ metadata }) => /^hypernode-east-1-tier[12]-[a-z\d]{5}$/.test(metadata.name))).toBe(
      true,
    );
    expect(
      new Topology(found, nodes).domains.map(
        ({ title, nodes }) => `${title}: ${nodes.map(({ name }) => name)}`,
      ),
    ).toEqual([
      'rack r1 of hall h1: a',
      'hall h1: a',
      'rack r1 of hall h2: b',
      'hall h2: b',
      'rack r2: c',
      'the cluster: a,b,c,d',
    ]);
    expect(discover(types, nodes.toReversed(), found)).toEqual(found);
  });

  test('a rack that Volcano merged is adopted once, with its other labels', () => {
    const labels = { rack: 'r1', team: 'x', 'volcano.sh/network-topology-source': 'label' };
    const found = discover(types, nodes, [
      hyperNode('hypernode-east-1-tier1-zzzzz', 1, ['a', 'b'], { labels }),
    ]);
    expect(found.filter(({ metadata }) => metadata.name.endsWith('zzzzz'))).toMatchObject([
      {
        metadata: { labels: { ...labels, hall: 'h1' } },
        spec: { members: [{ selector: { exactMatch: { name: 'a' } } }] },
      },
    ]);
    expect(discover(types, nodes, found)).toEqual(found);
  });

  test('settings read the same as people type them', () => {
    const typed = `\ufeff# ours\n${TEXT}`
      .replace('true', '"True"')
      .replace('source: label', 'Source: Label')
      .replaceAll('\n', '\r\n');
    expect(readDiscovery(typed, 'conf')).toEqual({ types, warnings: [] });
  });

  test.each([
    [settings({ t: ['rack', 'rack', HOST] }), 'conf:6:9: .*a label is given twice'],
    [settings({ ['t'.repeat(21)]: ['rack', HOST] }), 'limit of 20 characters'],
    [settings({ t: [HOST] }), 'from the widest to the narrowest'],
    [settings({ t: ['a rack', HOST] }), 'not the key of a label'],
    [TEXT.replace('nodeLabel', 'nodeLable'), 'did you mean "nodeLabel"'],
  ])('faulty settings are refused with their place: %#', (text, message) => {
    expect(() => readDiscovery(text, 'conf')).toThrow(new RegExp(message));
  });

  test.each([
    [TEXT.replace('label\n', 'ufm\n'), 'refuses the source "ufm"'],
    [TEXT.replace(/.*enabled.*\n/, ''), 'without "enabled: true"'],
    [settings({ t: ['hall', 'rack'] }), 'rack, stands for the node'],
  ])('what has no effect is named: %#', (text, message) => {
    expect(readDiscovery(text, 'conf').warnings).toEqual([expect.stringContaining(message)]);
  });
});

describe('what people see', () => {
  const scene = () =>
    networkWorld([[2, 3]])
      .apply(occupy(['r1-0'], { gpu: 2 }), training('runs', 2, RACK))
      .advance()
      .apply(training('waits', 3, RACK))
      .advance();
  const explain = (w, name) => {
    const group = w.get(PodGroups, name);
    return describeAnswer(answer('job', group.metadata, diagnose({ group }, snapshotOf(w))), w.now);
  };

  test('get topology is the tree, with the free GPUs of each domain', () => {
    const w = scene();
    expect(render(listTopology(snapshotOf(w).scheduler.engine.view(w.now)), false)).toMatchInlineSnapshot(`
      "DOMAIN        TIER   NODES   IDLE   FREE GPUS   FREE CPU   JOBS
      the cluster   -      5       2      22/40       40/40      2
        block b0    2      5       2      22/40       40/40      2
          rack r0   1      2       0      0/16        16/16      1
          rack r1   1      3       2      22/24       24/24      1"
    `);
  });

  test.each([
    ['Why', { gpu: 8 }],
    ['Policy', { gpu: 0 }],
  ])('explain names the tier, the best domain and what it lacks, under %s', (line, spare) => {
    // Without the spare node's GPUs, the job waits for quota first.
    const text = explain(scene().apply(node('spare', spare)).advance(), 'waits');
    expect(text).toMatch(new RegExp(`${line}: [^]*within tier 1 now: rack r1 has room for 2 of 3 pods`));
    expect(text.match(/has room for/g)).toHaveLength(1);
  });

  test('explain says where a gang runs', () => {
    expect(explain(scene(), 'runs')).toMatch('its pods are in rack r0, block b0');
  });

  test('a Job of three partitions with no minimums stays Pending in room for two', () => {
    const partitionPolicy = { totalPartitions: 3, partitionSize: 4 };
    const start = (cpu) =>
      simulated([node('n', { cpu }), job('j', [task('w', 12, { cpu: 1, partitionPolicy })])]).job('j')
        .startedAt;
    expect([start(8), start(12)]).toEqual([null, expect.any(Number)]);
  });

  test('the simulator discovers a tree, and reports how many domains gangs span', () => {
    const tiers = parseTiers('block = 1; rack: 3');
    const input = [
      { apiVersion: 'v1', kind: 'ConfigMap', ...discoverySettings(tiers) },
      Array.from({ length: 9 }, (_, index) =>
        node(`n${index}`, { gpu: 8, labels: labelsFor(tiers, index, 9) }),
      ),
      training('a', 2, RACK, { runTime: '1m' }),
      training('b', 5, SOFT, { runTime: '1m' }),
    ];
    const run = simulated(input, { config: recommended() });
    expect([run.warnings, run.job('b').domains]).toEqual([[], { 'tier 1': 2, 'tier 2': 1 }]);
    expect(compare([run])[0]).toContainEqual([
      'domains of tier 1 that a gang spans',
      'mean 1.50, most 2; 1 of 2 in one',
    ]);
  });
});
