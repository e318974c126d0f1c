import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

/** Runs two files of this suite on a machine with an empty cache and no program but Node. */
function runBare(more) {
  const HOME = mkdtempSync(join(tmpdir(), 'rota-bare-'));
  onTestFinished(() => rmSync(HOME, { recursive: true }));
  const args = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--project=unit',
    'deploy/chart.test',
    'deploy/lint.test',
  ];
  return spawnSync(process.execPath, args, { env: { HOME, PATH: HOME, ...more }, encoding: 'utf8' });
}

test('a test whose program cannot be had is skipped, with one line that says how to get it', () => {
  const { status, stdout } = runBare();
  expect(stdout.match(/^Skipped.*/gm).sort()).toEqual([
    expect.stringMatching(/^Skipped 2 of the tests: shellcheck is not on the PATH.*install micromamba/),
    expect.stringMatching(/^Skipped \d+ of the tests: helm is not on the PATH/),
  ]);
  expect(status).toBe(0);
});

test('under .ci/run a skip fails', () => {
  expect(runBare({ ROTA_NO_SKIPS: '1' })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('so the run fails'),
  });
});
