/** HyperNodes and gangs on them, with the scheduler and the controller running. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ConfigMaps, Nodes } from '../../pkg/api/core.ts';
import { HyperNodes } from '../../pkg/api/topology.ts';
import { discoverySettings, labelsFor, parseTiers } from '../../pkg/sandbox/topology.ts';
import { rota } from '../support/cli.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { node } from '../support/objects.ts';
import { hyperNode } from '../support/topology.ts';

const cluster = useCluster();
const { hears, podsOf, reaches, until } = jobStories(cluster);

const CONFIG = 'deploy/chart/scheduler.yaml';
const TIERS = parseTiers('block=2,rack=2');
const example = (name) => readFileSync(`deploy/examples/topology/${name}.yaml`, 'utf8');
const valid = (status, reason) => ({ status: { conditions: [{ type: 'Valid', status, reason }] } });

test('the example: gangs take racks, a partition restarts alone, and people can see why one waits', async () => {
  const machines = Array.from({ length: 20 }, (_, index) =>
    node(`node-${index}`, { gpu: 8, labels: labelsFor(TIERS, index, 20) }),
  );
  await cluster.create(machines);
  await cluster.client.create(ConfigMaps, discoverySettings(TIERS));
  await Promise.all([
    cluster.startScheduler({ config: readFileSync(CONFIG, 'utf8') }),
    cluster.startController(),
  ]);
  await expect
    .poll(async () => (await cluster.client.list(HyperNodes)).filter(({ status }) => status))
    .toHaveLength(6);
  await cluster.apply(example('1-running'));
  await Promise.all([
    reaches('train', 'Running', { running: 8 }),
    reaches('tune', 'Running', { running: 6 }),
  ]);
  const rackOf = ({ spec }) =>
    machines.find(({ metadata }) => metadata.name === spec.nodeName).metadata.labels.rack;
  const before = await podsOf('train');
  expect(before.map(rackOf).join('')).toMatch(/^(r0){4}(r1){4}$|^(r2){4}(r3){4}$/);
  expect(new Set((await podsOf('tune')).map(rackOf)).size).toBe(2);

  await cluster.finishPod('train-worker-5', 1);
  await reaches('train', 'Running', { retryCount: 1, running: 8 });
  const after = await podsOf('train');
  const kept = after.map(({ metadata }, index) => Number(metadata.uid === before[index].metadata.uid));
  expect([kept.join(''), after.map(rackOf)]).toEqual(['11110000', before.map(rackOf)]);

  await cluster.apply(example('2-arriving'));
  await expect.poll(() => podsOf('wide')).toHaveLength(5);
  const run = async (args) => (await rota(args, { kubeconfig: cluster.kubeconfig })).stdout;
  const [explained, tree] = await Promise.all([
    run(`explain job/wide --scheduler-conf ${CONFIG}`),
    run('get topology'),
  ]);
  expect(explained).toMatch(/within tier 1 now: rack r\d has room for 4 of 5 pods/);
  expect(tree).toMatch(/^the cluster +- +20 +6 +48\/160 .*\n {2}block b0 +2 +10 .*\n {4}rack r0 +1 +5 /m);
});

test('discovery follows nodes, adopts what Volcano made, and leaves the rest alone', async () => {
  const labels = { rack: 'r1', 'volcano.sh/network-topology-source': 'label' };
  const adopted = 'hypernode-sandbox-tier1-abcde';
  await cluster.create(hyperNode(adopted, 1, ['gone'], { labels }), hyperNode('mine', 1, ['a']));
  await cluster.create(node('a', { labels: { block: 'b0', rack: 'r1' } }));
  const settings = await cluster.client.create(ConfigMaps, discoverySettings(TIERS));
  await cluster.startController();
  await until(HyperNodes, adopted, { metadata: { labels: { block: 'b0' } }, status: { nodeCount: 1 } });

  const joining = Array.from({ length: 8 }, (_, index) =>
    node(`n${index}`, { labels: { block: 'b1', rack: 'r1' } }),
  );
  await Promise.all(joining.map((each) => cluster.create(each)));
  await cluster.client.delete(Nodes, { name: 'n3' });
  const racks = () => cluster.client.list(HyperNodes, { labelSelector: 'block=b1,rack=r1' });
  await eventually(async () =>
    expect((await racks()).map(({ spec, status }) => [spec.members.length, status?.nodeCount])).toEqual([
      [7, 7],
    ]),
  );
  await cluster.client.delete(Nodes, { name: 'a' });
  await expect.poll(() => cluster.client.list(HyperNodes)).toHaveLength(3);
  await until(HyperNodes, 'mine', { status: { nodeCount: 0 } });

  const data = { 'volcano-controller.conf': 'networkTopologyDiscovery:\n- {source: ufm, enabled: true}' };
  await cluster.client.patch(ConfigMaps, settings.metadata, { data });
  await hears(settings.metadata.name, /InvalidDiscovery: .*refuses the source "ufm"/);
  expect(await racks()).toHaveLength(1);
});

test('the API server refuses a bad selector, and the controller reports a bad tree', async () => {
  const selecting = (selector) => hyperNode('r', 1, [{ type: 'Node', selector }]);
  await expect(cluster.create(selecting({ regexMatch: { pattern: 'a(' } }))).rejects.toThrow('RE2');
  await expect(cluster.create(selecting({}))).rejects.toThrow('exactly one');
  await cluster.addNodes(3);
  await cluster.create(
    selecting({ regexMatch: { pattern: '(?i)E-[01]' } }),
    hyperNode('x', 2, ['y']),
    hyperNode('y', 3, ['x']),
  );
  await cluster.startController();
  await until(HyperNodes, 'r', { status: { nodeCount: 2, ...valid('True', 'Valid').status } });
  await until(HyperNodes, 'y', valid('False', 'Cycle'));
  await hears('x', /Cycle: x and y contain each other/);
  await cluster.client.delete(HyperNodes, { name: 'x' });
  await until(HyperNodes, 'y', valid('True', 'Valid'));
});
