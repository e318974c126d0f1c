import { expect, test, vi } from 'vitest';
import { Jobs, MAX_REPLICAS } from '../../../pkg/api/batch.ts';
import { PersistentVolumeClaims, Pods } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { ApiError } from '../../../pkg/kube/client.ts';
import { useWorld } from '../../support/controller-world.ts';
import { job, task } from '../../support/jobs.ts';
import { pod, queue } from '../../support/objects.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const after = (name) => ({ dependsOn: { name: [name] } });
const abortOn = (event) => ({ event, action: 'AbortJob' });

function refusePods(code, message, when = () => true) {
  world.api.admit = (kind) => {
    if (kind.kind === 'Pod' && when()) throw new ApiError(code, '', message);
  };
}

test.each([
  ['dependsOn has a cycle: a -> b -> a', [task('a', 1, after('b')), task('b', 1, after('a'))]],
  ['task a has z in dependsOn, but there is no such task', [task('a', 1, after('z'))]],
  ['two tasks are named default1', [task('default1'), task(undefined)]],
  ['the Job has no tasks', []],
  ['50001 replicas, and the limit is 50000', [task('a', MAX_REPLICAS + 1)]],
  ['2147483647 replicas', [task('a', 2 ** 31 - 1)]],
  ['needs a list of containers', [task('a', 1, { containers: {} })]],
  ['task a is invalid: cpu: "two" is not a quantity', [task('a', 1, { cpu: 'two' })]],
  ['rota.sh/slots: "1.5" is not an integer', [task('a', 1, { annotations: { 'rota.sh/slots': '1.5' } })]],
  ['name PodFailed twice', undefined, { policies: [abortOn('PodFailed'), abortOn('PodFailed')] }],
  ['mix * with other events', undefined, { policies: [abortOn('*'), abortOn('PodFailed')] }],
  ['the unknown action SyncJob', undefined, { policies: [{ event: 'PodFailed', action: 'SyncJob' }] }],
  ['there is no plugin horovod', undefined, { plugins: { horovod: [] } }],
  ['plugin mpi: there is no task master', undefined, { plugins: { mpi: [] } }],
  ['--port must be a number from 1 to 65535', undefined, { plugins: { pytorch: ['--port=70000'] } }],
  ['set --inject-hosts-env=false', [task('worker', 9000)], { plugins: { svc: [] } }],
])('a Job fails with "%s", and the next one runs', async (message, tasks, spec) => {
  await world.run(job('bad', tasks, spec), job('good'));
  expect(world.status('bad')).toMatchObject({
    phase: 'Failed',
    reason: 'InvalidSpec',
    message: expect.stringContaining(message),
  });
  expect(world.events).toEqual([expect.stringContaining(message)]);
  expect(world.names(Pods)).toEqual(['good-main-0']);
});

test.each([
  ['Rota does not act on topologyPolicy', [task('a', 1, { topologyPolicy: 'restricted' })]],
  ['Rota does not act on the plugin hcclrank', undefined, { plugins: { hcclrank: [] } }],
  ['plugin svc has no argument --typo', undefined, { plugins: { svc: ['--typo'] } }],
  ['a PodPending policy has no effect without a timeout', undefined, { policies: [abortOn('PodPending')] }],
  ['no task has replicas, so nothing runs until the Job is scaled up', [task('a', 0)]],
  [
    "rota.sh/slots counts only as an annotation of a task's template",
    undefined,
    { annotations: { 'rota.sh/slots': '1' } },
  ],
  ['maxRetry 0 means the default, 3: set 1 for no retry', undefined, { maxRetry: 0 }],
])('a Job runs, and says "%s"', async (message, tasks, spec) => {
  await world.run(job('j', tasks, spec));
  expect(world.status('j')).toMatchObject({ phase: 'Running', reason: 'NotActedOn', message });
  expect(world.events).toEqual([`j NotActedOn: ${message}`]);
});

test('work that ends while the Job is scaled past the limit is not run again', async () => {
  const scale = (replicas) => world.patch(Jobs, 'j', { spec: { tasks: [task('w', replicas)] } });
  await world.run(job('j', [task('w', 2)]));
  scale(MAX_REPLICAS + 1);
  await world.finish('j-w-0');
  world.delete(Pods, 'j-w-0');
  await world.flow();
  expect(world.status('j')).toMatchObject({ phase: 'Running', reason: 'InvalidSpec' });

  scale(2);
  await world.flow();
  expect(world.names(Pods)).toEqual(['j-w-1']);
  expect(world.status('j')).toMatchObject({ succeeded: 1, running: 1 });
});

test('a Job waits for a queue that is missing, closed or a parent', async () => {
  await world.apply(job('early', undefined, { queue: 'q' }));
  expect(world.status('early')).toMatchObject({ reason: 'QueueNotFound', message: 'queue q does not exist' });

  await world.apply({ ...queue('q'), status: { state: 'Closed' } }, queue('child', { parent: 'default' }));
  await world.apply(job('late', undefined, { queue: 'q' }), job('high'));
  expect(world.status('late')).toMatchObject({ reason: 'QueueNotOpen', message: 'queue q is Closing' });
  expect(world.status('high').reason).toBe('QueueNotLeaf');
  expect(world.names(PodGroups)).toHaveLength(1);

  world.patch(Queues, 'q', { status: { state: 'Open' } });
  world.api.delete(Queues, { name: 'child' });
  await world.flow();
  expect(world.names(Pods)).toEqual(['early-main-0', 'high-main-0', 'late-main-0']);
});

test('a Job waits for a named claim, and creates its own once', async () => {
  const volumes = [
    { mountPath: '/in', volumeClaimName: 'data' },
    { mountPath: '/out', volumeClaim: { accessModes: ['ReadWriteMany'] } },
  ];
  await world.run(job('j', undefined, { volumes }));
  expect(world.status('j')).toMatchObject({
    reason: 'PVCError',
    message: 'PersistentVolumeClaim data does not exist',
  });

  await world.run({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' } });
  world.kill();
  await world.flow();
  const claims = world.names(PersistentVolumeClaims);
  expect(claims).toEqual(['data', expect.stringMatching(/^j-pvc-\w{12}$/)]);
  const { spec } = world.get(Pods, 'j-main-0');
  expect(spec.volumes.map((volume) => volume.persistentVolumeClaim.claimName)).toEqual(claims);
  expect(spec.containers[0].volumeMounts.map((mount) => mount.mountPath)).toEqual(['/in', '/out']);
});

test('a template that the API server rejects fails the Job before it is admitted', async () => {
  refusePods(422, 'image: Required value');
  await world.apply(job('j'));
  expect(world.status('j')).toMatchObject({
    phase: 'Failed',
    message: 'cannot create a pod of task main: image: Required value',
  });
});

test('a refusal that may pass is shown and retried with a backoff', async () => {
  refusePods(403, 'no PriorityClass with name high was found');
  await world.apply(job('j', [task('w', 100)]));
  await world.admit('j');
  await world.settle(120_000);
  expect(world.status('j')).toMatchObject({ phase: 'Pending', reason: 'FailedCreate' });
  expect(world.writes.filter((write) => write === 'create Pod').length).toBeLessThan(15);
  expect(world.events).toHaveLength(1);

  world.api.admit = () => {};
  await world.settle(30_000);
  expect(world.status('j')).toMatchObject({ reason: 'Starting', pending: 100 });
});

test('a status that the API server refuses is reported in one event, and stored once it can be', async () => {
  const refusing = vi.spyOn(world.api, 'replace').mockImplementation(() => {
    throw new ApiError(403, 'Forbidden', 'denied by a policy');
  });
  await world.apply(job('j'));
  await world.settle(5000);
  expect(world.events).toEqual(['j JobStatusError: denied by a policy']);
  expect(world.complaints.splice(0)).toContain('will try again: denied by a policy');

  refusing.mockRestore();
  await world.settle(11_000);
  expect(world.status('j').reason).toBe('WaitingForAdmission');
});

test('of two gangs that share a quota of 6 pods, one gets all its 4, then the other', async () => {
  const live = () => world.api.list(Pods).filter(({ status }) => status?.phase !== 'Succeeded');
  refusePods(403, 'exceeded quota: pods', () => live().length >= 6);
  await world.apply(['a', 'b'].map((name) => job(name, [task('w', 4)])));
  for (const name of ['a', 'b']) world.setGroup(name, { phase: 'Inqueue' });
  await world.settle(20_000);
  const [first, second] = world.status('a').pending === 4 ? ['a', 'b'] : ['b', 'a'];
  expect(world.names(Pods)).toEqual([0, 1, 2, 3].map((index) => `${first}-w-${index}`));
  expect(world.status(second).message).toContain('exceeded quota');

  for (const name of world.names(Pods)) world.endPod(name);
  await world.settle(31_000);
  expect(world.status(second)).toMatchObject({ pending: 4, retryCount: 0 });
});

test.each([
  ['Pod j-main-0', pod('j-main-0', { schedulerName: 'other' })],
  ['ConfigMap j-svc', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'j-svc' } }],
])("somebody else's %s is named and left alone", async (what, object) => {
  const [{ metadata }] = world.add(object);
  await world.run(job('j', undefined, { plugins: { svc: [] } }));
  expect(world.status('j').message).toBe(`${what} already exists and does not belong to this Job`);
  expect(world.api.get(object, metadata).metadata.uid).toBe(metadata.uid);
});
