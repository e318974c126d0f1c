import { describe, expect, test } from 'vitest';
import { Nodes } from '../../../pkg/api/core.ts';
import { SLOTS } from '../../../pkg/api/names.ts';
import { gang, node, pod, queue } from '../../support/objects.ts';
import { explain, jobsOf, metric, running, singles, slotGang } from '../../support/policies.ts';
import { configWith, world } from '../../support/world.ts';

const marked = (slots) => ({ [SLOTS]: String(slots) });
const slotNode = (name, slots, options) => node(name, { annotations: marked(slots), ...options });
const cluster = (...objects) => world({ config: configWith({ slots: {} }) }).apply(objects);
const setLimit = (w, name, slots) =>
  w.patch(Nodes, name, { metadata: { annotations: marked(slots) } }).advance();
const usage = (w) => ['used', 'total'].map((state) => metric(w, 'rota_slots', { state }));

describe('placement', () => {
  test('slot pods and slot nodes keep to each other', () => {
    const w = cluster(slotNode('io', 4, { cpu: 64 }), node('plain', { cpu: 2 }));
    w.apply(
      slotGang('s', 6, 1, { minMember: 1 }),
      gang('o', 3, { cpu: 1, minMember: 1 }),
      gang('e', 2),
    ).advance();
    expect(w.bound('s').map((name) => w.nodeOf(name))).toEqual(Array(4).fill('io'));
    expect([...w.bound('o'), ...w.bound('e')].map((name) => w.nodeOf(name))).toEqual(Array(4).fill('plain'));
  });

  test.each([
    [{ labels: marked(3) }, 3],
    [{ labels: marked(3), annotations: marked(2) }, 2],
    [{ annotations: marked(' 2\n') }, 2],
    [{ labels: marked(3), annotations: marked(0) }, 0],
    [{ annotations: marked(-1) }, 0],
  ])('a node with %o has %i slots', (marks, slots) => {
    const w = cluster(
      node('n', marks),
      slotGang('s', 4, 1, { minMember: 1 }),
      gang('o', 1, { cpu: 1 }),
    ).advance();
    expect(running(w, 's', 'o')).toEqual([slots, slots ? 0 : 1]);
  });

  test('zero, negative and unreadable values are ordinary, and the unreadable are reported', () => {
    const w = cluster(slotNode('io', 4), slotNode('odd', 'four'));
    const values = ['0', '-2', '1.5'];
    w.apply(values.map((value, i) => gang(`g${i}`, 1, { cpu: 1, annotations: marked(value) }))).advance();
    expect(values.map((_, i) => w.nodeOf(`g${i}-0`))).toEqual(['odd', 'odd', 'odd']);
    expect(w.events.filter(({ reason }) => reason === 'InvalidAnnotation')).toMatchObject([
      { kind: 'Node', name: 'odd', message: expect.stringContaining('"four" is not an integer') },
      { kind: 'Pod', name: 'g2-0', message: expect.stringContaining('"1.5" is not an integer') },
    ]);
  });

  test('usage is the sum of slots, and is rebuilt after a restart', () => {
    const w = cluster(slotNode('a', 5), slotNode('b', 5), slotGang('big', 2, 3, { minMember: 1 })).advance();
    w.restart();
    w.apply(slotGang('three', 1, 3), slotGang('two', 1, 2))
      .advance()
      .advance();
    expect(running(w, 'big', 'three', 'two')).toEqual([2, 0, 1]);
    expect(usage(w)).toEqual([8, 10]);
    expect(running(w.finish('big-0').advance(), 'big', 'three', 'two')).toEqual([1, 1, 1]);
  });

  test('lowering a limit evicts nothing, and starts nothing until there is room', () => {
    const w = cluster(slotNode('a', 4), slotGang('s', 6, 1, { minMember: 1 })).advance();
    expect(running(setLimit(w, 'a', 2), 's')).toEqual([4]);
    expect(usage(w)).toEqual([4, 2]);
    expect(running(w.finish('s-0').finish('s-1').advance(), 's')).toEqual([2]);
    expect(w.finish('s-2').advance().bound()).toEqual(['s-3', 's-4']);
    expect(running(setLimit(w, 'a', 3), 's')).toEqual([3]);
  });

  test('declared requests must still fit the node', () => {
    const w = cluster(slotNode('a', 10, { cpu: 4 }), slotGang('s', 3, 1, { cpu: 2, minMember: 1 })).advance();
    expect(running(w, 's')).toEqual([2]);
    expect(w.podCondition('s-2').message).toContain('too little cpu');
  });
});

describe('charges', () => {
  const capped = queue('q', { capability: { cpu: 1, [SLOTS]: 4 } });

  test('a queue caps slots, and is not charged the CPU of slot pods', () => {
    const w = cluster(slotNode('io', 10), node('plain'), capped);
    w.apply([...'abc'].map((name) => slotGang(name, 1, 2, { cpu: 2, queue: 'q' }))).advance();
    w.apply(gang('o', 1, { cpu: 1, queue: 'q' })).advance();
    expect(running(w, 'a', 'b', 'c', 'o')).toEqual([1, 1, 0, 1]);
    expect(w.waitOf('c').message).toContain('too little rota.sh/slots: cap 4, 4 in use');
  });

  test('a group that states the CPU of its slot pods is admitted by slots, after a restart too', () => {
    const w = cluster(slotNode('io', 10), node('plain'), capped);
    w.apply([...'ab'].map((name) => gang(name, 3, { cpu: 2, queue: 'q', annotations: marked(1) }))).advance();
    w.restart();
    w.apply(gang('o', 1, { cpu: 1, queue: 'q' })).advance();
    expect([...'abo'].map((name) => w.phase(name))).toEqual(['Running', 'Pending', 'Running']);
  });

  test('a mixed gang that states the CPU of all its pods holds only that of the ordinary ones', () => {
    const [group, ...workers] = gang('m', 2, {
      cpu: 2,
      queue: 'q',
      minMember: 3,
      annotations: marked(2),
      group: { minResources: { cpu: 5 } },
    });
    const w = cluster(slotNode('io', 10), node('plain'), capped, group, workers);
    w.apply(pod('m-driver', { cpu: 1, group: 'm' })).advance();
    expect(['m-driver', 'm-0', 'm-1'].map((name) => w.nodeOf(name))).toEqual(['plain', 'io', 'io']);
    expect(w.job('m').queue.account.held.size).toBe(0);
  });

  test('the CPU of slot nodes is not shared out or admitted against, nor is its use counted', () => {
    const w = cluster(
      slotNode('io', 4, { cpu: 100 }),
      node('plain', { cpu: 8 }),
      queue('a'),
      queue('b', { weight: 3 }),
    );
    w.apply(pod('agent', { cpu: 50, nodeName: 'io', schedulerName: 'default-scheduler' }));
    w.apply(jobsOf('a', 10, { queue: 'a' }), jobsOf('b', 10, { queue: 'b' })).advance();
    expect(running(w, 'a', 'b')).toEqual([2, 6]);
    expect(w.scheduler.cluster.capacity.of('cpu')).toBe(8000);
    w.reconfigure(configWith());
    expect(running(w.advance(), 'a', 'b')).toEqual([10, 10]);
  });

  test('ordinary pods on a node that becomes a slot node do not count against the other nodes', () => {
    const w = cluster(node('a', { cpu: 4 }), singles('old', 4)).advance();
    setLimit(w, 'a', 2)
      .apply(node('b', { cpu: 4 }), singles('new', 5))
      .advance();
    expect(running(w, 'old', 'new')).toEqual([4, 4]);
  });
});

describe('reasons', () => {
  test('the explanation of a slot job, and of no other, has the slots in use', () => {
    const w = cluster(slotNode('a', 3), slotGang('s', 2, 2, { minMember: 1 }), gang('o', 1)).advance();
    expect(['s', 'o'].map((name) => explain(w, w.job(name)))).toEqual([
      ['its slot pods are charged slots, not CPU and memory; 2 of 3 are in use in the cluster'],
      [],
    ]);
  });

  test.each([4, 9])('a pod that needs %i slots, more than any node has, says so', (need) => {
    const w = cluster(slotNode('a', 3), slotNode('b', 3), slotGang('s', 1, need)).advance();
    expect(w.waitOf('s').message).toContain(
      `more slots than any node has: it needs ${need}, and the largest has 3`,
    );
    expect(setLimit(w, 'a', need).nodeOf('s-0')).toBe('a');
  });

  test.each([
    ['with slot nodes', [slotNode('a', 4), slotGang('s', 1, 1)]],
    ['without', [node('a'), slotGang('s', 1, 1)]],
    ['before it has pods', [node('a'), slotGang('s', 1, 1)[0]]],
    ['if only its pod asks', [slotNode('a', 4), gang('s', 1, { cpu: 1, annotations: marked(1) })]],
  ])('a job says that the plugin is off: %s', (_, objects) => {
    const w = world().apply(objects).advance();
    expect(w.waitOf('s').message).toContain('the plugin slots is off');
    expect(w.bound()).toEqual([]);
  });
});
