import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { listNodes } from '../../../pkg/cli/listings.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { cardsOf, on, shared, sharing, usedBy } from '../../support/card-world.ts';
import {
  CORES,
  cardNode,
  hasSwapped,
  isUnserved,
  MEMORY,
  NUMBER,
  part,
  partsOf,
  REGISTER,
} from '../../support/cards.ts';
import { times } from '../../support/eviction.ts';
import { gang, node, pod, podGroup } from '../../support/objects.ts';
import { configWith, START } from '../../support/world.ts';

const annotationsOf = (w, name) => w.get(Pods, name).metadata.annotations;
const running = (w) => w.list(Pods).filter(({ status }) => status?.phase === 'Running');
const limits = (name, amounts) => ({ name, image: 'busybox', resources: { limits: amounts } });

function editCards(w, name, edit) {
  const text = w.get(Nodes, name).metadata.annotations[REGISTER];
  w.patch(Nodes, name, { metadata: { annotations: { [REGISTER]: edit(text) } } });
}

describe('fit', () => {
  test('a member that asks for no cores takes its part before the others take them all', () => {
    const members = [50, 50, undefined].map((cores, i) =>
      pod(`job-${i}`, part(1000, { cores, group: 'job' })),
    );
    const w = shared().apply(cardNode('n', 1), podGroup('job', { minMember: 3 }), members);
    expect(w.advance('1m').bound()).toHaveLength(3);
  });

  test('of five pods of 6,000 on a card of 20,000, three run, also after a restart', () => {
    const w = shared().apply(
      cardNode('a', 1),
      times(5, (i) => gang(`j${i}`, 1, part(6000))),
    );
    expect(running(w.advance())).toHaveLength(3);
    w.restart();
    expect(w.advance().bound()).toHaveLength(3);
    expect(w.finish('j0-0').advance().bound()).toEqual(['j1-0', 'j2-0', 'j3-0']);
  });

  test("a part must fit one card, not the node's sum, and the wait names the nearest miss", () => {
    const w = shared().apply(
      cardNode('a', 2),
      node('plain'),
      gang('x', 1, part(12_000)),
      gang('y', 1, part(13_000)),
    );
    w.advance().restart();
    w.apply(gang('z', 1, part(9000))).advance();
    expect(w.waitOf('z').message).toContain(`1 node with too few cards that have enough ${MEMORY} free`);
    expect(w.waitOf('z').message).toContain('1 node without shared GPUs');
    expect(w.waitOf('z').message).toMatch(
      /nearest miss is card GPU-a-1 of a, with volcano.sh\/vgpu-memory 8(000|k) free/,
    );
  });

  test.each([
    ['25% of 24,000', part(undefined, { percent: 25 }), 6000],
    ['a percentage beside memory', part(100, { percent: 33 }), 7920],
    ['no memory', part(undefined), 24_000],
    ['a memory of 0', part(0), 24_000],
  ])('%s', (_, options, memory) => {
    const w = shared()
      .apply(cardNode('a', 1, { card: { memory: 24_000 } }), gang('j', 1, options))
      .advance();
    expect(partsOf(w.get(Pods, 'j-0'))).toEqual([{ id: 'GPU-a-0', memory, cores: 0 }]);
    expect(usedBy(w, 'default')).toBe(memory);
    w.restart();
    expect(usedBy(w.advance(), 'default')).toBe(memory);
  });

  test.each([
    ['cores add up to 100', [60, 40, 1], 2],
    ['100 cores need an idle card', [0, 100], 1],
    ['a card with no cores left takes no pod', [100, 0], 1],
    ['slots limit the tenants', [0, 0, 0, 0], 3],
  ])('%s', (_, cores, fitting) => {
    const w = shared().apply(cardNode('a', 2, { card: { slots: 3 } }));
    for (const [i, each] of cores.entries())
      w.apply(gang(`j${i}`, 1, on('GPU-a-0', part(100, { cores: each })))).advance();
    expect(w.bound()).toHaveLength(fitting);
  });

  test.each([
    [{ 'nvidia.com/use-gputype': ' v100, a100 ' }, 'a'],
    [{ 'nvidia.com/nouse-gputype': 'A100' }, 'b'],
    [{ 'nvidia.com/use-gputype': 'T4', 'nvidia.com/nouse-gputype': 'T4' }, 'b'],
    [{ 'volcano.sh/vgpu-nouse-gpuuuid': 'GPU-a-0' }, 'b'],
    [{ 'volcano.sh/vgpu-use-gpuuuid': 'GPU-a-0,GPU-b-0', 'volcano.sh/vgpu-nouse-gpuuuid': 'GPU-a-0' }, 'b'],
    [{ 'volcano.sh/vgpu-mode': 'hami-core' }, 'a'],
  ])('the filters %j lead to node %s', (annotations, name) => {
    const w = shared().apply(
      cardNode('a', 1, { card: { type: 'NVIDIA-A100' } }),
      cardNode('b', 1, { card: { type: 'NVIDIA-Tesla T4' } }),
      gang('j', 1, part(100, { annotations })),
    );
    expect(w.advance().nodeOf('j-0')).toBe(name);
  });

  test.each([
    [
      {},
      part(100, { annotations: { 'nvidia.com/use-gputype': 'H100' } }),
      'too few cards of an allowed type',
    ],
    [{}, part(30_000), 'cards that are too small'],
    [{}, part(100, { number: 3 }), 'with too few cards'],
    [{ mig: true }, part(100), 'cards in MIG mode'],
    [{ healthy: false }, part(100), 'too few healthy cards'],
    [{}, part(100, { annotations: { 'volcano.sh/vgpu-mode': 'mig' } }), 'does not support dynamic MIG'],
    [{}, part(100, { cores: 150 }), `${CORES} is over 100`],
    [{}, { initContainers: [limits('setup', { [NUMBER]: '1' })] }, 'init container setup'],
  ])('a pod that can never run says why: %j %j', (card, options, cause) => {
    const w = shared()
      .apply(cardNode('a', 2, { card }), gang('j', 1, options))
      .advance();
    expect(w.waitOf('j').message).toContain(cause);
    expect(w.job('j').infeasible).toBe(true);
  });

  test('when one of six busy cards fails, nothing new lands until there is real room', () => {
    const w = shared()
      .apply(
        cardNode('a', 6),
        times(6, (i) => gang(`j${i}`, 1, part(15_000))),
      )
      .advance();
    const [failed] = cardsOf(w, 'j0-0');
    editCards(w, 'a', (text) => text.replace(new RegExp(`(${failed},[^:]*)true`), '$1false'));
    w.finish('j0-0')
      .apply(gang('new', 1, part(15_000)))
      .advance();
    expect(w.nodeOf('new-0')).toBeUndefined();
    expect(cardsOf(w.finish('j1-0').advance(), 'new-0')).toEqual(cardsOf(w, 'j1-0'));
  });

  test.each([
    [undefined, ['GPU-a-2', 'GPU-a-2']],
    ['binpack', ['GPU-a-0', 'GPU-a-0']],
    ['Spread', ['GPU-a-0', 'GPU-a-1']],
  ])('the policy %s takes %j', (SchedulePolicy, cards) => {
    const w = shared({ SchedulePolicy })
      .apply(cardNode('a', 3), gang('j', 2, part(1000)))
      .advance();
    expect([...cardsOf(w, 'j-0'), ...cardsOf(w, 'j-1')]).toEqual(cards);
  });

  test.each([
    ['binpack', 1],
    ['spread', 2],
  ])('with a weight, %s uses %i nodes', (SchedulePolicy, count) => {
    const w = shared({ SchedulePolicy, ScheduleWeight: 10 });
    w.apply(cardNode('a', 1), cardNode('b', 1), gang('j', 2, part(5000, { cpu: 8 }))).advance();
    expect(new Set([w.nodeOf('j-0'), w.nodeOf('j-1')]).size).toBe(count);
  });

  test('pods keep off the cards of their group, or of an exclusive rule, on request', () => {
    const w = shared({ GPUExclusiveRules: [{ tier: 'gold' }] }).apply(cardNode('a', 2));
    w.apply(gang('apart', 2, part(100, { annotations: { 'volcano.sh/vgpu-podgroup-policy': 'spread' } })));
    w.apply(
      times(3, (i) => gang(`gold${i}`, 1, part(100, { labels: { tier: 'gold' } }))),
      gang('plain', 1, part(100)),
    ).advance();
    expect(cardsOf(w, 'apart-0')).not.toEqual(cardsOf(w, 'apart-1'));
    expect(cardsOf(w, 'gold0-0')).not.toEqual(cardsOf(w, 'gold1-0'));
    expect(w.waitOf('gold2').message).toContain('free of the pods that it must avoid');
    expect(w.nodeOf('plain-0')).toBe('a');
  });

  test('each container has its own segment, and two on one card both count after a restart', () => {
    const containers = [
      limits('logs', {}),
      ...['x', 'y'].map((name) => limits(name, { [NUMBER]: '1', [MEMORY]: '8k', [CORES]: '30' })),
    ];
    const w = shared()
      .apply(cardNode('a', 1), podGroup('j'), pod('j', { group: 'j', containers }))
      .advance();
    expect(w.writes.find(({ subresource }) => subresource === 'binding').body.metadata.annotations).toEqual({
      'volcano.sh/vgpu-node': 'a',
      'volcano.sh/vgpu-time': `${START / 1000}`,
      'volcano.sh/bind-time': `${START / 1000}`,
      'volcano.sh/vgpu-ids-new': ';GPU-a-0,NVIDIA,8000,30:;GPU-a-0,NVIDIA,8000,30:',
      'volcano.sh/devices-to-allocate': ';GPU-a-0,NVIDIA,8000,30:;GPU-a-0,NVIDIA,8000,30:',
      'volcano.sh/bind-phase': 'allocating',
    });
    w.restart();
    const [{ item }] = listNodes(w.advance().scheduler.engine.view(w.now)).entries;
    expect(item.cards[0].used).toEqual({ memory: 16_000, cores: 60, slots: 2 });
  });

  test("an older device plugin's list is read, and a card that cannot be read spoils no other", () => {
    const w = shared().apply(cardNode('a', 2));
    editCards(w, 'a', () => 'GPU-x,ten,20000,NVIDIA-T4,true:GPU-y,10,20000,NVIDIA-T4,true:');
    expect(cardsOf(w.apply(gang('j', 1, part(100))).advance(), 'j-0')).toEqual(['GPU-y']);
    expect(w.events).toContainEqual(
      expect.objectContaining({ name: 'a', message: expect.stringContaining('GPU-x,ten') }),
    );
  });

  test('nodes that rewrite their annotations cause no session and no write', () => {
    const w = shared()
      .apply(
        times(300, (i) => cardNode(`n${i}`, 2)),
        gang('j', 1, part(30_000)),
      )
      .advance('1m');
    const before = [w.cycles, w.writes.length, w.scheduler.cluster.nodes.layout];
    for (let i = 0; i < 300; i++) {
      w.patch(Nodes, `n${i}`, {
        metadata: { annotations: { 'volcano.sh/node-vgpu-handshake': `Reported ${i}` } },
      });
      editCards(w, `n${i}`, (text) =>
        text
          .split(/(?<=:)/)
          .reverse()
          .join(''),
      );
    }
    expect([w.advance().cycles, w.writes.length, w.scheduler.cluster.nodes.layout]).toEqual(before);
  });
});

describe('the handover', () => {
  const mixed = () => [
    podGroup('j', { minMember: 3 }),
    [1, 3, 2].map((number) => pod(`j-${number}`, { group: 'j', ...part(1000 * number, { number }) })),
  ];

  test.each([undefined, '300ms'])(
    'pods that reach a node together each receive their own cards, with a watch lag of %s',
    (watchLag) => {
      const w = shared({}, { watchLag }).apply(cardNode('a', 3), mixed()).advance('5s');
      expect(running(w)).toHaveLength(3);
      expect(running(w).filter(hasSwapped)).toEqual([]);
    },
  );

  test('a slow node holds up only its own binds, also after a restart', () => {
    const w = shared().apply(
      ['a', 'b'].map((name) => [cardNode(name, 1), gang(name, 3, on(`GPU-${name}-0`, part(1000)))]),
    );
    w.admits = ({ spec }) => spec.nodeName !== 'a';
    expect(w.advance().bound()).toEqual(['a-0', 'b-0', 'b-1', 'b-2']);
    w.restart();
    expect(w.advance('30s').bound('a')).toEqual(['a-0']);
    w.admits = () => true;
    w.patch(Pods, 'a-0', { metadata: { labels: { seen: 'now' } } });
    expect(running(w.advance())).toHaveLength(6);
  });

  test('a pod that its kubelet rejected does not capture the next pod', () => {
    const w = shared().apply(cardNode('a', 2), gang('first', 1, part(5000, { number: 2 })));
    w.admits = ({ metadata }) => metadata.name !== 'first-0';
    w.advance()
      .apply(gang('next', 1, part(1000)))
      .advance();
    w.patch(Pods, 'first-0', { status: { phase: 'Failed', reason: 'OutOfcpu' } }).advance();
    expect(running(w).map(hasSwapped)).toEqual([false]);
    expect(annotationsOf(w, 'first-0')).toMatchObject({
      'volcano.sh/bind-phase': 'failed',
      'volcano.sh/devices-to-allocate': '',
    });
  });

  test('a pod that is never served fails after two minutes, and the next goes on', () => {
    const w = shared().apply(cardNode('a', 1), gang('first', 1, part(5000)), gang('next', 1, part(1000)));
    w.admits = ({ metadata }) => metadata.name !== 'first-0';
    expect(w.advance('110s').nodeOf('next-0')).toBeUndefined();
    w.restart();
    expect(running(w.advance('20s')).map(hasSwapped)).toEqual([false]);
    expect(w.get(Pods, 'first-0').status).toMatchObject({
      phase: 'Failed',
      reason: 'UnexpectedAdmissionError',
    });
  });

  test("another scheduler's pod that names the node and is not on it is cleared first", () => {
    const annotations = {
      'volcano.sh/vgpu-node': 'a',
      'volcano.sh/vgpu-time': '1',
      'volcano.sh/devices-to-allocate': 'GPU-a-0,NVIDIA,1,0:',
    };
    const w = shared().apply(
      cardNode('a', 1),
      pod('old', { schedulerName: 'other', annotations }),
      gang('j', 1, part(1000)),
    );
    expect(running(w.advance()).map(hasSwapped)).toEqual([false]);
  });

  test('memory without a number takes a card, leaves nothing to serve, and gets a warning', () => {
    const w = shared()
      .apply(cardNode('a', 1), gang('j', 2, { requests: { [MEMORY]: 1000 } }))
      .advance();
    expect(running(w).map(isUnserved)).toEqual([false, false]);
    expect(w.events.some(({ message }) => message.includes(`without ${NUMBER}`))).toBe(true);
  });

  test('a refused bind leaves no trace of its node, and frees the turn', () => {
    const w = shared().apply(cardNode('a', 1), gang('j', 1, part(1000)), gang('k', 1, part(1000)));
    w.intercept = ({ ref, body }) =>
      ref.name === 'j-0' && body?.target?.name === 'a' ? new ApiError(403, 'Forbidden', 'no') : undefined;
    expect(w.advance().bound()).toEqual(['k-0']);
    w.patch(Nodes, 'a', { spec: { unschedulable: true } })
      .apply(cardNode('b', 1))
      .advance('10s');
    expect(w.nodeOf('j-0')).toBe('b');
    expect(JSON.stringify(annotationsOf(w, 'j-0'))).not.toMatch(/GPU-a|"a"/);
    expect(w.writes.filter(({ kind }) => kind === 'Node')).toEqual([]);
  });

  test('a pod whose card fails before its turn is placed anew', () => {
    const w = shared().apply(cardNode('a', 2), gang('j', 1, part(1000)), gang('k', 1, part(1000)));
    w.admits = () => false;
    editCards(w.advance(), 'a', (text) => text.replace(/(GPU-a-1,[^:]*)true/, '$1false'));
    expect(cardsOf(w.advance().finish('j-0').delete(Pods, 'j-0').advance('3m'), 'k-0')).toEqual(['GPU-a-0']);
  });
});

describe('the config', () => {
  test.each(['GPUSharingEnable', 'GPUNumberEnable', 'AscendHAMiVNPUEnable', 'AscendMindClusterVNPUEnable'])(
    '%s is refused by name',
    (key) => {
      expect(() => shared({ [key]: true })).toThrow(new RegExp(`${key}.*does not support`));
      expect(() => shared({ [key]: false })).not.toThrow();
    },
  );

  test('without the plugin a pod says so, and once it is loaded it knows what runs', () => {
    const w = shared()
      .apply(cardNode('a', 2), gang('x', 2, part(12_000)))
      .advance();
    w.reconfigure(configWith());
    expect(
      w
        .apply(gang('y', 1, part(9000)))
        .advance()
        .waitOf('y').message,
    ).toContain('deviceshare.VGPUEnable is off');
    w.reconfigure(configWith(sharing()));
    expect(w.advance().waitOf('y').message).toContain('nearest miss is card');
  });
});
