import { Command } from 'commander';
import { expect, test } from 'vitest';
import { addDaemonOptions, schedulerLease } from '../../../pkg/cli/daemon.ts';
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
