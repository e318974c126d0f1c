/** Place in line, expected start, history, and why nothing is evicted: as a user of one namespace gets them. */
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { describeHistory, mergeHistory, once, parseHistory } from '../../../pkg/api/history.ts';
import { standings } from '../../../pkg/api/overview.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { answer, describe } from '../../../pkg/cli/explain.ts';
import { diagnose, recorded } from '../../../pkg/cli/explanation.ts';
import { render } from '../../../pkg/cli/get.ts';
import { listJobs, listQueues, listUsages } from '../../../pkg/cli/listings.ts';
import { loadKnown, modelOf } from '../../../pkg/cli/snapshot.ts';
import { withOverview } from '../../../pkg/cli/standing.ts';
import { historyOf } from '../../../pkg/controllers/job/history.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';
import { overviewOf } from '../../../pkg/scheduler/overview.ts';
import { Publisher } from '../../../pkg/scheduler/publisher.ts';
import { WATCHED_KINDS } from '../../../pkg/scheduler/scheduler.ts';
import { snapshotOf } from '../../support/cli.ts';
import { budget, CAPACITY, evictingWorld, high, low } from '../../support/eviction.ts';
import { job, task } from '../../support/jobs.ts';
import { gang, nodes, podGroup, queue } from '../../support/objects.ts';
import { seeded } from '../../support/scenario.ts';
import { blockedQueue, REQUEUEING } from '../../support/simulation.ts';
import { configWith, world } from '../../support/world.ts';

const RECOMMENDED = readFileSync('deploy/chart/scheduler.yaml', 'utf8');
const published = (w) => JSON.parse(JSON.stringify(overviewOf(w.scheduler.engine, w.now)));

function asTenant(w, name, owner) {
  const subject = { group: w.get(PodGroups, name), job: owner };
  const explanation = withOverview(recorded(subject), subject, published(w), w.now);
  const found = answer('job', subject.group.metadata, explanation);
  return { ...found, text: describe(found, w.now) };
}

/** Runs for just as long as it says. */
const timed = (name, size, minutes, options) =>
  gang(name, size, { runTime: `${minutes}m`, activeDeadlineSeconds: minutes * 60, ...options });

const line = () =>
  world({ config: RECOMMENDED })
    .apply(nodes(2), queue('q', { capability: { cpu: 8 } }))
    .apply(timed('secret-runs', 1, 5, { cpu: 8, queue: 'q', namespace: 'rivals' }))
    .advance()
    .apply(timed('secret-waits', 1, 3, { cpu: 8, queue: 'q', namespace: 'rivals' }))
    .advance()
    .apply(gang('mine', 2, { cpu: 2, queue: 'q' }), gang('vast', 1, { cpu: 9, queue: 'q' }))
    .advance('56s');

test('a tenant learns the quota, the place in line and the expected start, and no name of another', () => {
  const w = line();
  expect(asTenant(w, 'mine').text).toMatchInlineSnapshot(`
    "job/mine is Pending: it holds no quota yet (namespace default, queue q, age 56s)

    Why:          queue "q" has too little cpu: cap 8, 8 in use, 0 held by admitted jobs, 4 wanted (QueueFull)
    Place:        2 of 2 in queue "q"
    Expected:     to start in 7m, at 2026-01-01T00:08:00Z
    To unblock:   quota must be freed: wait for the queue's jobs to end, or raise its cap"
  `);
  const own = w.list(PodGroups).filter(({ metadata }) => metadata.namespace === 'default');
  expect(`\n${render(listJobs([], own, w.now, false, published(w)), false)}`).toMatchInlineSnapshot(`
    "
    NAME   QUEUE   PHASE     RUNNING   WAIT   REQUEUES   AGE   PLACE    STARTS   REASON
    mine   q       Pending   0/2       56s    0          56s   2 of 2   in 7m    QueueFull
    vast   q       Pending   0/1       56s    0          56s   -        never    QueueTooSmall"
  `);
  expect(JSON.stringify(published(w))).not.toMatch(/secret|rivals|mine/);
  expect(render(listUsages(published(w).queues), true)).toBe(
    render(listQueues(snapshotOf(w).scheduler.engine.view(w.now)), true),
  );
});

test('the overview stays the same while nothing happens, and over a restart', () => {
  const w = line();
  const before = published(w);
  expect(published(w.advance('2m'))).toEqual(before);
  w.restart();
  expect(published(w.advance())).toEqual(before);
});

test('the overview is written only when it differs from what is stored, also by a new leader', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const w = line();
  const written = [];
  const client = {
    get: async () => written.at(-1) ?? {},
    patch: async (_kind, _ref, body) => written.push(body),
  };
  const writesAfter = async (publisher) => {
    publisher.poke();
    await vi.runAllTimersAsync();
    return written.length;
  };
  const [first, next] = [0, 1].map(() => new Publisher(w.scheduler, client, 'rota'));
  expect([await writesAfter(first), await writesAfter(first), await writesAfter(next)]).toEqual([1, 1, 1]);
  w.advance('5m');
  expect(await writesAfter(next)).toBe(2);
});

test('a start moves the line up, and is written to no other job', () => {
  const w = line();
  w.writes.length = 0;
  expect(asTenant(w.advance('5m'), 'mine')).toMatchObject({ place: 1, lineLength: 1 });
  expect(w.writes.filter(({ name }) => name.startsWith('mine'))).toEqual([]);
});

test.each([
  ['says nothing of its run time', {}],
  ['has outrun its estimate', { group: { annotations: { 'rota.sh/running-estimate': '1m' } } }],
])('there is no expected start behind a job that %s', (_, options) => {
  const w = world()
    .apply(nodes(1), gang('a', 1, { cpu: 8, ...options }))
    .advance();
  w.apply(gang('b', 1, { cpu: 8 })).advance('2m');
  expect(asTenant(w, 'b')).toMatchObject({ place: 1 });
  expect(asTenant(w, 'b').expectedStart).toBeUndefined();
});

test('a group that has no pods yet is forecast from its minResources', () => {
  const w = world()
    .apply(nodes(2), timed('a', 2, 5, { cpu: 8 }))
    .advance();
  w.apply(podGroup('b', { minMember: 2, minResources: { cpu: 12 } })).advance();
  expect(asTenant(w, 'b').expectedStart).toBe('2026-01-01T00:05:00Z');
});

const between = (min, max) => fc.integer({ min, max });
const backlogs = fc.array(
  fc.record({ size: between(1, 3), cpu: between(1, 8), minutes: between(1, 9), queue: between(0, 1) }),
  { minLength: 6, maxLength: 12 },
);

/** For each job that waits: how many seconds after its expected start the simulator starts it. */
function errors(config, jobs, age) {
  const w = world({ config }).apply(nodes(3), queue('q0', { capability: { cpu: 24 } }), queue('q1'));
  const starts = new Map();
  const count = w.onCycle;
  w.onCycle = (outcome) => {
    count(outcome);
    for (const [{ job }] of outcome.binds) starts.set(job.name, w.now);
  };
  for (const [index, { size, cpu, minutes, queue }] of jobs.entries())
    w.apply(timed(`job-${index}`, size, minutes, { cpu, queue: `q${queue}` })).advance('1s');
  const standingOf = standings(published(w.advance(age)));
  const waiting = w.list(PodGroups).filter(({ metadata }) => !starts.has(metadata.name));
  w.advance('3h');
  return waiting.map(
    ({ metadata: { name, uid }, spec }) =>
      (starts.get(name) - Date.parse(standingOf(uid, spec.queue).expectedStart)) / 1000,
  );
}

test('the simulator starts each job when it was expected to, if nothing arrives', () => {
  fc.assert(
    fc.property(backlogs, (jobs) => {
      for (const error of errors(configWith(), jobs, '5s')) expect(error).toBe(0);
    }),
    seeded(25),
  );
});

test('a job with a reservation starts when it was expected to', () => {
  const w = world({ config: RECOMMENDED })
    .apply(nodes(2), timed('early', 2, 25, { cpu: 3 }))
    .advance();
  w.apply(gang('large', 2, { cpu: 8 })).advance('11m');
  w.apply(gang('late', 1, { cpu: 8 })).advance();
  expect(asTenant(w, 'large')).toMatchObject({ reserved: true, expectedStart: '2026-01-01T00:25:00Z' });
  expect([w.advance('13m').bound('large'), w.advance('1m').bound('large').length]).toEqual([[], 2]);
});

test('a gang that could never fit is not told to wait, with pods or before it has any', () => {
  const w = world({ config: RECOMMENDED })
    .apply(nodes(2), gang('three', 3, { cpu: 5 }), queue('q', { capability: { cpu: 10 } }))
    .apply(gang('runs', 1, { cpu: 2, queue: 'q' }))
    .advance()
    .apply(podGroup('wide', { minResources: { cpu: 9 }, queue: 'q' }))
    .advance('10s');
  const subject = { group: w.get(PodGroups, 'three') };
  const answers = [
    asTenant(w, 'three'),
    answer('job', subject.group.metadata, diagnose(subject, snapshotOf(w))),
    asTenant(w, 'wide', job('wide', [task('w', 1, { cpu: 9 })])),
  ];
  for (const each of answers) expect(each.unblock).toMatch(/^waiting will not help/);
  for (const each of answers) expect(describe(each, w.now)).toContain('Too large:');
  expect(answers[2].tooLarge).toBe('even empty, the nodes have room for 0 of its 1 pods that ask for cpu 9');
});

test('a job larger than the cluster is not sent to another queue, and figures are not told twice', () => {
  const w = world({ config: RECOMMENDED })
    .apply(nodes(2), queue('q', { capability: { cpu: 4 } }))
    .apply(podGroup('vast', { minResources: { cpu: 17 } }), gang('capped', 1, { cpu: 5, queue: 'q' }))
    .advance();

  expect(asTenant(w, 'vast').unblock).toBe('waiting will not help: ask for less, or have nodes added');
  expect(asTenant(w, 'capped').unblock).toContain('use another queue');
  expect(asTenant(w, 'capped').text.match(/cap 4/g)).toHaveLength(1);
});

test('a job shows who preempted it and how often, also after a restart', () => {
  const w = evictingWorld()
    .apply(nodes(1), low('mine', 2, { cpu: 4 }))
    .advance();
  w.apply(high('urgent', 1, { cpu: 8, runTime: '1m' })).advance('2m');
  expect(asTenant(w, 'mine').text).toContain('preempted by job urgent, once, 2m ago');
  w.restart();
  w.apply(high('secret', 1, { cpu: 8, namespace: 'rivals' })).advance('1m');
  expect(asTenant(w, 'mine').text).toMatch(
    /History: +preempted by a job of another namespace and job urgent, 2 times, last 1m ago/,
  );
});

test('a requeue stays in the history once the job runs', () => {
  const w = world({ config: REQUEUEING })
    .apply(blockedQueue({ runTime: '1m' }).slice(0, -1))
    .advance('1s');
  w.apply(blockedQueue({ runTime: '1m' }).at(-1)).advance('69s');
  w.apply(nodes(1, { prefix: 'new' })).advance('2m');
  expect(asTenant(w, 'wide').text).toMatch(
    /is Running.*requeued for job small, once, .* \(InqueueTimeout\)/s,
  );
});

test('a Job keeps the history of its earlier groups, and counts an eviction once', () => {
  const at = (minute) => once('Preempted', { at: `2026-01-01T00:${10 + minute}:00Z`, for: 'job urgent' });
  const marked = (minute, more) => ({
    metadata: {
      annotations: { 'scheduler.rota.sh/history': JSON.stringify(at(minute)), ...more },
      deletionTimestamp: 'x',
    },
  });
  const evicted = (minute) => marked(minute, { 'scheduler.rota.sh/eviction-reason': 'Preempted' });
  let text;
  for (let minute = 0; minute < 12; minute++)
    for (const group of [undefined, marked(minute)]) {
      const status = { controlledResources: { 'rota.sh/history': text } };
      text = historyOf({ job: { status }, group, pods: [evicted(minute), evicted(minute)] });
    }
  expect(describeHistory(mergeHistory(parseHistory(text), at(0)))).toEqual([
    'preempted by job urgent, 12 times, last at 2026-01-01T00:21:00Z',
  ]);
  for (const junk of ['', 'null', '{"Preempted":{"count":1,"recent":[null]}}', '{"Preempted":7}'])
    expect(parseHistory(junk)).toEqual({});
});

const labels = { app: 'a' };
const annotations = { 'volcano.sh/preemptable': 'false' };
test.each([
  ['no job in its queue has a lower priority', [high('a', 2, { cpu: 4 })]],
  ['of the 2 pods of lower priority in its queue, 2 are protected', [low('a', 2, { cpu: 4, annotations })]],
  ['2 are held by a disruption budget', [low('a', 2, { cpu: 4, labels }), budget('b', labels, 0)]],
  ['a disruption budget lets only some go', [low('a', 2, { cpu: 4, labels }), budget('b', labels, 1)]],
  [
    'the 1 pod of lower priority in its queue would not let it start',
    [low('a', 1, { cpu: 4 }), high('b', 1, { cpu: 4 })],
  ],
])('preempt does not help: %s', (cause, running) => {
  const w = evictingWorld().apply(nodes(1), running).advance();
  w.apply(high('mine', 1, { cpu: 8 })).advance('10s');
  const own = diagnose({ group: w.get(PodGroups, 'mine') }, snapshotOf(w)).noEviction;
  expect(own).toEqual({
    preempt: expect.stringContaining(cause),
    reclaim: expect.stringMatching(/^no other queue/),
  });
  expect(asTenant(w, 'mine').noEviction).toEqual(own);
});

test('a plugin that spares pods is named', () => {
  const cooling = low('a', 2, { cpu: 4, labels: { 'volcano.sh/cooldown-time': '1h' } });
  const w = evictingWorld({ cdp: {} }).apply(nodes(1), cooling).advance();
  w.apply(high('mine', 1, { cpu: 8 })).advance('10s');
  expect(asTenant(w, 'mine').text).toContain('2 are spared by the plugin cdp');
});

test.each([
  ['it would take queue "ours" beyond its share of cpu, which is 4', 6, {}],
  ['the queues that borrow are not reclaimable', 4, { reclaimable: false }],
])('reclaim does not help: %s', (cause, cpu, theirs) => {
  const deserved = { cpu: 4 };
  const w = evictingWorld(CAPACITY).apply(
    nodes(1),
    queue('ours', { deserved }),
    queue('theirs', { deserved, ...theirs }),
  );
  w.apply(low('a', 2, { cpu: 4, minMember: 1, queue: 'theirs' })).advance();
  w.apply(gang('mine', 1, { cpu, queue: 'ours' })).advance('10s');
  expect(asTenant(w, 'mine').text).toContain(`no reclaim: ${cause}`);
});

test('with a plugin that only the scheduler has, the rest of its config counts, and the plugin is named', () => {
  const config = configWith({ proportion: false, 'office-hours': { from: 9 } });
  const closed = { verdict: 'reject', wait: { reason: 'Closed', message: 'it is night' } };
  const plugins = [{ name: 'office-hours', create: () => ({ jobEnqueueable: () => closed }) }];
  const w = world({ config: configWith({ 'office-hours': {} }), plugins })
    .apply(nodes(1), gang('a', 1, { cpu: 1 }))
    .advance();
  const setup = loadKnown(stringify(config), 'map', CATALOG);
  const scheduler = modelOf(
    setup.config,
    WATCHED_KINDS.map((kind) => [kind, w.list(kind)]),
    w.now,
  );
  const group = w.get(PodGroups, 'a');
  expect(setup.config.tiers.has('proportion')).toBe(false);
  expect(
    describe(answer('job', group.metadata, diagnose({ group }, { ...setup, scheduler })), w.now),
  ).toMatch(/Why: +it is night.*not evaluated.*: office-hours/s);
});
