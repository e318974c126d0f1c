/** Jobs that a stream of small ones must not keep waiting for ever. */
import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { CAPACITY, evictingWorld, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { HOST } from '../../support/peers.ts';
import { claim, storageCapacity, storageClass, trackingDriver } from '../../support/storage.ts';
import { recommended } from '../../support/workloads.ts';

const plain = () => evictingWorld({}, undefined, { config: recommended() }).apply(queue('q'));
const on = (name) => ({ nodeSelector: { [HOST]: name } });
const reserved = (w, name) =>
  w.get(PodGroups, name).metadata.annotations?.['scheduler.rota.sh/reserved-nodes'];

/** Every 3 minutes a job of 2 CPU comes, for each node in turn, and runs for 20. */
function stream(w, hosts) {
  let count = 0;
  return (rounds) => {
    for (const end = count + rounds; count < end; count++)
      w.apply(
        gang(`small${count}`, 1, { cpu: 2, queue: 'q', runTime: '20m', ...on(hosts[count % hosts.length]) }),
      ).advance('3m');
    return w;
  };
}

describe('a pod that is stuck terminating', () => {
  const cluster = () =>
    plain()
      .apply(nodes(2), gang('stuck', 1, { cpu: 2, queue: 'q', stopTime: '1000h', ...on('node-0') }))
      .advance();
  const big = () => gang('big', 1, { cpu: 8, queue: 'q' });

  test('is not counted on by a reservation', () => {
    const w = cluster().delete(Pods, 'stuck-0');
    const run = stream(w, ['node-1']);
    run(2).apply(big());
    expect(reserved(run(4), 'big')).toBe('node-1');
    expect(run(8).nodeOf('big-0')).toBe('node-1');
  });

  test('moves one that counted on it, with no other event', () => {
    const w = cluster()
      .apply(gang('old', 2, { cpu: 4, queue: 'q', ...on('node-1') }))
      .advance();
    w.apply(big()).advance('11m').delete(Pods, 'stuck-0').advance('30s');
    expect(reserved(w, 'big')).toBe('node-0');
    expect(reserved(w.advance('2m'), 'big')).toBe('node-1');
  });
});

describe("a driver's executors", () => {
  function started(minCpu) {
    const w = plain().apply(nodes(3));
    const run = stream(w, ['node-0', 'node-1', 'node-2']);
    run(6).apply(
      podGroup('app', { queue: 'q', minResources: { cpu: minCpu } }),
      pod('driver', { cpu: 1, group: 'app' }),
    );
    w.advance().apply(times(2, (i) => pod(`exec-${i}`, { cpu: 8, group: 'app' })));
    return { w, run };
  }

  test('get a reservation as far as its minResources go, keep it across a restart, and start', () => {
    const { w, run } = started(9);
    expect(reserved(run(3), 'app')).toBeUndefined();
    const room = reserved(run(1), 'app');
    expect(room).toMatch(/^node-\d$/);
    w.restart();
    expect(reserved(w.advance(), 'app')).toBe(room);
    expect(run(8).bound('exec')).toEqual(['exec-0']);
    expect(reserved(w, 'app')).toBeUndefined();
  });

  test('get it for those that fit, if the last never can', () => {
    const w = plain().apply(nodes(3), nodes(3, { prefix: 'tiny', cpu: 4 }));
    const run = stream(w, ['node-0', 'node-1', 'node-2']);
    run(6).apply(
      podGroup('app', { queue: 'q', minResources: { cpu: 25 } }),
      pod('driver', { cpu: 1, group: 'app', nodeName: 'node-0' }),
    );
    w.advance().apply(times(3, (i) => pod(`exec-${i}`, { cpu: 8, group: 'app' })));
    const room = reserved(run(4), 'app');
    expect(room.split(',').toSorted()).toEqual(['node-1', 'node-2']);
    w.restart();
    expect(reserved(w.advance(), 'app')).toBe(room);
    expect(run(8).bound('exec')).toHaveLength(2);
  });

  test('get none beyond them', () => {
    const { w, run } = started(1);
    expect([reserved(run(6), 'app'), w.bound('driver')]).toEqual([undefined, ['driver']]);
  });
});

describe("a job that needs the storage of a running pod's ephemeral volume", () => {
  function waiting(size) {
    const w = plain().apply(
      nodes(1),
      trackingDriver(),
      storageClass('local'),
      queue('line', { dequeueStrategy: 'fifo' }),
    );
    const volumes = [{ name: 'd', ephemeral: { volumeClaimTemplate: { spec: {} } } }];
    w.apply(
      podGroup('old', { queue: 'q' }),
      pod('old-0', { cpu: 1, group: 'old', nodeName: 'node-0', volumes }),
    );
    w.apply(claim('old-0-d', { class: 'local', size: '80Gi' }), storageCapacity('left', 'local', {}, '20Gi'));
    const own = [{ name: 'd', persistentVolumeClaim: { claimName: 'scratch' } }];
    w.apply(
      claim('scratch', { class: 'local', size }),
      gang('job', 1, { cpu: 1, queue: 'line', volumes: own }),
    ).advance();
    return w.apply(gang('next', 1, { cpu: 1, queue: 'line' })).advance();
  }

  test('keeps its place in line', () => {
    const w = waiting('100Gi');
    expect(w.waitOf('job').message).not.toContain('even if nothing ran');
    expect(w.waitOf('next').reason).toBe('BehindInQueue');
  });

  test('holds up nobody if even that would be too little', () => {
    expect(waiting('101Gi').bound('next')).toEqual(['next-0']);
  });
});

test('a reservation does not count on the quota of a pod that is stuck terminating', () => {
  const w = plain().apply(nodes(3), queue('c', { capability: { cpu: 8 } }));
  w.apply(gang('stuck', 1, { cpu: 2, queue: 'c', stopTime: '1000h' })).advance();
  w.delete(Pods, 'stuck-0').advance('5m');
  w.apply(gang('big', 1, { cpu: 8, queue: 'c' })).advance('15m');
  w.apply(gang('small', 1, { cpu: 1, queue: 'c' })).advance('3h');
  expect(w.waitOf('small')?.message).toBeUndefined();
});

test('two jobs that wait behind a notebook do not keep the only reservation for ever', () => {
  const w = plain()
    .apply(nodes(3), gang('notebook', 1, { cpu: 1, queue: 'q', ...on('node-2') }))
    .advance();
  w.apply(['one', 'two'].map((name) => gang(name, 1, { cpu: 8, queue: 'q', ...on('node-2') })));
  for (let i = 0; i < 432 && !w.bound('big').length; i++) {
    w.apply(gang(`small${i}`, 1, { cpu: 1, queue: 'q', runTime: '45m', ...on(`node-${i % 2}`) })).advance(
      '10m',
    );
    if (i === 6) w.apply(gang('big', 1, { cpu: 8, queue: 'q' }));
  }
  expect(w.bound('big')).toEqual(['big-0']);
});

describe("juniors keep refilling their queue's share", () => {
  /** For 16 hours each queue gets a small job every 5 minutes. `huge` comes to a after 70 minutes. */
  function play(w, small, huge) {
    for (let i = 0; i < 200 && !w.bound('huge').length; i++) {
      for (const q of ['a', 'b']) {
        if (w.list(Pods).filter(({ metadata, spec }) => !spec.nodeName && metadata.name[0] === q).length < 2)
          w.apply(gang(q + i, 1, { queue: q, ...small[q] }));
        w.advance('150s');
      }
      if (i === 14) w.apply(gang('huge', 1, { cpu: 8, queue: 'a', ...huge }));
    }
    return w;
  }

  test('a job that a guarantee keeps out gets a reservation all the same', () => {
    const w = plain().apply(
      nodes(3),
      queue('a'),
      queue('b', { weight: 3 }),
      queue('idle', { guarantee: { cpu: 8 } }),
    );
    const low = { cpu: 2, priorityClassName: 'low' };
    play(w, { a: { ...low, runTime: '53m' }, b: { ...low, runTime: '97m' } }, { priorityClassName: 'high' });
    expect(w.bound('huge')).toEqual(['huge-0']);
  });

  test('a holder keeps the room that has drained on another node', () => {
    const w = plain().apply(nodes(2), queue('a'), queue('b'));
    play(w, { a: { cpu: 2, runTime: '53m', ...on('node-0') }, b: { cpu: 1, runTime: '53m' } }, on('node-1'));
    expect(w.bound('huge')).toEqual(['huge-0']);
  });
});

test('waking every job does not let a small one onto a node that is reserved across two models', () => {
  const labels = (i) => ({ 'nvidia.com/gpu.product': i % 2 ? 'A' : 'H' });
  const w = evictingWorld({ ...CAPACITY, flavors: {}, reservation: {} })
    .apply(queue('q'))
    .apply(times(4, (i) => node(`n${i}`, { gpu: 8, labels: labels(i) })));
  w.apply(
    queue('a', { deserved: { 'nvidia.com/gpu.H': 8 } }),
    gang('own', 1, { gpu: 2, queue: 'a', ...on('n2') }),
  );
  w.apply([1, 3].map((i) => gang(`other${i}`, 1, { gpu: 2, queue: 'q', ...on(`n${i}`) }))).advance();
  w.apply(gang('big', 3, { gpu: 8, queue: 'a' }))
    .advance('11m')
    .finish('own-0')
    .advance('1m');
  w.apply(gang('small', 1, { gpu: 2, queue: 'a', ...on('n2') })).advance('1m');
  const state = () => ({ room: reserved(w, 'big'), small: w.bound('small') });
  const before = state();
  w.scheduler.cluster.wakeups.wakeAll();
  w.advance();
  expect(state()).toEqual(before);
});
