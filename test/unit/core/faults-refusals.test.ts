/** Evictions that the API server refuses, and what victims and preemptors are told. */
import { expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { EVICTION_REASON } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { budget, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, nodes, pod, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { HOST } from '../../support/peers.ts';
import { recommended, watchRequeues } from '../../support/workloads.ts';
import { world } from '../../support/world.ts';

const evicting = (options = {}) =>
  evictingWorld({}, undefined, { config: recommended('preempt', 'reclaim'), ...options }).apply(queue('q'));
const on = (name) => ({ nodeSelector: { [HOST]: name } });
const refuseEvictions = (w, when = () => true) => {
  w.intercept = ({ subresource }) =>
    subresource === 'eviction' && when()
      ? new ApiError(429, 'TooManyRequests', 'the budget is spent')
      : undefined;
};

test('a pod whose eviction was once refused is not taken for stuck when it is evicted', () => {
  const w = evicting({ watchLag: '200ms' }).apply(nodes(2));
  w.apply(low('a', 1, { cpu: 8, queue: 'q' }), low('b', 1, { cpu: 8, queue: 'q' })).advance();
  refuseEvictions(w);
  w.apply(high('urgent', 1, { cpu: 8, queue: 'q' })).advance('3s');
  w.intercept = () => undefined;
  w.advance('2m');
  expect([w.evicted.length, w.eventsOf('VictimStuck').length]).toEqual([1, 0]);
});

test('a half-evicted gang whose budget needs the replacement comes to rest', () => {
  const w = evicting().apply(nodes(2), budget('pdb', { app: 'v' }, 2));
  w.apply(low('v', 2, { cpu: 8, queue: 'q', labels: { app: 'v' } })).advance();
  // Rota's copy says 2, but the real budget has just fallen to 1. Each dry run passes by itself.
  refuseEvictions(w, () => w.evicted.length > 0 && !w.bound().includes(`${w.evicted[0]}r`));
  w.apply(high('urgent', 1, { cpu: 8, queue: 'q' })).advance('5m');
  w.delete(PodGroups, 'urgent').delete(Pods, 'urgent-0').advance('1h');
  w.writes.length = 0;
  const before = { writes: w.advance('1h').writes.length, bound: w.bound() };
  w.restart();
  expect(before).toEqual({ writes: 0, bound: w.advance('1m').bound() });
});

test("a broken gang's member that may not be evicted starts again with its replacement", () => {
  const w = evictingWorld({ gang: { 'broken-gang-timeout': '5m' } }).apply(
    nodes(2),
    gang('g', 2, { cpu: 8 }),
  );
  refuseEvictions(w.advance());
  w.delete(Pods, 'g-1').advance('8m');
  expect(
    w
      .apply(pod('g-2', { cpu: 8, group: 'g' }))
      .advance('1m')
      .bound(),
  ).toEqual(['g-0', 'g-2']);
});

test('a job whose eviction was refused keeps its admission', () => {
  const w = evicting()
    .apply(nodes(1), low('old', 2, { cpu: 2, queue: 'q' }))
    .advance('1h');
  const admittedAt = () => w.get(PodGroups, 'old').metadata.annotations['scheduler.rota.sh/admitted-at'];
  const before = admittedAt();
  refuseEvictions(w);
  w.apply(high('urgent', 1, { cpu: 8, queue: 'q' })).advance('1h');
  expect([w.phase('old'), admittedAt()]).toEqual(['Running', before]);
});

test('so it does not count as the latest admitted, which is evicted first', () => {
  const w = evicting()
    .apply(nodes(2), low('old', 1, { cpu: 8, queue: 'q', ...on('node-0') }))
    .advance('24h');
  w.apply(low('young', 1, { cpu: 8, queue: 'q' })).advance('1m');
  refuseEvictions(w);
  w.apply(high('first', 1, { cpu: 8, queue: 'q', ...on('node-0') })).advance();
  w.delete(PodGroups, 'first').delete(Pods, 'first-0').advance('20m');
  w.intercept = () => undefined;
  expect(w.apply(high('second', 1, { cpu: 8, queue: 'q' })).advance('1m').evicted).toEqual(['young-0']);
});

test('a victim whose new pod asks for 8 is not told "0 wanted"', () => {
  const w = evicting()
    .apply(nodes(1), low('victim', 1, { cpu: 8, queue: 'q' }))
    .advance();
  w.apply(high('urgent', 1, { cpu: 8, queue: 'q' })).advance('1h');
  expect(w.waitOf('victim').message).toContain('8 wanted');
});

test('WaitingForVictims names the node that is kept now', () => {
  const w = evicting().apply(
    nodes(2),
    times(2, (i) => low(`low${i}`, 1, { cpu: 8, queue: 'q', stopTime: '25s' })),
  );
  w.advance()
    .apply(high('urgent', 1, { cpu: 8, queue: 'q' }))
    .advance();
  const nominated = () => w.get(Pods, 'urgent-0').status.nominatedNodeName;
  w.patch(Nodes, nominated(), { spec: { unschedulable: true } }).advance('5s');
  expect(w.waitOf('urgent').message).toContain(nominated());
});

test('a broken gang whose eviction is refused is requeued only once', () => {
  const w = evictingWorld({ gang: { 'broken-gang-timeout': '5m' } }).apply(
    nodes(2),
    gang('g', 2, { cpu: 8 }),
  );
  refuseEvictions(w.advance());
  const requeues = watchRequeues(w);
  w.delete(Pods, 'g-1').advance('1h');
  expect(requeues).toEqual(['g BrokenGang']);
});

test('a victim whose stuck pods fill the queue is told so', () => {
  const w = evicting()
    .apply(nodes(2), low('v', 2, { cpu: 8, queue: 'q', stopTime: '1000h' }))
    .advance();
  w.apply(high('u', 1, { cpu: 8, queue: 'q' })).advance('1h');
  expect(w.waitOf('v').message).toContain('16 in use (16 by its own stopping pods)');
});

/** Its dry run passes. */
const refuseOne = (w, name) => {
  w.intercept = ({ subresource, ref, body }) =>
    subresource === 'eviction' && ref.name === name && !body.deleteOptions.dryRun
      ? new ApiError(429, 'TooManyRequests', 'the budget is spent')
      : undefined;
};

test("one elastic member's brief refusal does not give away the room of another", () => {
  const w = evicting().apply(nodes(4), podGroup('v', { queue: 'q', priorityClassName: 'low' }));
  w.apply(pod('d', { cpu: 1, group: 'v', ...on('node-1') })).advance();
  w.apply(times(2, (i) => pod(`e${i}`, { cpu: 4, group: 'v', stopTime: '2s', ...on('node-0') }))).advance();
  refuseOne(w, 'e1');
  w.apply(high('u', 1, { cpu: 8, queue: 'q', ...on('node-0') })).advance('500ms');
  w.intercept = () => undefined;
  expect(w.advance('15m').evicted).toEqual(['e0', 'e1']);
});

test('an eviction that nobody waits for any more comes to rest', () => {
  const w = world({ config: recommended('preempt') }).apply(nodes(2), priorityClass('high', 10));
  refuseOne(w.apply(gang('v', 2, { cpu: 8 })).advance(), 'v-1');
  w.apply(high('u', 2, { cpu: 8 })).advance('5m');
  w.delete(PodGroups, 'u').delete(Pods, 'u-0').delete(Pods, 'u-1').advance('1h');
  w.writes.length = 0;
  expect([w.advance('1h').writes, w.bound()]).toEqual([[], ['v-1']]);
});

test('a gang whose evictions are all refused after their dry runs stays whole, and unmarked', () => {
  const w = evicting()
    .apply(nodes(1), low('v', 2, { cpu: 4, queue: 'q' }))
    .advance();
  w.intercept = ({ subresource, body }) =>
    subresource === 'eviction' && !body.deleteOptions.dryRun
      ? new ApiError(429, 'TooManyRequests', 'the budget is spent')
      : undefined;
  w.apply(high('u', 1, { cpu: 8, queue: 'q' }))
    .advance('5s')
    .delete(PodGroups, 'u')
    .delete(Pods, 'u-0');
  w.intercept = () => undefined;
  expect([w.advance('5m').evicted, w.phase('v')]).toEqual([[], 'Running']);
  expect(w.list(Pods).map(({ metadata }) => metadata.annotations[EVICTION_REASON])).toEqual([
    undefined,
    undefined,
  ]);
});
