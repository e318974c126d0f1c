import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { renderReference } from '../../../hack/reference.ts';
import { entriesOf } from '../../../pkg/cli/reference.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';

const entries = entriesOf(CATALOG);

test('docs/reference.md is fresh; `npm run generate` writes it', () => {
  expect(readFileSync(new URL('../../../docs/reference.md', import.meta.url), 'utf8')).toBe(
    renderReference(),
  );
});

test('defaults appear as a config would give them', () => {
  expect(entries.find(({ name }) => name === 'inqueuetimeout').arguments).toMatchObject([
    { name: 'inqueue-timeout', type: 'duration', default: '5m' },
    { name: 'only-when-contended', type: 'boolean', default: true },
  ]);
});

test.each(entries)('$name and each of its arguments are described', ({ description, arguments: args }) => {
  for (const each of [description, ...args.map((argument) => argument.description)])
    expect(each).toMatch(/\w.*\.$/);
  for (const { type } of args)
    expect(type).toMatch(/^(duration|boolean|number|list|map|string|any|.+ or .+)$/);
});
