import { expect, test } from 'vitest';
import { Commands } from '../../../pkg/api/batch.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { claim, GPUS } from '../../support/claims.ts';
import { useWorld } from '../../support/controller-world.ts';
import { command } from '../../support/jobs.ts';
import { gang, pod, podGroup, queue } from '../../support/objects.ts';

let world;
useWorld((fresh) => {
  world = fresh;
  world.add(queue('root'), queue('org'), queue('a', { parent: 'org' }), queue('b', { parent: 'org' }));
});

const statusOf = (name) => world.get(Queues, name).status;
const states = () => ['org', 'a', 'b'].map((name) => statusOf(name).state);
const order = (action, name) => world.apply(command(action, name, { namespace: 'volcano-system' }));

test('bound pods and groups count in a queue and its ancestors', async () => {
  await world.apply(
    gang('run', 2, { queue: 'a', cpu: '1500m', nodeName: 'n', group: { status: { phase: 'Running' } } }),
    gang('wait', 1, { queue: 'b', cpu: 4 }),
    pod('slot', { group: 'run', cpu: 1, nodeName: 'n', annotations: { 'rota.sh/slots': '3' } }),
  );
  const allocated = { cpu: '3', pods: '3', 'rota.sh/slots': '3' };
  expect(statusOf('a')).toEqual({
    state: 'Open',
    allocated,
    pending: 0,
    inqueue: 0,
    running: 1,
    unknown: 0,
    completed: 0,
  });
  expect(statusOf('root')).toMatchObject({ allocated, pending: 1, running: 1 });

  await world.finish('run-0');
  await world.finish('run-1');
  expect(statusOf('org').allocated).toEqual({ pods: '1', 'rota.sh/slots': '3' });
});

test("a claim's devices count once, in the queue of the first of its pods that runs", async () => {
  const [, first, , second] = await world.apply(
    gang('x', 1, { queue: 'a', nodeName: 'n' }),
    gang('y', 1, { queue: 'b', nodeName: 'n' }),
  );
  const results = ['gpu-0', 'gpu-1'].map((device) => ({ request: 'gpu', driver: 'd', pool: 'n', device }));
  const reservedFor = [first, second].map(({ metadata: { name, uid } }) => ({ resource: 'pods', name, uid }));
  const { metadata, ...shared } = claim('shared', { count: 2 });
  await world.apply({
    ...shared,
    metadata: { name: metadata.name },
    status: { allocation: { devices: { results } }, reservedFor },
  });
  const devices = () => ['org', 'a', 'b'].map((name) => statusOf(name).allocated[GPUS]);
  expect(devices()).toEqual(['2', '2', undefined]);

  await world.finish('x-0');
  expect(devices()).toEqual(['2', undefined, '2']);
});

test('a queue is Closing until its last group has gone', async () => {
  await world.apply(podGroup('g', { queue: 'a' }));
  await order('CloseQueue', 'org');
  expect(states()).toEqual(['Closing', 'Closing', 'Closed']);
  world.delete(PodGroups, 'g');
  await world.settle();
  expect(states()).toEqual(['Closed', 'Closed', 'Closed']);
});

test.each(['never', 'after every write'])(
  'children reopen with their parent unless closed themselves, if the controller dies %s',
  async (when) => {
    if (when !== 'never') world.crashes = new Map(Array.from({ length: 99 }, (_, write) => [write, 'after']));
    await order('CloseQueue', 'b');
    await order('CloseQueue', 'org');
    await order('OpenQueue', 'a');
    expect(states()).toEqual(['Closed', 'Closed', 'Closed']);
    await order('OpenQueue', 'org');
    expect(states()).toEqual(['Open', 'Open', 'Closed']);
    expect(world.names(Commands)).toEqual([]);
  },
);

test.each([
  ['a Command for a queue counts only in the namespace volcano-system', 'a', { namespace: 'team' }],
  ['the root queue never closes', 'root'],
  ['there is no queue typo', 'typo'],
  ['it names the UID of another queue', 'a', { uid: 'other' }],
])('a Command is refused: %s', async (why, name, options) => {
  await world.apply(command('CloseQueue', name, { namespace: 'volcano-system', ...options }));
  expect(world.events).toEqual([expect.stringContaining(`has no effect: ${why}`)]);
  expect(states()).toEqual(['Open', 'Open', 'Open']);
  expect(world.names(Commands)).toEqual([]);
});

test('a cycle of parents stops no other queue', async () => {
  await world.apply(queue('x', { parent: 'y' }), queue('y', { parent: 'x' }), podGroup('g', { queue: 'x' }));
  expect(statusOf('y').pending).toBe(1);
  expect(states()).toEqual(['Open', 'Open', 'Open']);
});
