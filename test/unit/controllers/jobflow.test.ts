import { expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { JobFlows, JobTemplates } from '../../../pkg/api/flow.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { useWorld, World } from '../../support/controller-world.ts';
import { command, job, jobFlow, jobTemplate, task } from '../../support/jobs.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const templates = (names, spec) => [...names].map((name) => jobTemplate(name, undefined, spec));
const status = (name = 'f') => world.get(JobFlows, name).status;
const made = () =>
  world.api.created.filter(({ kind }) => kind === 'Job').map(({ metadata }) => metadata.name);
const eventsOf = (reason) => world.events.filter((event) => event.startsWith(`f ${reason}`));

async function finish(step, exitCode) {
  await world.finish(`f-${step}-main-0`, exitCode);
  await world.flow();
}

test('each step starts once all its targets have completed, and the status is as in Volcano', async () => {
  await world.apply(templates('abcd'), jobFlow('f', { d: ['b', 'c'], a: [], b: ['a'], c: ['a'] }));
  expect(status()).toMatchObject({ state: { phase: 'Pending' }, pendingJobs: ['f-a'] });
  const marks = { 'volcano.sh/createdByJobFlow': 'team.f', 'volcano.sh/createdByJobTemplate': 'team.a' };
  expect(world.get(Jobs, 'f-a').metadata).toMatchObject({
    labels: marks,
    annotations: marks,
    ownerReferences: [{ kind: 'JobFlow', name: 'f', controller: true }],
  });
  expect(world.get(JobTemplates, 'a').status).toEqual({ jobDependsOnList: ['f-a'] });

  await world.flow();
  await finish('a');
  await finish('b');
  expect(status()).toMatchObject({
    state: { phase: 'Running' },
    completedJobs: ['f-a', 'f-b'],
    runningJobs: ['f-c'],
  });
  expect(made()).toEqual(['f-a', 'f-b', 'f-c']);

  await finish('c');
  await finish('d');
  expect(status().state).toEqual({ phase: 'Succeed' });
  expect(status().conditions['f-a']).toMatchObject({
    phase: 'Completed',
    createTime: '2030-03-01T12:00:00Z',
    taskStatusCount: { main: { phase: { Succeeded: 1 } } },
  });
  const [{ runningHistories, endTimestamp }] = status().jobStatusList;
  expect(runningHistories.map(({ state }) => state)).toEqual(['Pending', 'Running', 'Completed']);
  expect(runningHistories[1].endTimestamp).toBe(endTimestamp);
  expect(world.names(Jobs)).toHaveLength(4);
  expect(eventsOf('Created')).toHaveLength(4);
});

test('jobRetainPolicy delete removes the Jobs of a flow that succeeded, and keeps its status', async () => {
  await world.run(templates('ab'), jobFlow('f', { a: [], b: ['a'] }, { jobRetainPolicy: 'delete' }));
  await finish('a');
  expect(world.names(Jobs)).toEqual(['f-a', 'f-b']);
  await finish('b');
  expect(world.names(Jobs)).toEqual([]);
  expect(status()).toMatchObject({ state: { phase: 'Succeed' }, completedJobs: ['f-a', 'f-b'] });
  expect(world.get(JobTemplates, 'a').status).toEqual({});

  world.patch(JobFlows, 'f', { spec: jobFlow('f', { a: [], b: ['a'], c: [] }).spec });
  await world.settle();
  expect(status().state.message).toBe('step c: it was added after the flow had ended, and is not run');
});

test('a step whose Job expires at once runs once, wherever the controller dies', async () => {
  const story = async () => {
    await world.run(templates('ab', { ttlSecondsAfterFinished: 0 }), jobFlow('f', { a: [], b: ['a'] }));
    await finish('a');
    await finish('b');
    await world.settle(5000);
    expect([status().state.phase, made(), world.names(Jobs)]).toEqual(['Succeed', ['f-a', 'f-b'], []]);
  };
  await story();
  for (const [index, write] of [...world.writes.entries()]) {
    if (!/ Job(Flow)?$/.test(write)) continue;
    world.kill();
    world = new World();
    world.crashes.set(index + 1, 'after');
    await story();
  }
});

test('a Job that the cache does not show yet is not taken for deleted', async () => {
  world.add(templates('a'));
  await world.settle();
  const lags = [1, 20_000];
  world.lag = () => lags.shift() ?? 1;
  world.add(jobFlow('f', { a: [] }));
  await world.settle(30_000);
  expect([status().state.phase, made()]).toEqual(['Pending', ['f-a']]);
});

test('a failed step fails the flow: nothing more starts, and what runs goes on', async () => {
  await world.run(
    templates('abc', { policies: [{ event: 'PodFailed', action: 'TerminateJob' }] }),
    jobFlow('f', { a: [], b: [], c: ['b'] }),
  );
  await finish('a', 1);
  const { state } = status();
  expect(state).toMatchObject({
    phase: 'Failed',
    reason: 'JobFailed',
    message: expect.stringMatching(/^step a: Job f-a is Terminated/),
  });
  world.delete(Jobs, 'f-a');
  await finish('b');
  expect(status()).toMatchObject({ state, terminatedJobs: ['f-a'], completedJobs: ['f-b'] });
  expect(made()).toEqual(['f-a', 'f-b']);
  expect(eventsOf('JobFailed')).toHaveLength(1);
});

test('a Job that is deleted as it runs fails the flow, and is not made again', async () => {
  await world.run(templates('a'), jobFlow('f', { a: [] }));
  world.delete(Jobs, 'f-a');
  await world.flow();
  expect(status().state).toMatchObject({
    phase: 'Failed',
    message: 'step a: Job f-a did not complete, and has been deleted',
  });
  expect(made()).toEqual(['f-a']);
});

test('a suspended Job is reported, and the flow goes on once it is resumed', async () => {
  await world.run(templates('a'), jobFlow('f', { a: [] }));
  await world.run(command('AbortJob', 'f-a'));
  expect(status()).toMatchObject({
    state: { phase: 'Running', reason: 'JobSuspended' },
    unKnowJobs: ['f-a'],
  });
  await world.run(command('ResumeJob', 'f-a'));
  await finish('a');
  expect(status().state).toEqual({ phase: 'Succeed' });
});

test.each([
  ['dependsOn has a cycle: a -> b -> a', [{ name: 'c' }, ...jobFlow('f', { a: ['b'], b: ['a'] }).spec.flows]],
  ['step a has z in dependsOn, but there is no such step', jobFlow('f', { a: ['z'] }).spec.flows],
  ['two steps are named a; a flow runs each template once', [{ name: 'a' }, { name: 'a' }]],
  ['the flow has no steps', undefined],
])('%s: nothing starts until it is corrected', async (message, flows) => {
  await world.apply(templates('abc'), { ...jobFlow('f', {}), spec: flows && { flows } });
  world.kill();
  await world.settle();
  expect([status().state, made()]).toEqual([{ phase: 'Pending', reason: 'InvalidSpec', message }, []]);
  expect(eventsOf('InvalidSpec')).toEqual([`f InvalidSpec: ${message}`]);

  world.patch(JobFlows, 'f', { spec: { flows: [{ name: 'a' }] } });
  await world.settle();
  expect([status().state, made()]).toEqual([{ phase: 'Pending' }, ['f-a']]);
});

test('a missing template, a taken name and a refused Job each hold up only their own step', async () => {
  world.api.admit = (_, { metadata }) => {
    if (metadata.name === 'f-c') throw new ApiError(403, 'Forbidden', 'exceeded quota');
  };
  await world.apply(templates('bcd'), job('f-b'), jobFlow('f', { a: [], b: [], c: [], d: [] }));
  await world.settle(3_600_000);
  expect(status().state.message.split('; ')).toEqual([
    'step a: there is no JobTemplate a',
    'step b: Job f-b exists, and is not of this flow',
    'step c: cannot create Job f-c: exceeded quota',
  ]);
  expect(status().pendingJobs).toEqual(['f-d']);
  expect(['TemplateNotFound', 'JobNameTaken', 'FailedCreate'].flatMap(eventsOf)).toHaveLength(3);

  world.api.admit = () => {};
  await world.settle(30_000);
  world.delete(Jobs, 'f-b');
  await world.apply(templates('a'));
  expect(status()).toMatchObject({ pendingJobs: ['f-a', 'f-b', 'f-c', 'f-d'] });
  expect(status().state).toEqual({ phase: 'Pending' });
});

test('a patch merges into the template by name, and a probe is reported', async () => {
  const container = {
    args: ['a', 'b'],
    workingDir: '/w',
    env: [
      { name: 'A', value: '1' },
      { name: 'B', value: '2' },
    ],
  };
  const { name: _, ...unnamed } = task('x');
  const template = jobTemplate('a', [task('main', 1, { container }), unnamed], { queue: 'q', minSuccess: 1 });
  const [{ name }] = template.spec.tasks[0].template.spec.containers;
  const containers = [
    {
      name,
      args: ['c'],
      workingDir: null,
      env: [
        { name: 'B', value: '3' },
        { name: 'C', value: '4' },
      ],
    },
  ];
  const tasks = [
    { name: 'default1', replicas: 5 },
    { name: 'main', template: { spec: { containers } } },
  ];
  const probe = { tcpSocketList: [{ port: 80 }] };
  await world.apply(
    template,
    jobFlow('f', {
      a: { dependsOn: { probe }, patch: { jobSpec: { queue: 'default', maxRetry: 5, tasks } } },
    }),
  );

  const { spec } = world.get(Jobs, 'f-a');
  expect(spec).toMatchObject({
    queue: 'q',
    minSuccess: 1,
    maxRetry: 5,
    tasks: [{ replicas: 1 }, { replicas: 5 }],
  });
  const [merged] = spec.tasks[0].template.spec.containers;
  expect([merged.args, merged.workingDir, merged.env.map(({ value }) => value)]).toEqual([
    ['c'],
    undefined,
    ['1', '3', '4'],
  ]);
  expect(eventsOf('NotActedOn')).toEqual([
    'f NotActedOn: step a: probe has no effect, so it waits only for its targets to complete',
    "f NotActedOn: step a: a patch cannot reset queue to its default, so the template's applies",
  ]);
});

test('a label that would be too long is left to the annotation', async () => {
  const name = 'f'.repeat(60);
  await world.apply(templates('a'), jobFlow(name, { a: [] }));
  const { labels, annotations } = world.get(Jobs, `${name}-a`).metadata;
  expect([Object.keys(labels), Object.keys(annotations).length]).toEqual([
    ['volcano.sh/createdByJobTemplate'],
    2,
  ]);
});
