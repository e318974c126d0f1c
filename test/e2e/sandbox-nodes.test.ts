import { expect, test } from 'vitest';
import { Namespaces, Nodes, Pods, PriorityClasses } from '../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { gang, pod, priorityClass, queue } from '../support/objects.ts';

const cluster = useCluster();
const status = async (name) => (await cluster.get(Pods, name))?.status;
const onNode = (name, options) => pod(name, { nodeName: 'node-0', ...options });

test('a bound pod runs and is ready, and an unbound one waits', async () => {
  await cluster.addNodes(1);
  const initContainers = [
    { name: 'setup', image: 'busybox' },
    { name: 'sidecar', image: 'busybox', restartPolicy: 'Always' },
  ];
  await cluster.apply(pod('unbound'), onNode('bound', { initContainers }));

  await cluster.kubectl('wait', 'pod/bound', '--for=condition=Ready');
  expect(await cluster.kubectl('get', 'pods')).toMatch(/bound +2\/2 +Running[\s\S]*unbound +0\/1 +Pending/);
});

test('a pod ends after its run time, with its exit code, or when told to', async () => {
  await cluster.addNodes(1);
  await cluster.create(onNode('good', { runTime: '50ms' }), onNode('bad', { runTime: '0s', exitCode: 3 }));
  await cluster.create(onNode('endless'), onNode('ages', { runTime: '9000h' }));

  await expect.poll(() => status('good')).toMatchObject({ phase: 'Succeeded' });
  await expect
    .poll(() => status('bad'))
    .toMatchObject({ phase: 'Failed', containerStatuses: [{ state: { terminated: { exitCode: 3 } } }] });
  await expect.poll(() => status('endless')).toMatchObject({ phase: 'Running' });
  await cluster.finishPod('endless');
  await expect.poll(() => status('endless')).toMatchObject({ phase: 'Succeeded' });
  expect(await status('ages')).toMatchObject({ phase: 'Running' });
});

test('a mistyped annotation fails the pod, with a message that names it', async () => {
  await cluster.addNodes(1);
  await cluster.create(onNode('time', { runTime: '5' }), onNode('code', { exitCode: 256 }));

  await expect
    .poll(async () => (await status('time')).message)
    .toMatch('rota.sh/run-time is "5", not a duration');
  await expect.poll(async () => (await status('code')).message).toMatch('rota.sh/exit-code is "256"');

  const mistakes = [
    ['fault', 'Oom', 'rota.sh/fault is "Oom", not one of'],
    ['fault', 'CrashLoopBackOff', 'needs the restartPolicy OnFailure'],
    ['exit-code', 'mian=1', 'rota.sh/exit-code names "mian"'],
    ['stop-code', '-1', 'rota.sh/stop-code is "-1"'],
  ];
  for (const [index, [key, value, message]] of mistakes.entries()) {
    await cluster.create(onNode(`pod-${index}`, { annotations: { [`rota.sh/${key}`]: value } }));
    await expect.poll(async () => (await status(`pod-${index}`)).message).toMatch(message);
  }
});

test('a deleted pod goes, after its stop time', async () => {
  await cluster.addNodes(1);
  await cluster.create(onNode('slow', { stopTime: '1h' }), onNode('quick'));
  await expect.poll(() => status('slow')).toMatchObject({ phase: 'Running' });
  await cluster.kubectl('delete', 'pod', 'slow', 'quick', '--wait=false');

  await expect.poll(() => status('quick')).toBeUndefined();
  expect(await cluster.kubectl('get', 'pod', 'slow')).toMatch('Terminating');
  await cluster.kubectl('annotate', 'pod', 'slow', 'rota.sh/stop-time=0s', '--overwrite');
  await expect.poll(() => status('slow')).toBeUndefined();
});

test('whatever a test makes ends with it, finalizers or not', async () => {
  const stubborn = onNode('stubborn');
  stubborn.metadata.finalizers = ['example.com/never'];
  await cluster.openScope();
  const { namespace } = cluster;
  await cluster.addNodes(1);
  await cluster.apply(queue('short-lived'));
  await cluster.create(priorityClass('short-lived', 5), gang('gang', 2, { cpu: '500m' }), stubborn);
  await cluster.closeScope();

  await eventually(async () => {
    expect(await cluster.client.list(Pods, { namespace })).toEqual([]);
    expect(await cluster.client.list(PodGroups, { namespace })).toEqual([]);
    expect(await cluster.get(Nodes, 'node-0')).toBeUndefined();
    expect(await cluster.get(Queues, 'short-lived')).toBeUndefined();
    expect(await cluster.get(PriorityClasses, 'short-lived')).toBeUndefined();
    expect((await cluster.get(Namespaces, namespace))?.status.phase).not.toBe('Active');
  });
});
