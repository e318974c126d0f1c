import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { GROUP_NAME } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ownedBy } from '../../../pkg/controllers/objects.ts';
import { JobSets, LeaderWorkerSets } from '../../../pkg/controllers/podgroup/sets.ts';
import { useWorld } from '../../support/controller-world.ts';
import { pod, podTemplate } from '../../support/objects.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const MIN_MEMBER = 'scheduling.volcano.sh/group-min-member';
const BatchJobs = { apiVersion: 'batch/v1', kind: 'Job' };
const StatefulSets = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
const groupOf = (name) => world.get(PodGroups, world.get(Pods, name).metadata.annotations[GROUP_NAME] ?? '');
const add = ({ apiVersion, kind }, metadata, spec) => world.add({ apiVersion, kind, metadata, spec })[0];
const child = (kind, name, owner) => add(kind, { name, ownerReferences: ownedBy(owner, owner.metadata) }, {});

function podOf(owner, name, labels) {
  const made = pod(name, { labels });
  made.metadata.ownerReferences = ownedBy(owner, owner.metadata);
  return world.add(made)[0];
}

const replicated = (replicas, parallelism, cpu, more) => ({
  replicas,
  template: { spec: { parallelism, template: podTemplate({ cpu }) } },
  ...more,
});

/** A driver with 1 CPU, and two Jobs of two workers with 4 CPUs each. */
async function jobSet(annotations, { workers, ...spec } = {}) {
  const replicatedJobs = [replicated(1, 1, 1), replicated(2, 2, 4, workers)];
  const set = add(JobSets, { name: 's', annotations }, { replicatedJobs, ...spec });
  await startAttempt(set, 0);
  return set;
}

async function startAttempt(set, attempt) {
  const labels = {
    'jobset.sigs.k8s.io/jobset-name': 's',
    'jobset.sigs.k8s.io/restart-attempt': `${attempt}`,
  };
  for (const [name, size] of Object.entries({ driver: 1, w0: 2, w1: 2 })) {
    const job = child(BatchJobs, `${name}-${attempt}`, set);
    for (let index = 0; index < size; index++) podOf(job, `${name}-${attempt}-${index}`, labels);
  }
  await world.settle();
}

/** Two groups, each of a leader with 1 CPU and two workers with 4. */
async function leaderWorkerSet(annotations, spec) {
  const templates = { leaderTemplate: podTemplate({ cpu: 1 }), workerTemplate: podTemplate({ cpu: 4 }) };
  const set = add(
    LeaderWorkerSets,
    { name: 'l', annotations },
    { replicas: 2, leaderWorkerTemplate: { size: 3, ...templates }, ...spec },
  );
  const leaders = child(StatefulSets, 'l', set);
  const labels = (index) => ({
    'leaderworkerset.sigs.k8s.io/name': 'l',
    'leaderworkerset.sigs.k8s.io/worker-index': `${index}`,
  });
  for (const name of ['l-0', 'l-1']) {
    const workers = child(StatefulSets, name, podOf(leaders, name, labels(0)));
    for (const index of [1, 2]) podOf(workers, `${name}-${index}`, labels(index));
  }
  await world.settle();
}

test('one annotation makes one gang of a JobSet, charged for each template', async () => {
  const set = await jobSet({ [MIN_MEMBER]: '5', 'scheduling.volcano.sh/queue-name': 'q' });
  expect(world.names(PodGroups)).toEqual([`podgroup-${set.metadata.uid}`]);
  expect(new Set(world.names(Pods).map(groupOf)).size).toBe(1);
  expect(groupOf('w1-0-1')).toMatchObject({
    metadata: { ownerReferences: [{ kind: 'JobSet', name: 's' }] },
    spec: { minMember: 5, queue: 'q', minResources: { cpu: '17' } },
  });
  expect(world.events).toEqual([]);
});

test('without the annotation, each Job of a JobSet keeps a group of its own', async () => {
  await jobSet({});
  expect(world.api.list(PodGroups).map(({ metadata }) => metadata.ownerReferences[0].kind)).toEqual([
    'Job',
    'Job',
    'Job',
  ]);
});

test('a JobSet that restarts gets a new group, and one that ends gives its group up', async () => {
  const set = await jobSet({ [MIN_MEMBER]: '5' });
  const first = groupOf('w0-0-0').metadata.uid;
  for (const name of world.names(Pods)) world.delete(Pods, name);
  await startAttempt(set, 1);
  expect(groupOf('w0-1-0').metadata.uid).not.toBe(first);

  for (const name of world.names(Pods)) world.endPod(name);
  world.patch(JobSets, 's', { status: { conditions: [{ type: 'Completed', status: 'True' }] } });
  await world.settle();
  expect(world.names(PodGroups)).toEqual([]);
});

test('each group of a LeaderWorkerSet is a gang, which goes with its leader', async () => {
  await leaderWorkerSet({ [MIN_MEMBER]: '3' });
  expect(world.names(PodGroups)).toHaveLength(2);
  for (const leader of ['l-0', 'l-1']) {
    expect([groupOf(`${leader}-1`), groupOf(`${leader}-2`)]).toEqual([groupOf(leader), groupOf(leader)]);
    expect(groupOf(leader)).toMatchObject({
      metadata: { ownerReferences: [{ kind: 'Pod', name: leader }] },
      spec: { minMember: 3, minResources: { cpu: '9' } },
    });
  }
});

test('a size that is no number holds the pods of a set until it is mended', async () => {
  await leaderWorkerSet({ [MIN_MEMBER]: 'three' });
  expect(world.names(PodGroups)).toEqual([]);
  expect(world.events[0]).toMatch(/^l InvalidMinMember/);
  world.patch(LeaderWorkerSets, 'l', { metadata: { annotations: { [MIN_MEMBER]: '3' } } });
  await world.settle();
  expect(groupOf('l-1-2').spec.minMember).toBe(3);
});

test.each([
  ['from 5 pods', () => jobSet({ [MIN_MEMBER]: '6' })],
  ['all but 1 of', () => jobSet({ [MIN_MEMBER]: '5' }, { workers: { dependsOn: [{ name: 'driver' }] } })],
  ['all but 1 of', () => jobSet({ [MIN_MEMBER]: '5' }, { startupPolicy: { startupPolicyOrder: 'InOrder' } })],
  [
    'all but 3 of',
    () => jobSet({ [MIN_MEMBER]: '5', 'alpha.jobset.sigs.k8s.io/exclusive-topology': 'rack' }),
  ],
  ['all but 1 of', () => leaderWorkerSet({ [MIN_MEMBER]: '3' }, { startupPolicy: 'LeaderReady' })],
])('a set that never has its whole gang at once is told so: %s (%#)', async (text, create) => {
  await create();
  expect(world.events).toEqual([expect.stringMatching(new RegExp(`GangCannotForm: .*${text}`))]);
});

test.each([1, 3, 6])(
  'a crash after write %i leaves one group for a JobSet, and then no writes',
  async (write) => {
    world.crashes.set(write, 'after');
    await jobSet({ [MIN_MEMBER]: '5' });
    expect(world.names(Pods).map(groupOf)).toEqual(Array(5).fill(world.api.list(PodGroups)[0]));
    world.writes = [];
    world.kill();
    await world.settle(60_000);
    expect(world.writes).toEqual([]);
  },
);
