import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { embeddedConfigs } from '../../../pkg/cli/config-map.ts';
import { loadConfig } from '../../../pkg/framework/config.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';

const MAP = `apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  notes: nothing to check
  mine.conf: |
    actions: allocate
    tiers:
    - plugins:
      - name: gangs
`;

function problemOf(manifest) {
  const [{ name, text, relocate }, ...others] = embeddedConfigs(manifest, 'f');
  expect(others).toEqual([]);
  try {
    loadConfig(text, name, CATALOG);
  } catch (error) {
    return relocate(error.message);
  }
}

test.each([
  ['a ConfigMap', MAP, 'f:10:9: tiers[0].plugins[0].name: unknown plugin "gangs"'],
  ['a BOM and CRLF', `\ufeff${MAP.replaceAll('\n', '\r\n')}`, 'f:10:9: tiers[0]'],
  ['a list', `apiVersion: v1\nkind: List\nitems:\n- ${MAP.replaceAll('\n', '\n  ')}`, 'f:13:11: tiers[0]'],
  ['JSON', JSON.stringify(parse(MAP), null, 4), 'f: ConfigMap c, key mine.conf:4:5: tiers[0]'],
  [
    'a known key with no actions',
    MAP.replace(/mine.conf.*/s, 'scheduler.yaml: |\n    acts: a\n'),
    'f:7:5: acts',
  ],
])('%s: a mistake has its place', (_, manifest, start) => {
  expect(problemOf(manifest).slice(0, start.length)).toBe(start);
});

test("the chart's manifests hold one valid config", () => {
  expect(problemOf(readFileSync('deploy/rota.yaml', 'utf8'))).toBeUndefined();
});

test('a config is not a manifest, and a manifest without one is refused', () => {
  expect(embeddedConfigs('actions: allocate', 'f')).toBeUndefined();
  expect(() => embeddedConfigs('apiVersion: v1\nkind: Pod', 'f')).toThrow('no ConfigMap in it');
});

test('a manifest with too many keys is refused before it is parsed', () => {
  const keys = Array.from({ length: 60_000 }, (_, index) => `  k${index}: a`).join('\n');
  expect(() => embeddedConfigs(`apiVersion: v1\nkind: ConfigMap\ndata:\n${keys}`, 'f')).toThrow(
    'f: more than the limit of 40000 keys and list items',
  );
});
