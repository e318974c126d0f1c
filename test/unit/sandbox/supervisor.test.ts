import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Supervisor } from '../../../pkg/sandbox/supervisor.ts';
import { isRunning } from '../../support/process.ts';

const PARENT = `
  import { Supervisor } from './pkg/sandbox/supervisor.ts';
  const supervisor = new Supervisor();
  const child = await supervisor.spawn('deaf', 'sh', ['-c', 'trap "" TERM INT; sleep 600 & echo $!; wait']);
  const grandchild = await child.until(() => Number(child.logs()));
  console.log(JSON.stringify({ dir: supervisor.dir, pids: [child.pid, grandchild] }));
  process.stdin.on('data', () => process.exit());`;

function supervise() {
  const supervisor = new Supervisor();
  onTestFinished(() => supervisor.close());
  return supervisor;
}

test.each(['exit', 'SIGINT', 'SIGTERM', 'SIGKILL'])(
  'nothing outlives a parent that ends by %s',
  async (end) => {
    const parent = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', PARENT], {
      detached: true,
    });
    const { dir, pids } = JSON.parse((await once(parent.stdout, 'data')).toString());
    expect(pids.map(isRunning)).toEqual([true, true]);
    expect(readdirSync(dir)).toEqual(['deaf.log']);

    // A terminal signals the whole process group.
    if (end === 'exit') parent.stdin.write('go');
    else process.kill(-parent.pid, end);

    await expect
      .poll(() => [...pids.map(isRunning), existsSync(dir)], { timeout: 30_000 })
      .toEqual([false, false, false]);
  },
);

test('close resolves when the children and the files are gone', async () => {
  const supervisor = supervise();
  const child = await supervisor.spawn('sleeper', 'sleep', ['600']);
  await supervisor.close();

  expect([child.running, existsSync(supervisor.dir)]).toEqual([false, false]);
  await expect(supervisor.spawn('late', 'sleep', ['600'])).rejects.toThrow('after a stop');
});

test('a process that dies while starting is reported with the end of its log', async () => {
  const child = await supervise().spawn('server', 'sh', ['-c', 'echo unknown flag >&2; exit 2']);

  await expect(child.until(() => false)).rejects.toThrow('server exited with 2:\nunknown flag');
});

test('a program that does not exist is an error', async () => {
  await expect(supervise().spawn('ghost', '/no/such/program', [])).rejects.toThrow('ENOENT');
});
