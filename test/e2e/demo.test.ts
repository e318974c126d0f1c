import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';

const run = promisify(execFile);

test('npm start shows a requeue, then the other Job running, and leaves nothing behind', async () => {
  await findBinary('kube-apiserver');
  const scratch = mkdtempSync(join(tmpdir(), 'demo-'));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const env = { ...process.env, TMPDIR: scratch };
  const { stdout } = await run(process.execPath, ['--import=tsx', 'hack/demo.ts'], { cwd: ROOT, env });

  expect(stdout).toMatch(/big +Pending → Inqueue.*big +Inqueue → Pending.*small +Running +2 +2/s);
  expect(readdirSync(scratch).filter((name) => name.startsWith('rota-'))).toEqual([]);
  expect((await run('ps', ['-A', '-ww', '-o', 'args='])).stdout).not.toContain(scratch);
});
