import { Command } from 'commander';
import { expect, test } from 'vitest';
import { addDaemonOptions, schedulerLease } from '../../../pkg/cli/daemon.ts';
import { featureGateWarnings, liftsQueueGates } from '../../../pkg/cli/feature-gates.ts';
import { volcanoFlagWarnings } from '../../../pkg/cli/volcano-flags.ts';
import { Election } from '../../../pkg/kube/lease.ts';

function parse(...args) {
  const command = new Command().exitOverride().configureOutput({ writeErr() {} });
  return addDaemonOptions(command).parse(args, { from: 'user' }).opts();
}

test("by default it contends for Volcano's lease, with Volcano's timing", () => {
  const options = parse();
  expect(options).toMatchObject({
    leaderElect: true,
    leaderElectResourceNamespace: 'volcano-system',
    leaderElectLeaseDuration: 15_000,
    leaderElectRenewDeadline: 10_000,
    leaderElectRetryPeriod: 2000,
    listenAddress: { port: 8080 },
    schedulerName: ['volcano', 'rota'],
  });
  expect(schedulerLease(options.schedulerName)).toBe('volcano');
});

test('scheduler names replace the defaults, and a single one names the lease', () => {
  expect(parse('--scheduler-name=a', '--scheduler-name', 'b, c').schedulerName).toEqual(['a', 'b', 'c']);
  expect(schedulerLease(parse('--scheduler-name=a', '--scheduler-name=a').schedulerName)).toBe('a');
});

test('the last --leader-elect wins, and a bare one is true', () => {
  expect(parse('--leader-elect=False').leaderElect).toBe(false);
  expect(parse('--leader-elect=false', '--leader-elect', '--log-level=DEBUG')).toMatchObject({
    leaderElect: true,
    logLevel: 'debug',
  });
});

test('a bad value is refused with what was expected', () => {
  expect(() => parse('--leader-elect=maybe')).toThrow('Expected true or false');
  expect(() => parse('--leader-elect-retry-period=2')).toThrow('Expected a duration');
  expect(() => parse('--listen-address=localhost')).toThrow('Expected host:port');
  expect(() => parse('--scheduler-name=')).toThrow('Expected a name');
  const timing = { leaseDuration: 5000, renewDeadline: 10_000, retryPeriod: 2000 };
  expect(() => new Election(undefined, timing)).toThrow('renew deadline < lease duration');
});

test("each of Volcano's tuning flags is accepted, with a warning that names it", () => {
  const flags = [
    '--logtostderr',
    '--enable-healthz=true',
    '--enable-metrics=false',
    '--kube-api-qps=2000',
    '--kube-api-burst=2000',
    '--schedule-period=1s',
    '--node-worker-threads=20',
    '--minimum-feasible-nodes=100',
    '--percentage-nodes-to-find=0',
    '--minimum-percentage-nodes-to-find=5',
  ];
  const named = (...args) => volcanoFlagWarnings(parse(...args)).map((warning) => warning.split(' ')[0]);

  expect(named(...flags).sort()).toEqual(flags.map((flag) => flag.split('=')[0]).sort());
  expect(named('-v=3')).toEqual(['--v']);
  expect(named('--default-queue=default', '--priority-class=True', '--priority-class')).toEqual([]);
});

test.each(['--default-queue=batch', '--priority-class=false', '--node-selector=pool:a'])(
  '%s would change what runs where, and is refused by name',
  (flag) => {
    expect(() => parse(flag)).toThrow(new RegExp(`${flag.split('=')[0]}.*does not support`));
  },
);

test('of the feature gates, one has an effect, and the last value counts', () => {
  const on = '--feature-gates=PodDisruptionBudgetsSupport=true, schedulingGatesQueueAdmission=True';
  expect(liftsQueueGates(parse().featureGates)).toBe(false);
  expect(liftsQueueGates(parse(on).featureGates)).toBe(true);
  expect(liftsQueueGates(parse(on, '--feature-gates=SchedulingGatesQueueAdmission=false').featureGates)).toBe(
    false,
  );
  expect(featureGateWarnings(parse(on).featureGates)).toEqual([
    expect.stringContaining('PodDisruptionBudgetsSupport has no effect'),
  ]);
  expect(() => parse('--feature-gates=SchedulingGatesQueueAdmission')).toThrow('Expected pairs');
});
