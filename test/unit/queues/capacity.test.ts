import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { CAPACITY, evictingWorld, high, times } from '../../support/eviction.ts';
import { gang, nodes, queue } from '../../support/objects.ts';

const cpu = (amount) => ({ cpu: amount });
const cluster = (size, ...queues) =>
  evictingWorld(CAPACITY, 'enqueue, allocate').apply(nodes(1, cpu(size)), queues);
const jobs = (name, count) => times(count, (i) => gang(`${name}-${i}`, 1, { cpu: 1, queue: name }));

describe('a tree with guarantees and caps', () => {
  const example = () =>
    evictingWorld(CAPACITY).apply(
      nodes(1, cpu(100)),
      queue('research', { deserved: cpu(60), capability: cpu(80) }),
      queue('vision', { parent: 'research', deserved: cpu(40) }),
      queue('speech', { parent: 'research', guarantee: cpu(10), deserved: cpu(20) }),
      queue('product', { guarantee: cpu(15), deserved: cpu(40) }),
    );
  const running = (w) => ['vision', 'speech', 'product'].map((name) => w.bound(name).length);

  test.each([
    ['vision', [70, 0, 0]],
    ['speech', [0, 80, 0]],
    ['product', [0, 0, 90]],
  ])('%s alone borrows up to its limit', (name, expected) => {
    expect(running(example().apply(jobs(name, 100)).advance())).toEqual(expected);
  });

  test('each queue takes its share back as it arrives', () => {
    const w = example().apply(jobs('vision', 100)).advance();
    expect(running(w.apply(jobs('product', 100)).advance('1m'))).toEqual([50, 0, 40]);
    expect(running(w.apply(jobs('speech', 100)).advance('1m'))).toEqual([40, 20, 40]);
    expect(w.advance('1h').evicted).toHaveLength(30);
  });
});

test('queues that borrow together leave an idle guarantee free, and split the rest equally', () => {
  const w = cluster(20, queue('a', { deserved: cpu(8) }), queue('b', { deserved: cpu(2) }));
  w.apply(queue('c', { guarantee: cpu(4), deserved: cpu(4) }), jobs('a', 12), jobs('b', 12)).advance();
  expect([w.bound('a').length, w.bound('b').length]).toEqual([11, 5]);
  expect(w.waitOf('b-5').message).toContain('it has 20, 16 in use, 4 guaranteed and idle, 1 wanted');
  const { engine, cluster: model } = w.scheduler;
  const [share] = engine.config.tiers.all('queueShare');
  expect(share(model.queues.get('a'), engine.view(w.now)).get('cpu')).toBe(11_000);
  expect(
    w
      .apply(gang('c', 4, { cpu: 1, queue: 'c' }))
      .advance()
      .phase('c'),
  ).toBe('Running');
});

test("an ancestor's cap holds, and the message names it", () => {
  const w = cluster(
    20,
    queue('team', { capability: cpu(4) }),
    ['a', 'b'].map((name) => queue(name, { parent: 'team' })),
  );
  w.apply(jobs('a', 3))
    .advance()
    .apply(jobs('b', 2), gang('huge', 1, { cpu: 5, queue: 'b' }))
    .advance();
  expect(w.waitOf('b-1').message).toContain('queue "team" has too little cpu: cap 4');
  expect(w.waitOf('huge').reason).toBe('QueueTooSmall');
  expect(w.apply(jobs('team', 1)).advance().waitOf('team-0').reason).toBe('QueueNotLeaf');
});

test('a cycle or a missing parent is reported on the Queue, and stops no other', () => {
  const parents = { x: 'y', y: 'x', orphan: 'gone', child: 'orphan', fine: undefined };
  const w = cluster(
    20,
    Object.entries(parents).flatMap(([name, parent]) => [queue(name, { parent }), jobs(name, 1)]),
  );
  expect(w.advance('1h').bound()).toEqual(['fine-0-0']);
  expect(w.eventsOf('InvalidHierarchy').filter(({ kind }) => kind === 'Queue')).toHaveLength(4);
  expect(w.waitOf('x-0').message).toBe('queue "x" is invalid: its parents form a cycle (x → y → x)');
  expect(w.waitOf('child-0').message).toContain('the parent "gone" of queue "orphan" does not exist');
  w.apply(queue('gone')).patch(Queues, 'y', { spec: { parent: 'root' } });
  expect(w.advance().bound().sort()).toEqual(['child-0-0', 'fine-0-0', 'x-0-0']);
});

test('children that deserve more than their parent are reported', () => {
  const children = ['a', 'b'].map((name) => queue(name, { parent: 'team', deserved: cpu(3) }));
  expect(
    cluster(20, queue('team', { deserved: cpu(4) }), children)
      .advance()
      .eventsOf('Overpromised'),
  ).toMatchObject([{ name: 'team', message: "its children's deserved cpu adds up to 6; its own is 4" }]);
});

describe.each([
  ['capacity', CAPACITY],
  ['proportion', {}],
])('dequeueStrategy under %s', (_, plugins) => {
  /** `big` waits for `old`: for quota with a cap of 8, and else for a node. */
  function line(dequeueStrategy, cap) {
    const w = evictingWorld(plugins, 'enqueue, allocate');
    w.apply(nodes(2, cpu(8)), queue('q', { dequeueStrategy, capability: cpu(cap) }));
    for (const [name, size, each] of [
      ['old', 2, 1],
      ['big', 1, 8],
      ['small', 1, 1],
    ])
      w.apply(gang(name, size, { cpu: each, queue: 'q' })).advance();
    return w;
  }

  test.each([8, 16])('traverse lets a job pass and fifo does not, at a cap of %i', (cap) => {
    expect(line('traverse', cap).phase('small')).toBe('Running');
    const w = line('fifo', cap);
    expect(w.waitOf('small').message).toBe('queue "q" is first in, first out: default/big is ahead');
    expect(
      w
        .apply(high('urgent', 1, { cpu: 1, queue: 'q', runTime: '5s' }))
        .advance()
        .phase('urgent'),
    ).toBe('Running');
    w.finish('old-0').finish('old-1').advance('10s');
    expect([w.phase('big'), w.phase('small')]).toEqual(['Running', cap === 8 ? 'Pending' : 'Running']);
  });

  test.each([8, 16])('the line moves when its head is deleted, at a cap of %i', (cap) => {
    const w = line('fifo', cap).delete(PodGroups, 'big').delete(Pods, 'big-0');
    expect(w.advance().phase('small')).toBe('Running');
  });

  test('a job that can never start, or whose pods never come, holds up nobody for long', () => {
    const w = evictingWorld(plugins).apply(nodes(2, cpu(8)), queue('q', { dequeueStrategy: 'fifo' }));
    w.apply(gang('a', 1, { cpu: 9, queue: 'q' }), gang('b', 1, { cpu: 1, queue: 'q' })[0]);
    expect(
      w
        .apply(gang('c', 1, { cpu: 1, queue: 'q' }))
        .advance('50s')
        .phase('c'),
    ).toBe('Inqueue');
    expect(w.advance('20s').phase('c')).toBe('Running');
  });
});
