import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Commands, Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { readLedger, writeLedger } from '../../../pkg/controllers/job/ledger.ts';
import { useWorld, World } from '../../support/controller-world.ts';
import { command, job, task } from '../../support/jobs.ts';

useWorld();

const MEMBERS = ['j-m-0', 'j-w-0', 'j-w-1'];
const ifRunning = (act) => (world, name) =>
  world.get(Pods, name)?.status?.phase === 'Running' && act(world, name);
const STEPS = {
  succeed: ifRunning((world, name) => world.endPod(name)),
  fail: ifRunning((world, name) => world.endPod(name, 1)),
  evict: ifRunning((world, name) => world.evict(name)),
  release: ifRunning((world, name) => world.evict(name, 'BrokenGang')),
  delete: (world, name) => world.get(Pods, name) && world.delete(Pods, name),
  suspend: (world) => world.add(command('AbortJob', 'j')),
  resume: (world) => world.add(command('ResumeJob', 'j')),
  restart: (world) => world.add(command('RestartJob', 'j')),
};

/** Plays a story, and returns all that a user could count afterwards. */
async function play({ action, timeout, dependent, steps }, { crashes = [], lags = [1] } = {}) {
  const world = new World();
  let events = 0;
  world.crashes = new Map(crashes);
  world.lag = () => lags[events++ % lags.length];
  const tasks = [task('m'), task('w', 2, dependent ? { dependsOn: { name: ['m'] } } : {})];
  const policies = action && [{ events: ['PodFailed', 'PodEvicted'], action, timeout }];
  const volumes = [{ mountPath: '/out', volumeClaim: {} }];
  await world.run(job('j', tasks, { maxRetry: 4, policies, volumes, plugins: { svc: [] } }));
  for (const [step, member] of steps) {
    STEPS[step](world, member);
    await world.flow();
    if (timeout) await world.settle(120_000);
    await world.flow();
  }
  const { phase, retryCount, version, running, succeeded, failed } = world.status('j');
  const kinds = ['Service', 'ConfigMap', 'PersistentVolumeClaim'].map((kind) => ({ apiVersion: 'v1', kind }));
  expect(world.complaints).toEqual([]);
  return {
    writes: world.writes.length,
    outcome: {
      status: { phase, retryCount, version, running, succeeded, failed },
      incarnations: MEMBERS.map((name) => world.incarnations(name)),
      groups: world.api.created.filter(({ kind }) => kind === 'PodGroup').length,
      left: [Jobs, Pods, PodGroups, Commands, ...kinds].map((kind) => world.names(kind)),
      finalizers: world.api.list(Pods).map(({ metadata }) => metadata.finalizers?.length ?? 0),
    },
  };
}

test("killing the controller at every write of a Job's life changes nothing", async () => {
  const steps = [
    ['fail', 'j-w-0'],
    ['succeed', 'j-w-1'],
    ['delete', 'j-w-1'],
    ['suspend'],
    ['resume'],
    ['succeed', 'j-w-0'],
    ['succeed', 'j-m-0'],
  ];
  const story = { action: 'RestartJob', steps };
  const { writes, outcome } = await play(story);
  expect(outcome).toMatchObject({
    status: { phase: 'Completed', retryCount: 1, succeeded: 3 },
    incarnations: [3, 3, 2],
  });
  const all = Array.from({ length: 2 * writes }, (_, write) => write + 1);
  const schedules = [
    all.map((write) => [write, 'after']),
    ...[0, 1, 2].map((turn) => all.filter((write) => write % 3 === turn).map((write) => [write, 'before'])),
  ];
  for (const crashes of schedules) expect((await play(story, { crashes })).outcome).toEqual(outcome);
});

test('any story ends the same under crashes and late watches', async () => {
  const story = fc.record({
    action: fc.constantFrom(undefined, 'RestartJob', 'RestartTask', 'RestartPod', 'AbortJob'),
    timeout: fc.constantFrom(undefined, '1m'),
    dependent: fc.boolean(),
    steps: fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.constantFrom(...MEMBERS)), {
      minLength: 3,
      maxLength: 8,
    }),
  });
  const faults = fc.record({
    crashes: fc.array(fc.tuple(fc.integer({ min: 1, max: 80 }), fc.constantFrom('before', 'after')), {
      minLength: 5,
      maxLength: 30,
      size: 'max',
    }),
    lags: fc.array(fc.integer({ min: 1, max: 120 }), { minLength: 1, maxLength: 7 }),
  });
  await fc.assert(
    fc.asyncProperty(story, faults, async (told, suffered) => {
      expect((await play(told, suffered)).outcome).toEqual((await play(told)).outcome);
    }),
    { seed: 3, numRuns: 20 },
  );
});

test('the ledger reads back as it was written', () => {
  const member = fc
    .tuple(fc.constantFrom('a', 'a-1', 'constructor'), fc.nat(30))
    .map((parts) => parts.join('-'));
  const members = fc.array(member, { size: 'medium' }).map((list) => new Set(list));
  fc.assert(
    fc.property(members, members, members, (succeeded, failed, restarting) => {
      const timers = [{ event: 'PodFailed', action: 'RestartPod', due: 5, members: failed }];
      const ledger = { succeeded, failed, restarting, timers, command: 'uid' };
      expect(readLedger({ controlledResources: { 'rota.sh/ledger': writeLedger(ledger) } })).toEqual(ledger);
    }),
    { seed: 1, numRuns: 50 },
  );
});

test('the stored form of the ledger stays readable', () => {
  const { succeeded } = readLedger({
    controlledResources: { 'rota.sh/ledger': '{"succeeded":{"w":"0-2,7"}}' },
  });
  expect([...succeeded]).toEqual(['w-0', 'w-1', 'w-2', 'w-7']);
});
