import { describe, expect, test } from 'vitest';
import { sectionsOf } from '../../../pkg/simulator/charts.ts';
import { compare } from '../../../pkg/simulator/comparison.ts';
import { workload } from '../../bench/workload.ts';
import { job, jobFlow, jobTemplate, task } from '../../support/jobs.ts';
import { gang, node, nodes, pod, podGroup } from '../../support/objects.ts';
import { at, blockedQueue, REQUEUEING, simulated } from '../../support/simulation.ts';

const blocked = blockedQueue({ runTime: '2m', ...at('10s') });

test('without requeue, the quota stays held and the small gang never starts', () => {
  const { job, summary } = simulated(blocked);
  expect(job('small')).toMatchObject({
    queue: 'q',
    submittedAt: 10,
    startedAt: null,
    finishedAt: null,
    requeues: 0,
  });
  expect(summary).toMatchObject({ jobs: 2, started: 0, utilisation: { cpu: 0.5 }, heldIdle: { cpu: 0.25 } });
  expect(summary.waiting).toEqual({ NotEnoughResources: 1, QueueFull: 1 });
  expect(summary.waits.all).toEqual({ jobs: 2, neverStarted: 2, median: 590, p95: 600, longest: 600 });
});

test('with requeue, it starts when the other job times out', () => {
  const { job, summary } = simulated(blocked, { config: REQUEUEING });
  expect(job('small')).toMatchObject({ startedAt: 60, finishedAt: 180 });
  expect(job('small').spans).toEqual([
    { phase: 'Pending', from: 10, to: 60 },
    { phase: 'Running', from: 60, to: 180 },
  ]);
  expect(job('wide')).toMatchObject({ startedAt: null, requeues: 1 });
  expect(job('wide').spans.map(({ phase, to }) => `${phase} ${to}`)).toEqual([
    'Inqueue 60',
    'Pending 180',
    'Inqueue 600',
  ]);
  expect(summary.utilisation.cpu).toBeCloseTo((12 * 600 + 4 * 120) / (24 * 600));
  expect(summary.heldIdle.cpu).toBeCloseTo((6 * 480) / (24 * 600));
});

test('runs stand side by side', () => {
  const [totals, waits] = compare([
    simulated(blocked, { name: 'a' }),
    simulated(blocked, { name: 'b', config: REQUEUEING }),
  ]);
  expect(totals[0]).toEqual(['OVER 10m', 'a', 'b']);
  expect(totals).toContainEqual(['quota held idle, cpu', '25.0%', '20.0%']);
  expect(waits).toContainEqual(['size 2-3 pods', '9m50s / 9m50s / 9m50s (1 not started)', '50s / 50s / 50s']);
});

test('each chart of waits has a unit that suits it', () => {
  const run = simulated(blockedQueue(), { config: REQUEUEING, duration: '5h' });
  const { charts } = sectionsOf([run]).find(({ title }) => title === 'Waits');
  expect(charts.map(({ title, config }) => [title, config.options.scales.x.title.text])).toEqual([
    ['all jobs', 'wait in hours'],
    ['1 pod', 'wait in hours'],
    ['2-3 pods', 'wait in seconds'],
  ]);
});

test('a resource that nothing asks for is left out', () => {
  const { summary } = simulated([nodes(1, { gpu: 2 }), gang('a', 1, { gpu: 1 })]);
  expect(summary.utilisation).toEqual({ 'nvidia.com/gpu': 0.5 });
});

test('waits are split by user and by size', () => {
  const mine = { runTime: '1m', group: { labels: { user: 'ada' } } };
  const objects = [
    node('n', { gpu: 8 }),
    gang('a', 1, { gpu: 8, ...mine }),
    gang('b', 1, { gpu: 1, namespace: 'team' }),
  ];
  const { byUser, bySize } = simulated(objects, { userLabel: 'user' }).summary.waits;
  expect(byUser).toMatchObject({ ada: { longest: 0 }, team: { longest: 60 } });
  expect(Object.keys(bySize)).toEqual(['1 GPU', '8-15 GPUs']);
});

test('a contended workload gives the same result twice', () => {
  const run = () => simulated(workload({ seconds: 3600 }), { config: REQUEUEING, duration: '2h' });
  const [first, second] = [run(), run()];
  expect(first.summary.requeues).toBeGreaterThan(0);
  expect([second.jobs, second.series]).toEqual([first.jobs, first.series]);
});

test('compression moves arrivals only, and what comes after the end is reported', () => {
  const objects = [
    nodes(1),
    gang('a', 1, { cpu: 1, runTime: '1m', ...at('1000s') }),
    gang('b', 1, at('100h')),
  ];
  const { jobs, warnings } = simulated(objects, { compress: 100 });
  expect(jobs).toMatchObject([{ name: 'a', submittedAt: 10, finishedAt: 70 }]);
  expect(warnings).toEqual([expect.stringContaining('1 of the jobs arrive after the end')]);
});

test('a node can join later, and a bare pod gets a group and the default run time', () => {
  const objects = [node('n', { annotations: { 'rota.sh/submit-at': '90s' } }), pod('bare', { cpu: 4 })];
  const { job, summary } = simulated(objects, { runTime: 51_000 });
  expect(job('bare')).toMatchObject({ submittedAt: 0, startedAt: 90, finishedAt: 141 });
  expect(summary.utilisation.cpu).toBeCloseTo(0.05);
});

test('pods that Rota would not place, or that never end, are reported', () => {
  const { warnings } = simulated([
    nodes(1),
    pod('a', { schedulerName: undefined }),
    gang('b', 1, { priorityClassName: 'typo' }),
    pod('c', { group: 'missing' }),
  ]);
  expect(warnings.join('\n')).toMatch(
    /schedulerName is not volcano or rota.*never end.*PodGroup "missing".*PriorityClass "typo"/s,
  );
});

describe('Jobs', () => {
  test('one runs after the other, under its own name and with its own times', () => {
    const tasks = [task('w', 8, { cpu: 1 })];
    const run = simulated([
      nodes(1),
      job('a', tasks, { annotations: { 'rota.sh/run-time': '1m' } }),
      job('b', tasks, { annotations: { 'rota.sh/run-time': '2m', 'rota.sh/submit-at': '5s' } }),
    ]);
    expect(run.jobs).toMatchObject([
      { name: 'a', submittedAt: 0, startedAt: 0, finishedAt: 60 },
      { name: 'b', submittedAt: 5, startedAt: 60, finishedAt: 180 },
    ]);
  });

  test('a policy ends the Job and frees the pod that would run for ever', () => {
    const policies = [{ event: 'TaskCompleted', action: 'CompleteJob' }];
    const tasks = [task('ps', 1, { cpu: 1 }), task('w', 2, { cpu: 1, runTime: '1m', policies })];
    const { job: find, summary } = simulated([nodes(1), job('a', tasks)]);
    expect(find('a').finishedAt).toBe(60);
    expect(summary.utilisation.cpu).toBeCloseTo((3 * 60) / (8 * 600));
  });

  test('a Job that is restarted stays one job', () => {
    const policies = [{ event: 'PodFailed', action: 'RestartJob' }];
    const { jobs } = simulated([
      nodes(1),
      job('a', [task('w', 1, { runTime: '1m', exitCode: 1 })], { maxRetry: 2, policies }),
    ]);
    expect(jobs).toMatchObject([{ name: 'a', startedAt: 0 }]);
    expect(jobs[0].finishedAt).toBeGreaterThanOrEqual(120);
  });
});

describe('a dump', () => {
  const stored = (object, time, more) => ({
    ...object,
    ...more,
    metadata: {
      ...object.metadata,
      uid: `uid-of-${object.kind}-${object.metadata.name}`,
      creationTimestamp: `2025-03-01T${time}Z`,
    },
  });
  const running = { status: { phase: 'Running', startTime: '2025-03-01T10:00:00Z' } };

  test('a group whose operator has made no pods yet gets pods that add up to its minimum', () => {
    const group = podGroup('a', {
      minMember: 2,
      minResources: { gpu: 3, 'count/pods': 2 },
      minTaskMember: { w: 2 },
    });
    group.metadata.ownerReferences = [{ kind: 'MPIJob', name: 'a', uid: 'u', controller: true }];
    const { job, summary, warnings } = simulated([nodes(2, { gpu: 2 }), group], { runTime: 600_000 });
    expect([job('a').startedAt, summary.utilisation['nvidia.com/gpu']]).toEqual([0, 0.75]);
    expect(warnings).toEqual([expect.stringContaining('owners have made no pods')]);
  });

  test('starts at its newest timestamp, with running pods part of the way through', () => {
    const claim = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
    const { job, summary, warnings } = simulated(
      [
        stored(node('n'), '09:00:00'),
        stored(podGroup('old', { status: { phase: 'Running' } }), '09:59:00'),
        stored(pod('old-0', { group: 'old', cpu: 8, nodeName: 'n' }), '09:59:00', running),
        stored(podGroup('done', { status: { phase: 'Completed' } }), '09:00:00'),
        stored(pod('done-0', { group: 'done', cpu: 8, nodeName: 'n' }), '09:00:00', {
          status: { phase: 'Succeeded' },
        }),
        gang('early', 1, { cpu: 8 }).map((object) => stored(object, '10:01:00')),
        gang('urgent', 1, { cpu: 8, priorityClassName: 'high', priority: 9, ...claim }).map((object) =>
          stored(object, '10:03:00'),
        ),
      ],
      { runTime: 300_000 },
    );
    expect(job('old')).toMatchObject({ submittedAt: -240, startedAt: -180, finishedAt: 120 });
    expect(job('urgent')).toMatchObject({ submittedAt: 0, startedAt: 120 });
    expect(job('early')).toMatchObject({ submittedAt: -120, startedAt: 420 });
    expect(summary).toMatchObject({ jobs: 3, waits: { all: { jobs: 2, longest: 540 } } });
    expect(warnings).toEqual(['volume claims that the input lacks are taken to fit any node']);
  });
});

test('the steps of a JobFlow run in order, with their patches', () => {
  const templates = ['a', 'b'].map((name) => jobTemplate(name, [task('main', 1, { cpu: 1, runTime: '1m' })]));
  const flow = (replicas) => {
    const patch = { jobSpec: { tasks: [{ name: 'main', replicas }] } };
    return jobFlow('f', { a: [], b: { dependsOn: { targets: ['a'] }, patch }, c: ['b'] });
  };
  const { jobs, warnings } = simulated([nodes(1), templates, flow(2)]);
  expect(jobs).toMatchObject([
    { name: 'f-a', startedAt: 0, finishedAt: 60, size: '1 pod' },
    { name: 'f-b', submittedAt: 60, finishedAt: 120, size: '2-3 pods' },
  ]);
  expect(warnings).toEqual(['JobFlow f: step c: there is no JobTemplate c']);
  expect(() => simulated([nodes(1), templates, flow('two')])).toThrow(
    /patch for Job f-b is invalid: tasks\[0].replicas/,
  );
});
