import { expect, test } from 'vitest';
import { EventRecorder, Events } from '../../pkg/kube/events.ts';
import { useCluster } from '../support/e2e.ts';
import { gate } from '../support/fault-proxy.ts';
import { ConfigMaps, proxied, recordingLog } from '../support/kube.ts';

const cluster = useCluster({ simulate: false });
const about = (name) => ({ apiVersion: 'v1', kind: 'Pod', namespace: cluster.namespace, name, uid: name });

async function recorder(options, clientOptions) {
  const { client, proxy } = await proxied(cluster, clientOptions);
  const { log, messages } = recordingLog();
  const events = new EventRecorder(client, { component: 'rota-test', log, ...options });
  const say = (message) => events.record(about('a'), 'Warning', 'Waiting', message);
  return { events, say, client, proxy, messages };
}

async function counts() {
  return Object.fromEntries((await cluster.list(Events)).map(({ message, count }) => [message, count]));
}

test('repeats fold into a count, also once the event has expired', async () => {
  const { events, say, proxy } = await recorder();
  for (const message of ['full', 'full', 'full', 'other']) say(message);
  await events.flush();
  expect(proxy.writes()).toHaveLength(2);

  say('full');
  await events.flush();
  expect(await counts()).toEqual({ full: 4, other: 1 });

  for (const { metadata } of await cluster.list(Events)) await cluster.client.delete(Events, metadata);
  say('full');
  await events.flush();
  expect(await cluster.list(Events)).toMatchObject([
    {
      type: 'Warning',
      reason: 'Waiting',
      count: 5,
      source: { component: 'rota-test' },
      involvedObject: about('a'),
    },
  ]);
});

test('the longest name, a long message and a cluster-scoped object all get their event', async () => {
  const { events } = await recorder();
  events.record({ ...about('a'), name: 'n'.repeat(253) }, 'Normal', 'Long', '😀'.repeat(5000));
  events.record(
    { apiVersion: 'v1', kind: 'Node', name: 'n', uid: cluster.namespace },
    'Normal',
    'Scoped',
    'a node',
  );
  await events.flush();

  expect((await cluster.list(Events))[0].message).toHaveLength(1024);
  const fieldSelector = `involvedObject.uid=${cluster.namespace}`;
  const scoped = await cluster.client.list(Events, { namespace: 'default', fieldSelector });
  expect(scoped).toHaveLength(1);
});

test('an event arrives exactly once through errors and a lost reply', async () => {
  const { events, say, proxy } = await recorder();
  proxy.inject({ times: 1 }, 'lose-reply');
  proxy.inject({ times: 1 }, { status: 500 });
  say('once');
  await events.flush();
  expect(proxy.writes().map(({ status }) => status)).toEqual([500, 201, 409, 200]);
  expect(await counts()).toEqual({ once: 1 });
});

test('a repeat during a write is not lost', async () => {
  const { events, say, proxy } = await recorder();
  const { delay, open } = gate();
  const held = proxy.inject({ times: 1 }, { delay });
  say('twice');
  await expect.poll(() => held.hits).toBe(1);
  say('twice');
  open();
  await events.flush();
  expect(await counts()).toEqual({ twice: 2 });
});

test('a pause holds events back until it ends, and a full queue drops the newest', async () => {
  let dropped = 0;
  const { events, say, client, proxy, messages } = await recorder({
    maxQueued: 2,
    maxPause: 600_000,
    onDrop: () => dropped++,
  });
  events.pause();
  for (const message of ['one', 'two', 'three', 'four', 'one']) say(message);
  await client.list(ConfigMaps);
  expect(proxy.writes()).toEqual([]);
  expect([dropped, messages]).toEqual([2, ['dropping events: too many are waiting to be written']]);

  events.resume();
  await expect.poll(counts).toEqual({ one: 2, two: 1 });
});

test('a pause that never ends does not starve events', async () => {
  const { events, say } = await recorder({ maxPause: 10 });
  events.pause();
  say('late');
  await expect.poll(counts).toEqual({ late: 1 });
});

test('a refused event is dropped with the reason, and a dry run records nothing', async () => {
  const refused = await recorder();
  refused.proxy.inject({}, { status: 403, message: 'not allowed' });
  const dry = await recorder({}, { readOnly: true });
  for (const { say, events } of [refused, dry]) {
    say('never');
    await events.flush();
  }
  expect([refused.messages, dry.messages]).toEqual([['dropping events: not allowed'], []]);
  expect(await counts()).toEqual({});
});
