/** Jobs that a stream of small ones must not keep waiting for ever. */
import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, times } from '../../support/eviction.ts';
import { gang, nodes, pod, podGroup, queue } from '../../support/objects.ts';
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
