/** Claims arrive after their pods, in large numbers, or from the past. */
import { describe, expect, test, vi } from 'vitest';
import { ResourceClaims } from '../../../pkg/api/resource.ts';
import { claimStore } from '../../../pkg/placement/claims/store.ts';
import { claim, fromTemplate, gpuNodes, template, withClaim } from '../../support/claims.ts';
import { gang, podGroup, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { world } from '../../support/world.ts';

const GPU = fromTemplate('gpu');
const reasonsOf = (w, name) => w.events.filter((each) => each.name === name).map(({ reason }) => reason);

describe('while Kubernetes makes claims from templates', () => {
  const start = (spec) => {
    const w = world({ config: recommended() }).apply(gpuNodes(1, 4), template('gpu'), queue('q', spec));
    w.claimLag = 3000;
    return w.advance('5s');
  };

  test('their gang keeps its admission, though another job waits for the quota', () => {
    const w = start({ capability: { cpu: 2 } });
    w.apply(gang('first', 2, { cpu: 1, queue: 'q', ...GPU }), gang('second', 2, { cpu: 1, queue: 'q' }));

    expect(w.advance('5s').bound()).toEqual(['first-0', 'first-1']);
    expect(reasonsOf(w, 'first')).not.toContain('Requeued');
  });

  test('their gang keeps its place in a first-in, first-out queue', () => {
    const w = start({ dequeueStrategy: 'fifo' });
    w.apply(gang('first', 1, { cpu: 5, queue: 'q', ...GPU }), gang('second', 1, { cpu: 5, queue: 'q' }));

    expect(w.advance('5s').bound()).toEqual(['first-0']);
  });

  test('a starving gang keeps the reservation that admitted it', () => {
    const w = start({ capability: { cpu: 4 } });
    const [, ...pods] = gang('big', 4, { cpu: 1, queue: 'q', ...GPU });
    w.apply(gang('running', 1, { cpu: 1, queue: 'q' })).advance();
    w.apply(podGroup('big', { queue: 'q', minMember: 4, minResources: { cpu: 4 } }));
    while (w.phase('big') === 'Pending' && w.cycles < 100) w.advance('10s');
    w.apply(pods).advance('10s');
    w.finish('running-0').advance('5s');

    expect(w.bound()).toHaveLength(4);
    expect(reasonsOf(w, 'big')).toContain('Reserved');
    expect(reasonsOf(w, 'big')).not.toContain('ReservationEnded');
  });

  test('a gang whose template is missing holds up nobody for long', () => {
    const w = start({ capability: { cpu: 1 }, dequeueStrategy: 'fifo' });
    w.apply(gang('first', 1, { cpu: 1, queue: 'q', ...fromTemplate('typo') }));
    w.apply(gang('second', 1, { cpu: 1, queue: 'q' }));

    expect(w.advance('15m').bound()).toEqual(['second-0']);
  });
});

test('a starving job gets devices from an elastic job ahead of it in a first-in, first-out queue', () => {
  const w = world({ config: recommended() }).apply(gpuNodes(1, 1), template('gpu'));
  w.apply(queue('q', { dequeueStrategy: 'fifo' }));
  w.apply(gang('elastic', 2, { minMember: 1, queue: 'q', runTime: '1h', ...GPU })).advance();
  w.apply(gang('late', 1, { queue: 'q', ...GPU })).advance('20m');

  expect(reasonsOf(w, 'late')).toContain('Reserved');
});

test('each of many pods that name one claim costs a few looks at it, and not one for each other pod', () => {
  const w = world().apply(gpuNodes(1, 1), claim('c')).advance();
  const looks = vi.spyOn(claimStore(w.scheduler.cluster), 'specOf');
  w.apply(gang('g', 500, { nodeSelector: { no: 'node' }, ...withClaim('c') })).advance();

  expect(w.waitOf('g')).toBeDefined();
  expect(looks.mock.calls.length).toBeLessThan(10 * 500);
});

test('after a restore of etcd, the older copy of a claim counts', () => {
  const w = world().apply(gpuNodes(1, 1), claim('c')).advance();
  const backup = structuredClone(w.get(ResourceClaims, 'c'));
  w.apply(gang('g', 1, withClaim('c'))).advance();
  w.scheduler.upsert(ResourceClaims, backup);

  expect(claimStore(w.scheduler.cluster).get('default/c').status).toBeUndefined();
});
