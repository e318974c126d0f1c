import { expect, onTestFinished, test } from 'vitest';
import { Election, Leases } from '../../pkg/kube/lease.ts';
import { useCluster } from '../support/e2e.ts';
import { proxied, recordingLog } from '../support/kube.ts';

const cluster = useCluster({ simulate: false });
const spec = async () => (await cluster.get(Leases, 'lock')).spec;
const renewals = (proxy) => proxy.seen({ verb: 'update', status: 200 }).length;

/** By default the lease outlasts the test, so that a slow machine cannot lose it. */
async function candidate(options) {
  const { client, proxy } = await proxied(cluster);
  const { log, messages } = recordingLog();
  const timing = { leaseDuration: 900_000, renewDeadline: 600_000, retryPeriod: 50 };
  const election = new Election(client, {
    namespace: cluster.namespace,
    name: 'lock',
    log,
    ...timing,
    ...options,
  });
  onTestFinished(() => election.release().catch(() => {}));
  return { election, proxy, messages };
}

test('one of two leads, and its release lets the other in at once', async () => {
  const candidates = [await candidate(), await candidate()];
  const acquired = candidates.map(({ election }) => election.acquire());
  await Promise.race(acquired);
  const [leader, standby] = candidates[0].election.leads() ? candidates : candidates.toReversed();
  const held = leader.election.hold();
  await expect.poll(() => renewals(leader.proxy)).toBeGreaterThan(1);
  await expect.poll(() => standby.messages.join()).toContain(`standing by: ${leader.election.identity}`);
  expect(standby.election.leads()).toBe(false);

  await leader.election.release();
  await held;
  await Promise.all(acquired);
  expect([leader.election.leads(), standby.election.leads()]).toEqual([false, true]);
  expect(await spec()).toMatchObject({ holderIdentity: standby.election.identity, leaseTransitions: 1 });
});

test('another holder is judged by its own duration and our clock, not by its timestamps', async () => {
  const renewTime = '2001-01-01T00:00:00.000000Z';
  const theirs = { holderIdentity: 'volcano', leaseDurationSeconds: 600, renewTime };
  await cluster.client.create(Leases, { metadata: { name: 'lock' }, spec: theirs });
  const { election, proxy } = await candidate();
  const acquired = election.acquire();
  await expect.poll(() => proxy.requests.length).toBeGreaterThan(2);
  expect(proxy.seen({ verb: 'update' })).toEqual([]);

  const lastWords = { leaseDurationSeconds: 1, renewTime: '2999-01-01T00:00:00.000000Z' };
  await cluster.client.patch(Leases, { name: 'lock' }, { spec: lastWords });
  expect(await acquired).toBe(true);
});

test('deleting the Lease does not make two leaders', async () => {
  const [leader, standby] = [await candidate(), await candidate()];
  await leader.election.acquire();
  const acquired = standby.election.acquire();
  await expect.poll(() => standby.election.contending).toBe(true);

  await cluster.client.delete(Leases, { name: 'lock' });
  await expect.poll(() => standby.proxy.seen({ status: 404 }).length).toBeGreaterThan(1);
  void leader.election.hold();
  await expect.poll(spec).toMatchObject({ holderIdentity: leader.election.identity });
  await standby.election.release();
  expect(await acquired).toBe(false);
});

test('a leader rides out errors and lost replies, but not a rival', async () => {
  const { election, proxy } = await candidate();
  proxy.inject({ verb: 'create' }, 'lose-reply');
  await election.acquire();
  proxy.inject({ verb: 'update', times: 1 }, 'lose-reply');
  proxy.inject({ times: 2 }, { status: 500 });
  const lost = expect(election.hold()).rejects.toThrow('usurper holds it');
  await expect.poll(() => renewals(proxy)).toBeGreaterThan(3);
  expect(election.leads()).toBe(true);

  await cluster.client.patch(Leases, { name: 'lock' }, { spec: { holderIdentity: 'usurper' } });
  await lost;
  expect(election.leads()).toBe(false);
});

test('a leader that cannot reach the server gives up at its deadline', async () => {
  const { election, proxy } = await candidate({ renewDeadline: 1000 });
  await election.acquire();
  proxy.inject({}, 'silence');
  await expect(election.hold()).rejects.toThrow('not renewed in time');
  expect(election.leads()).toBe(false);
  proxy.heal();
});

test('a missing namespace is named, with the flag that changes it', async () => {
  const { election, proxy, messages } = await candidate({ namespace: 'absent' });
  void election.acquire();
  await expect.poll(() => proxy.seen({ verb: 'create' }).length).toBeGreaterThan(2);
  expect(messages).toEqual([expect.stringMatching(/"absent" not found.*--leader-elect-resource-namespace/)]);
  expect(election.contending).toBe(false);
});
