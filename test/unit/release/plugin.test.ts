/** Plugins that were written for release 0.1.0 still compile, are called, and read the same model. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../../../pkg/sandbox/paths.ts';
import { ALL_ACTIONS, evictingWorld, high, low } from '../../support/eviction.ts';
import { gang, node, nodes, podGroup, queue } from '../../support/objects.ts';
import { explain, metric } from '../../support/policies.ts';
import { configWith, START } from '../../support/world.ts';
import { everyHook } from './typed/every-hook.ts';
import { readCluster, readJob, readNode, readQueue, readSession, readTask } from './typed/members.ts';

const HOOKS =
  `sessionOpen sessionClose metrics explain queueOrder jobOrder taskOrder jobLane laneOrder laneBudget
  jobYields jobEnqueueable jobRequeueable jobRequeue jobPipelined allocatable overused queueCapability queueShare
  queuePool nodeWithholds holds jobStarving preemptable reclaimable queueDeserved taskValid shapeFilters
  shapeScorers queueFilters queueScorers taskFilters taskScorers bestNode gangScopes taskPlaced`.split(/\s+/);

test('they compile in strict mode against the current source', () => {
  const tsc = join(ROOT, 'node_modules/.bin/tsc');
  const { stdout, status } = spawnSync(tsc, ['-p', join(ROOT, 'test/unit/release/typed')], {
    encoding: 'utf8',
  });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});

test('each of the 36 hooks is called', () => {
  const called = new Set();
  const config = configWith({ fairshare: {}, overcommit: false }, ALL_ACTIONS);
  config.tiers[0].plugins.unshift({ name: 'every-hook' });
  const w = evictingWorld({}, ALL_ACTIONS, { config, plugins: [everyHook((hook) => called.add(hook))] });
  const inLane = (lane) => ({ cpu: 4, queue: 'a', group: { labels: { lane } } });
  w.apply(nodes(3), queue('a', { deserved: { cpu: 16 } }), queue('b', { deserved: { cpu: 8 } }));
  w.apply([...'xxxyyy'].map((lane, i) => low(`small-${i}`, 1, inLane(lane)))).advance();
  w.apply(gang('other', 2, { cpu: 4, queue: 'b' })).advance('20s');
  w.apply(high('urgent', 3, { cpu: 4, queue: 'a', minMember: 2 })).advance('20s');
  w.apply(podGroup('empty', { queue: 'b' })).advance('70s');

  expect(w.condition('empty', 'Requeued').reason).toBe('OutOfPatience');
  expect(w.phase('urgent')).toBe('Running');
  expect(w.bound('other')).toHaveLength(2);
  expect(metric(w, 'rota_known_jobs')).toBe(9);
  expect(explain(w, w.job('urgent'))).toContain('urgent was seen');
  expect(HOOKS).toHaveLength(36);
  expect([...called].sort()).toEqual(HOOKS.toSorted());
});

describe('what a plugin reads', () => {
  /** An elastic job runs on both nodes. `stuck` is admitted and fits neither, and `late` lacks quota. */
  function look(read) {
    let seen;
    const reader = (session) => {
      const job = (name) => session.cluster.jobs.get(`default/${name}`);
      const task = (name) => [...session.cluster.tasks.values()].find((each) => each.name === name);
      if (job('late')) seen = read({ session, job, task });
    };
    const plugins = [{ name: 'reader', create: () => ({ sessionClose: reader }) }];
    const w = evictingWorld({ reader: {} }, 'enqueue, allocate, backfill', { plugins });
    w.apply(
      node('left', { gpu: 2, labels: { zone: 'a' } }),
      node('right', { gpu: 2, labels: { zone: 'a' } }),
    );
    w.apply(queue('q', { weight: 3, capability: { cpu: 16 }, deserved: { cpu: 9 }, guarantee: { cpu: 2 } }));
    const labels = { team: 'red' };
    const options = { cpu: 5, gpu: 1, role: 'worker', labels, nodeSelector: { zone: 'a' } };
    w.apply(
      high('train', 2, {
        ...options,
        queue: 'q',
        minMember: 1,
        activeDeadlineSeconds: 600,
        group: { labels },
      }),
    );
    w.advance().apply(gang('stuck', 1, { cpu: 6, queue: 'q' }));
    w.advance().apply(gang('late', 1, { cpu: 7, queue: 'q' }));
    w.advance().scheduler.cluster.parking.wakeAll();
    w.advance();
    return seen;
  }

  test('of jobs and their waits', () => {
    const [train, stuck, late] = look(({ job }) =>
      ['train', 'stuck', 'late'].map((name) => readJob(job(name))),
    );
    expect(train).toMatchObject({
      key: 'default/train',
      group: 'q',
      queue: 'q',
      labels: { team: 'red' },
      createdAt: START,
      priority: 10,
      minMember: 1,
      minResources: 5,
      phase: 'Running',
      admitted: true,
      idle: false,
      ready: true,
      active: 2,
      tasks: ['train-0', 'train-1'],
      spare: ['train-0', 'train-1'],
      count: { pending: 0, running: 2, leaving: 0 },
      allocated: 10,
      unmet: 0,
      record: { phase: 'Running', admittedAt: START, requeues: 0, notes: {} },
      wait: undefined,
    });
    expect(stuck).toMatchObject({
      phase: 'Inqueue',
      idle: true,
      pendingTasks: ['stuck-0'],
      requested: 6,
      unmet: 6,
      held: 6,
      lacks: [0, 1, 1],
      wait: {
        reason: 'NotEnoughResources',
        unplaceable: true,
        hopeless: false,
        wantsNodes: true,
        misfit: { never: false, excluded: 2, nearest: 'left' },
      },
    });
    expect(late).toMatchObject({ phase: 'Pending', admitted: false, wait: { reason: 'QueueFull' } });
    expect(late.wait.shortages).toContainEqual(['queue "q"', 'cpu', 2000]);
  });

  test('of pods and nodes', () => {
    const [task, left] = look(({ session, task }) => [
      readTask(task('train-0')),
      readNode(session.cluster.nodes.get('left'), task('stuck-0').shape),
    ]);
    expect(task).toMatchObject({
      key: 'default/train-0',
      job: 'train',
      state: 'running',
      node: 'left',
      nominatedTo: undefined,
      role: 'worker',
      labels: { team: 'red' },
      ordinal: 0,
      priority: 10,
      priorityClassName: 'high',
      mayPreempt: true,
      deadline: 600_000,
      startedAt: START,
      evicting: false,
      shape: {
        requests: 5,
        charge: 5,
        cpu: 5000,
        others: [['nvidia.com/gpu', 1]],
        bestEffort: false,
        nodeSelector: { zone: 'a' },
        images: ['busybox'],
      },
    });
    expect(left).toMatchObject({
      index: 0,
      labels: { zone: 'a' },
      schedulable: true,
      allocatable: 8,
      tasks: ['train-0'],
      claims: [],
      cpu: [8000, 5000, 3000, 0],
      pods: 1,
      freeGpus: 1,
      hasRoom: false,
      isLargeEnough: true,
    });
  });

  test('of queues, accounts and the cluster', () => {
    const [q, cluster] = look(({ session }) => [
      readQueue(session.cluster.queues.get('q'), session),
      readCluster(session),
    ]);
    const totals = { allocated: 10, held: 6, stuck: 6, elastic: 5, demand: 23, holders: ['stuck'], jobs: 3 };
    expect(q).toMatchObject({
      state: 'Open',
      weight: 3,
      capability: 16,
      capInForce: 16,
      deserved: 9,
      guarantee: 2,
      path: ['q', 'root'],
      jobs: 3,
      pool: undefined,
      account: { name: 'queue "q"', ...totals },
    });
    expect(cluster).toMatchObject({
      jobs: ['default/late', 'default/stuck', 'default/train'],
      tasks: 4,
      waiting: ['late', 'stuck'],
      nodes: ['left', 'right'],
      queues: ['default', 'q', 'root'],
      capacity: 16,
      used: 10,
      nominees: [],
      claims: 0,
      podsOnNodes: 2,
      all: totals,
      teams: [{ name: 'red', allocated: 10, jobs: 1 }],
    });
  });

  test('of the session, a search and a trial', () => {
    const seen = look(({ session, job, task }) => readSession(session, job('stuck'), task('train-0')));
    const full = { best: undefined, fits: false, excluded: true, fitting: [], eligible: ['left', 'right'] };
    expect(seen).toMatchObject({
      actions: ['enqueue', 'allocate', 'backfill'],
      awake: true,
      spent: 1,
      memoized: true,
      hasGang: true,
      jobOrder: 1,
      pipelined: 'abstain',
      refusesCharge: 'QueueTooSmall',
      refusesTask: undefined,
      guarded: 'done',
      before: full,
      never: false,
      without: { best: 'left', bestElsewhere: undefined, fits: true, fitting: ['left'] },
      placed: [['stuck-0', 'left']],
      left: 0,
      undone: true,
      after: full,
    });
  });
});
