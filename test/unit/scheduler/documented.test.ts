/** The examples in the docs do what the docs say. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../pkg/framework/config.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';
import { gang, node } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const firstBlock = (page, language) =>
  readFileSync(`docs/${page}.md`, 'utf8').split(`\`\`\`${language}\n`)[1].split('```')[0];

test('the config loads without a warning', () => {
  expect(loadConfig(firstBlock('configuration', 'yaml'), 'example', CATALOG).warnings).toEqual([]);
});

test('the plugin holds a job back until the evening, and prefers the cheap node', async ({
  onTestFinished,
}) => {
  const directory = mkdtempSync(join(tmpdir(), 'rota-plugin-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const file = join(directory, 'evening.mjs');
  writeFileSync(file, firstBlock('plugins', 'js').replace('rota/plugin', resolve('pkg/plugin.ts')));
  const plugins = [(await import(file)).default];
  const w = world({ plugins, config: configWith({ evening: { namespaces: 'default' } }) });
  w.apply(node('a'), node('b', { labels: { price: 'low' } }), gang('g', 1, { cpu: 1 })).advance('17h59m');
  expect(w.waitOf('g')).toMatchObject({ reason: 'TooEarly' });
  expect(w.advance('2m').nodeOf('g-0')).toBe('b');
});
