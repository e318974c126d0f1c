import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { publishConfig } from '../../../pkg/cli/installed.ts';
import { DEFAULT_CONFIG } from '../../../pkg/framework/config.ts';

function fakeClient() {
  const map = {};
  const write = async (...args) => Object.assign(map, args.at(-1));
  return { map, create: write, patch: write };
}

test('a sandbox with no config file publishes the default one, where the chart would', async () => {
  const client = fakeClient();
  await publishConfig(client, undefined);
  expect(client.map).toEqual({
    metadata: { namespace: 'volcano-system', name: 'rota-scheduler' },
    data: { 'scheduler.yaml': DEFAULT_CONFIG },
  });
});

test('the published config follows its file', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'rota-installed-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [client, file] = [fakeClient(), join(directory, 'scheduler.conf')];
  writeFileSync(file, 'first');
  onTestFinished(await publishConfig(client, file, 5));
  expect(client.map.data['scheduler.yaml']).toBe('first');
  await expect
    .poll(() => {
      writeFileSync(file, 'second');
      return client.map.data['scheduler.yaml'];
    })
    .toBe('second');
});
