import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { abstain, definePlugin, reject } from '../../../pkg/plugin.ts';
import { userShares } from '../../../pkg/plugins/fairshare/index.ts';
import { gang, nodes, pod, priorityClass, queue } from '../../support/objects.ts';
import { explain, jobsOf, metric, running, singles } from '../../support/policies.ts';
import { seeded } from '../../support/scenario.ts';
import { configWith, world } from '../../support/world.ts';

function cluster(cpu, args = {}, others = {}, options = {}) {
  const w = world({ config: configWith({ fairshare: args, ...others }), ...options });
  return w.apply(nodes(1, { cpu, pods: 2000 }), queue('default')).advance();
}

/** For each cycle from now on, how many pods it bound for each user. */
function passes(w, ...users) {
  const counts = [];
  const { onCycle } = w;
  w.onCycle = (outcome) => {
    onCycle(outcome);
    counts.push(users.map((user) => outcome.binds.flat().filter((task) => task.namespace === user).length));
  };
  return counts;
}

const small = { 'jobs-per-pass': 10, 'min-jobs-per-user': 2 };
const nowhere = { nodeSelector: { disk: 'none' }, group: { minResources: undefined } };

describe('shares', () => {
  const asked = { a: 50, b: 50, c: 2 };

  test.each([
    ['abc', {}],
    ['cba', {}],
    ['bac', { proportion: false }],
    ['abc', { proportion: false, overcommit: false }],
  ])('users who ask for 50, 50 and 2 of 20 cores get 9, 9 and 2: order %s, %o', (order, others) => {
    const w = world({ config: configWith({ fairshare: {}, ...others }) });
    for (const user of order) w.apply(jobsOf(user, asked[user])).advance('5s');
    w.apply(nodes(2, { cpu: 10 })).advance();
    expect(running(w, 'a', 'b', 'c')).toEqual([9, 9, 2]);
  });

  test('admission is shared too, and a restart changes nothing', () => {
    const w = cluster(20);
    for (const user of 'abc') w.apply(jobsOf(user, asked[user]).map(([group]) => group));
    w.advance().restart();
    const admitted = w
      .advance()
      .list(PodGroups)
      .filter(({ status }) => status.phase === 'Inqueue');
    expect(
      admitted
        .map(({ metadata }) => metadata.namespace)
        .sort()
        .join(''),
    ).toBe(`${'a'.repeat(9)}${'b'.repeat(9)}cc`);
  });

  test('who came first keeps what runs, and yields as it ends', () => {
    const w = cluster(20)
      .apply(jobsOf('a', 50, { runTime: '1m' }))
      .advance();
    w.apply(jobsOf('b', 50), jobsOf('c', 2)).advance();
    expect(running(w, 'a', 'b', 'c')).toEqual([20, 0, 0]);
    expect(running(w.advance('1m'), 'a', 'b', 'c')).toEqual([9, 9, 2]);
  });

  test('the dominant resource counts', () => {
    const w = world({ config: configWith({ fairshare: {} }) }).apply(nodes(1, { cpu: 9, memory: '18Gi' }));
    w.apply(jobsOf('a', 9, { memory: '4Gi' }), jobsOf('b', 9, { cpu: 3, memory: '1Gi' })).advance();
    expect(running(w, 'a', 'b')).toEqual([3, 2]);
  });

  test("one user's elastic job gets as much as another's many jobs", () => {
    const w = cluster(20, {}, { proportion: false });
    w.apply(gang('a', 30, { cpu: 1, minMember: 1, namespace: 'a' }), jobsOf('b', 30)).advance();
    expect(running(w, 'a', 'b')).toEqual([10, 10]);
  });

  test('a higher priority goes first, even past its budget', () => {
    const w = cluster(30, small).apply(priorityClass('high', 10));
    w.apply(jobsOf('a', 25, { priorityClassName: 'high' }), jobsOf('b', 20), jobsOf('c', 20)).advance();
    expect(running(w, 'a', 'b', 'c')).toEqual([25, 3, 2]);
  });

  test("each queue's share is divided by itself, whatever the sizes of the jobs", () => {
    const w = cluster(120, small).apply(queue('other'), jobsOf('c', 60, { cpu: 2, queue: 'other' }));
    w.apply(jobsOf('a', 60), jobsOf('b', 12, { cpu: 10 })).advance();
    expect(running(w, 'a', 'b', 'c')).toEqual([30, 3, 30]);
  });

  test('the label names the user, and the namespace stands in where it is missing', () => {
    const w = cluster(12, { 'user-label': 'example.com/user' });
    const as = (user) => ({ group: { labels: { 'example.com/user': user } } });
    w.apply(
      singles('a', 9, as('x')),
      singles('b', 9, { ...as('x'), namespace: 'far' }),
      singles('c', 9),
    ).advance();
    const [a, b, c] = running(w, 'a', 'b', 'c');
    expect([a + b, c]).toEqual([6, 6]);
  });

  test('a job larger than its share runs when there is room, and the others follow', () => {
    const w = cluster(12).apply([...'abc'].map((user) => jobsOf(user, 1, { cpu: 8, runTime: '1m' })));
    expect(running(w.advance(), 'a', 'b', 'c')).toEqual([1, 0, 0]);
    expect(running(w.advance('1m'), 'a', 'b', 'c')).toEqual([0, 1, 0]);
    expect(running(w.advance('1m'), 'a', 'b', 'c')).toEqual([0, 0, 1]);
  });

  test('a user whose jobs cannot be placed leaves the room to others', () => {
    const w = cluster(20, small)
      .apply(jobsOf('a', 30, nowhere), jobsOf('b', 30))
      .advance();
    expect(running(w, 'a', 'b')).toEqual([0, 20]);
  });

  test('any demands get their max-min shares', () => {
    const count = (min, max) => fc.integer({ min, max });
    const fair = (cpu, demands, perPass) => {
      const w = cluster(cpu, { 'jobs-per-pass': perPass, 'min-jobs-per-user': 1 });
      const users = demands.map((_, i) => `u${i}`);
      const got = running(w.apply(users.map((user, i) => jobsOf(user, demands[i]))).advance(), ...users);
      const sum = (numbers) => numbers.reduce((a, b) => a + b);
      expect(sum(got)).toBe(Math.min(cpu, sum(demands)));
      const unmet = got.filter((amount, i) => amount < demands[i]);
      expect(Math.max(...got)).toBeLessThanOrEqual(Math.min(...unmet) + 1);
    };
    const demands = fc.array(count(1, 12), { minLength: 1, maxLength: 5 });
    fc.assert(fc.property(count(1, 30), demands, count(1, 20), fair), seeded(25));
  });
});

describe('quota that is freed a core at a time', () => {
  function contended() {
    const w = cluster(8).apply(jobsOf('a', 20)).advance();
    return w.apply(jobsOf('b', 3, { cpu: 4 })).advance();
  }

  test('is kept for a larger job that its user is owed, without rewriting the backlog', () => {
    const w = contended();
    w.writes.length = 0;
    for (const i of [0, 1, 2, 3]) w.finish(`a/a-00${i}-0`).advance();
    expect(running(w, 'a', 'b')).toEqual([4, 1]);
    expect(w.writes.filter(({ name }) => name.startsWith('a-01'))).toEqual([]);
    expect(running(w.finish('a/a-004-0').advance(), 'a', 'b')).toEqual([4, 1]);
  });

  test('is kept from a newcomer, which is told why, until the job is withdrawn', () => {
    const w = contended().finish('a/a-000-0').advance();
    w.apply(gang('new', 1, { cpu: 1, namespace: 'a' })).advance();
    expect(w.waitOf('a/new').message).toContain('kept for a user below their share; user "a"');
    for (const i of [0, 1, 2]) w.delete(PodGroups, `b/b-00${i}`);
    expect(running(w.advance(), 'a', 'b')).toEqual([8, 0]);
  });

  test('is not kept from a higher priority', () => {
    const w = contended().apply(priorityClass('high', 1)).finish('a/a-000-0').advance();
    w.apply(gang('new', 1, { cpu: 1, namespace: 'a', priorityClassName: 'high' })).advance();
    expect(w.phase('a/new')).toBe('Running');
  });

  test('is released when a third user shrinks the share that covered the job', () => {
    const w = contended().finish('a/a-000-0').advance();
    w.apply(jobsOf('c', 1, { cpu: 6 })).advance();
    expect(running(w, 'a', 'b', 'c')).toEqual([8, 0, 0]);
  });
});

describe('passes', () => {
  /** Records the jobs that `allocate` examines in each session. */
  function watched(cpu, args) {
    const seen = [];
    const spy = definePlugin({
      name: 'spy',
      create: () => ({
        sessionOpen: () => void seen.push([]),
        jobPipelined(job) {
          seen.at(-1).push(job.name);
          return abstain;
        },
      }),
    });
    const w = cluster(cpu, args, { spy: {} }, { plugins: [spy] });
    seen.length = 0;
    return { w, seen };
  }

  test('three users with 500 jobs each get 100, 100 and 100 in the first', () => {
    const w = cluster(900);
    const counts = passes(w, 'a', 'b', 'c');
    w.apply(jobsOf('a', 500), jobsOf('b', 500), jobsOf('c', 500)).advance(0);
    // The cycles that take in so many jobs make no pass.
    const first = counts.findIndex((bound) => bound.some(Boolean));
    expect(counts.slice(first, first + 3)).toEqual(Array(3).fill([100, 100, 100]));
    expect(running(w, 'a', 'b', 'c')).toEqual([300, 300, 300]);
  });

  test('a budget follows the grant, and has a floor', () => {
    const w = cluster(100, { 'jobs-per-pass': 20, 'min-jobs-per-user': 3 });
    const counts = passes(w, 'a', 'b', 'c');
    w.apply(jobsOf('a', 30, { cpu: 3 }), jobsOf('b', 25), jobsOf('c', 5)).advance();
    expect(counts[0]).toEqual([14, 5, 3]);
  });

  test('150 unplaceable jobs are examined once each, 20 at a time, and job 151 is reached', () => {
    const { w, seen } = watched(8, { 'jobs-per-pass': 20 });
    w.apply(jobsOf('a', 150, nowhere), gang('last', 1, { cpu: 1, namespace: 'a' })).advance();
    expect(w.phase('a/last')).toBe('Running');
    expect(Math.max(...seen.map((jobs) => jobs.length))).toBe(20);
    expect(seen.flat()).toHaveLength(151);
    const { cycles } = w;
    expect(w.advance('1h').cycles).toBe(cycles);
  });

  test('invalid jobs count against the budget', () => {
    const w = cluster(8, { 'jobs-per-pass': 5, 'min-jobs-per-user': 5 });
    const counts = passes(w, 'a');
    w.apply(
      jobsOf('a', 10, { group: { subGroupPolicy: [{ name: 'x', minSubGroups: 1 }] } }),
      singles('z', 1, { namespace: 'a' }),
    );
    w.advance();
    expect(counts.slice(0, 3)).toEqual([[0], [0], [1]]);
  });

  /** Something wakes every job before each cycle. */
  function churn(w, cycles) {
    w.runUntil(w.now - 1);
    for (let i = 0; i < cycles; i++) {
      w.scheduler.cluster.wakeups.wakeAll();
      w.scheduler.cycle();
    }
  }

  test('under constant change, blocked backlogs neither hide a later job nor stop a lower priority', () => {
    const w = cluster(8, { 'jobs-per-pass': 2, 'min-jobs-per-user': 2 }).apply(priorityClass('high', 1));
    const high = { priorityClassName: 'high' };
    // With rounds of two and four passes, one out of step, some lane is always behind.
    w.apply(jobsOf('a', 4, { ...nowhere, ...high }), jobsOf('b', 8, { ...nowhere, ...high })).advance();
    w.apply(
      jobsOf('d', 3, { ...nowhere, ...high }),
      gang('last', 1, { cpu: 1, namespace: 'b', ...high }),
      jobsOf('c', 1),
    );
    w.restart();
    churn(w, 250);
    expect([w.job('b/last').active, w.job('c/c-000').active]).toEqual([1, 1]);
  });

  test('room that is freed in the middle of a round goes to the head of the list', () => {
    const w = cluster(2, { 'jobs-per-pass': 20 }).apply(jobsOf('a', 100)).advance();
    const { onCycle } = w;
    w.onCycle = () => {
      w.onCycle = onCycle;
      w.finish('a/a-001-0');
    };
    w.finish('a/a-000-0').advance();
    expect(w.bound()).toEqual(['a-002-0', 'a-003-0']);
  });

  test("a blocked prefix does not give its user's room to a user who has their share", () => {
    const w = cluster(8, small).apply(jobsOf('b', 20)).advance();
    w.apply(jobsOf('a', 30, nowhere), singles('z', 1, { namespace: 'a', group: nowhere.group })).advance();
    w.apply(nodes(1, { prefix: 'new', cpu: 1 })).advance();
    expect(w.nodeOf('a/z-000-0')).toBe('new-0');
  });

  test('more hopeless jobs than a budget do not keep waking each other', () => {
    const never = definePlugin({
      name: 'never',
      create: () => ({ jobEnqueueable: () => reject('No', 'no', { hopeless: true }) }),
    });
    const w = cluster(8, { 'jobs-per-pass': 2, 'min-jobs-per-user': 2 }, { never: {} }, { plugins: [never] });
    w.onCycle = () => expect(w.cycles++).toBeLessThan(50);
    w.apply(jobsOf('a', 5)).advance();
    expect(w.scheduler.dueAt).toBe(Infinity);
  });

  test('refused binds are not progress', () => {
    const w = cluster(8, small);
    w.intercept = ({ subresource }) => subresource === 'binding' && new ApiError(403, 'Forbidden', 'denied');
    w.apply(jobsOf('a', 30, { group: nowhere.group })).advance('10ms');
    expect(w.writes.filter(({ subresource }) => subresource === 'binding')).toHaveLength(30);
    expect(w.scheduler.dueAt).toBeGreaterThan(w.now);
  });
});

describe('reporting', () => {
  test('metrics, the explanation and the list of users agree', () => {
    const w = cluster(24).apply(pod('foreign', { cpu: 4, nodeName: 'node-0', schedulerName: 'other' }));
    w.apply(queue('q', { capability: { cpu: 20 } }), jobsOf('a', 50, { queue: 'q' })).advance();
    w.apply(jobsOf('c', 2, { queue: 'q' })).advance();
    const gauges = (user) =>
      ['share', 'grant', 'budget'].map((name) => metric(w, `rota_fairshare_${name}`, { user }));
    expect(gauges('a')).toEqual([1, expect.closeTo(0.9), 270]);
    expect(gauges('c')).toEqual([0, 0.1, 30]);
    expect(explain(w, w.job('c/c-000'))).toEqual([
      'user "c" of queue "q" has 0% of it, and a fair share of 10%',
    ]);
    expect(userShares(w.scheduler.engine.view(w.now))).toMatchObject([
      { user: 'a' },
      { user: 'c', queue: 'q' },
    ]);
    expect(userShares(world().scheduler.engine.view(0))).toBeUndefined();
  });

  test.each([
    [{ 'user-label': 'team name' }, 'expected the key of a label'],
    [{ 'jobs-per-pass': 0 }, 'jobs-per-pass'],
    [{ 'min-jobs-per-user': 'many' }, 'is not a number'],
  ])('%o is refused', (args, message) => {
    expect(() => cluster(1, args)).toThrow(message);
  });
});
