import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { definePlugin } from '../../../pkg/framework/plugin.ts';
import { strandedGpus } from '../../../pkg/model/gpus.ts';
import { scoreBy } from '../../../pkg/placement/rules.ts';
import { cardNode, part, partsOf, SHARING } from '../../support/cards.ts';
import { times } from '../../support/eviction.ts';
import { gang, node, nodes } from '../../support/objects.ts';
import { Dice } from '../../support/placement-scenes.ts';
import { recommended } from '../../support/workloads.ts';
import { world } from '../../support/world.ts';

function config(args = {}, ...more) {
  const made = recommended();
  made.tiers[1].plugins.push(
    { name: 'deviceshare', arguments: { ...SHARING.deviceshare, ...args } },
    ...more,
  );
  return made;
}

const packing = (...objects) => world({ config: config() }).apply(objects).advance();
const machine = (name, options) => node(name, { cpu: 64, memory: '256Gi', gpu: 8, ...options });
const job = (name, options) => gang(name, 1, options);
/** Where one more job goes. */
const placed = (w, name, options) => w.apply(job(name, options)).advance().nodeOf(`${name}-0`);
const cardOf = (w, name) => partsOf(w.get(Pods, `${name}-0`))[0].id;
const onCard = (card, memory) => part(memory, { annotations: { 'volcano.sh/vgpu-use-gpuuuid': card } });
const inPool = (...values) => ({
  nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: 'pool', operator: 'In', values }] }],
    },
  },
});

describe('whole GPUs', () => {
  test('small jobs fill one node before the next, so a gang finds whole nodes', () => {
    const w = packing(['a', 'b', 'c', 'd'].map((name) => machine(name)));
    const hosts = times(10, (i) => placed(w, `small-${i}`, { gpu: 1, cpu: 4 }));
    expect(hosts.join('')).toBe('aaaaaaaabb');
    expect(
      w
        .apply(gang('large', 2, { gpu: 8 }))
        .advance()
        .bound('large'),
    ).toHaveLength(2);
  });

  test('a small job leaves the room that a common larger one needs', () => {
    const w = packing(
      machine('a'),
      machine('b'),
      job('x', { gpu: 4, nodeName: 'a' }),
      job('y', { gpu: 1, nodeName: 'b' }),
    );
    expect(placed(w, 'small', { gpu: 1 })).toBe('b');
  });

  test.each([
    ['cpu', 8, 48],
    ['memory', '32Gi', '192Gi'],
  ])('a pod that wants much %s goes where it strands no GPU', (resource, usual, much) => {
    const w = packing(machine('a'), machine('b', { cpu: 128, memory: '512Gi' }));
    w.apply(job('first', { gpu: 1, [resource]: usual, nodeName: 'a' })).advance();
    expect(placed(w, 'greedy', { [resource]: much })).toBe('b');
  });

  test('before any GPU pod exists, other pods leave each GPU some CPU', () => {
    const w = packing(machine('a'), machine('b'));
    expect(times(4, (i) => placed(w, `cpu-${i}`, { cpu: 16 })).join('')).toBe('aabb');
  });

  test.each([[[machine('a')]], [[]]])('pods without GPUs pack the nodes without any', (others) => {
    const w = packing(others, nodes(2), job('x', { cpu: 1, nodeName: 'node-1' }));
    expect(times(3, (i) => placed(w, `cpu-${i}`, { cpu: 3 }))).toEqual(['node-1', 'node-1', 'node-0']);
  });
});

describe('scarce nodes', () => {
  const cluster = () => [
    machine('a-fast', { labels: { pool: 'fast' } }),
    ['b', 'c', 'd'].map((name) => machine(name)),
  ];

  test.each([{ nodeSelector: { pool: 'fast' } }, { affinity: inPool('fast', 'other') }])(
    'are left to the pods with %j, until nothing else is free',
    (pin) => {
      const w = packing(cluster(), job('pinned', { gpu: 1, ...pin }));
      const hosts = times(25, (i) => placed(w, `free-${i}`, { gpu: 1 }));
      expect(hosts.indexOf('a-fast')).toBe(24);
    },
  );

  test('a waiting pod counts, and one that has ended does not', () => {
    const pin = { gpu: 2, nodeSelector: { pool: 'fast' } };
    const w = packing(cluster(), job('pinned', pin));
    w.finish('pinned-0').advance();
    expect(placed(w, 'first', { gpu: 1 })).toBe('a-fast');
    w.apply(job('gated', { ...pin, schedulingGates: [{ name: 'example.com/later' }] }));
    expect(placed(w, 'second', { gpu: 1 })).toBe('b');
  });

  test('of two wanted pools, the one with more GPUs for its demand is used', () => {
    const pool = (name, count) => nodes(count, { prefix: name, cpu: 64, gpu: 8, labels: { pool: name } });
    const pinned = (name, count) => gang(name, count, { gpu: 1, affinity: inPool(name) });
    const w = packing(pool('few', 1), pool('many', 8), pinned('few', 1), pinned('many', 2));
    expect(placed(w, 'free', { gpu: 1 })).toBe('many-0');
  });

  test('are kept also if the pinned pods all differ in size', () => {
    const gated = {
      gpu: 1,
      nodeSelector: { pool: 'fast' },
      schedulingGates: [{ name: 'example.com/later' }],
    };
    const usual = gang('usual', 600, { ...gated, nodeSelector: undefined });
    const varied = [4, 6, 8, 12].flatMap((cpu) => [4, 8].map((gi) => ({ cpu, memory: `${gi}Gi` })));
    const w = packing(
      cluster(),
      usual,
      varied.map((size, i) => job(`pinned-${i}`, { ...gated, ...size })),
    );
    expect(placed(w, 'free', { gpu: 1 })).toBe('b');
  });

  test('a type of card is left to the pods that name it', () => {
    const rare = part(1000, { annotations: { 'nvidia.com/use-gputype': 'A100' } });
    const w = packing(
      cardNode('a', 2, { card: { type: 'NVIDIA-A100' } }),
      cardNode('b', 2),
      job('pinned', rare),
    );
    expect(placed(w, 'free', part(1000))).toBe('b');
  });
});

describe('parts of GPUs', () => {
  // Card 0 has 8,000 free, which is what the common pod wants, and card 1 has 11,000.
  const scene = () => [
    cardNode('a', 2),
    cardNode('b', 2, { taints: [{ key: 'other', effect: 'NoSchedule' }] }),
    job('x', onCard('GPU-a-0', 12_000)),
    job('y', onCard('GPU-a-1', 9000)),
    gang('common', 4, part(8000, { schedulingGates: [{ name: 'example.com/later' }] })),
  ];

  test.each([
    ['', 'GPU-a-1'],
    ['binpack', 'GPU-a-0'],
  ])('with the policy "%s", a small part takes %s', (policy, card) => {
    const w = world({ config: config({ 'deviceshare.SchedulePolicy': policy }) });
    placed(w.apply(scene()).advance(), 'small', part(3000));
    expect(cardOf(w, 'small')).toBe(card);
  });

  test('a part goes to the node with a card that it completes', () => {
    const w = packing(cardNode('a', 2), cardNode('b', 2), job('x', onCard('GPU-b-1', 14_000)));
    placed(w, 'rest', part(6000));
    expect(cardOf(w, 'rest')).toBe('GPU-b-1');
  });
});

test.each([1, 2, 3])(
  'cached scores equal those of a scheduler that has just started, with seed %i',
  (seed) => {
    let compared = 0;
    const seen = [];
    const oracle = definePlugin({
      name: 'oracle',
      create: () => ({
        bestNode(task, search, session) {
          const scorers = session.tiers.all('shapeScorers').flatMap((hook) => hook(task.shape, session));
          const fitting = search.fitting();
          const scores = fitting.map((each) => search.score(each));
          expect(fitting.map((each) => search.ranking.tree().scores[each.index])).toEqual(
            fitting.map((each) => search.ranking.score(each, search.ranking.mask)),
          );
          expect(search.best()).toBe(fitting[scores.indexOf(Math.max(...scores))]);
          seen.push(fitting.map((each) => scoreBy(scorers, each)));
          compared++;
        },
      }),
    });
    const play = (restarts) => {
      const d = new Dice(seed);
      const w = world({ config: config({}, { name: 'oracle' }), plugins: [oracle] });
      w.apply(
        times(40, (i) => machine(`g${i}`, { gpu: d.pick(2, 8), labels: { pool: d.pick('x', 'y', 'y') } })),
        times(10, (i) => cardNode(`s${i}`, d.pick(1, 4))),
        nodes(5),
      );
      for (let step = 0; step < 50; step++) {
        const gpus = d.pick(
          {},
          { gpu: 1 },
          { gpu: 2, affinity: inPool('x') },
          part(3000),
          part(9000, { number: 2 }),
        );
        w.apply(gang(`j${step}`, d.int(1, 2), { ...gpus, cpu: d.pick(1, 6), runTime: d.pick('9s', '1h') }));
        if (step === 30) w.patch(Nodes, 'g3', { spec: { unschedulable: true } });
        w.advance();
        if (restarts && step % 5 === 0) w.restart();
      }
      return [seen.splice(0), w.list(Pods).map((pod) => [pod.spec.nodeName, partsOf(pod)])];
    };
    expect(play(true)).toEqual(play(false));
    expect(compared).toBeGreaterThan(100);
  },
);

test('scores stay the same when nodes have passed through more states than are kept', () => {
  const w = packing(cardNode('a', 2), cardNode('b', 2), job('first', part(3000, { cpu: 1 })));
  const { cluster, engine } = w.scheduler;
  const task = [...cluster.tasks.values()][0];
  const search = engine.view(w.now).search(task);
  const scores = () => cluster.nodes.list.map((each) => search.score(each));
  const [before, { shape }] = [scores(), task];
  for (let cpu = 1; cpu <= 5000; cpu++) {
    cluster.tryChange(task, { shape: { ...shape, requests: new Map(shape.requests).set('cpu', cpu) } });
    search.score(task.node);
  }
  cluster.tryChange(task, { shape });
  expect(before[0]).toBeGreaterThan(before[1]);
  expect(scores()).toEqual(before);
});

describe('stranded GPUs', () => {
  const strandedOn = ({ scheduler: { cluster } }) =>
    strandedGpus(cluster.nodes.get('a'), cluster.liveShapes.keys());

  test.each([
    ['no pod wants a GPU', [{ cpu: 64 }], 0],
    ['pods would fill the node', [{ gpu: 1, cpu: 8 }], 0],
    ['the CPUs last for one more pod', [{ gpu: 1, cpu: 32 }], 6],
    ['the memory is gone', [{ gpu: 2, memory: '200Gi' }], 6],
    ['too few are left for a pod', [{ gpu: 3 }], 2],
    ['another shape would fill it', [{ gpu: 3 }, { gpu: 1 }], 0],
  ])('%s', (_, pods, stranded) => {
    expect(
      strandedOn(
        packing(
          machine('a'),
          pods.map((each, i) => job(`j${i}`, each)),
        ),
      ),
    ).toBe(stranded);
  });

  test('the rest of a card that is too small for any part', () => {
    expect(strandedOn(packing(cardNode('a', 2), job('j', part(15_000))))).toBe(0.25);
  });
});
