/** Random histories over the config matrix. `npm run test:histories` plays many more. */
import { beforeAll, expect, test } from 'vitest';
import { CHECKS } from '../../support/histories/checks/index.ts';
import { EDITS_ONLY } from '../../support/histories/generate.ts';
import { report, search } from '../../support/histories/search.ts';

const COUNT = 300;
const MORE_EDITS = 60;
const SHRINK_RUNS = 25;

let found;
beforeAll(() => {
  found = [search(1, COUNT), search(EDITS_ONLY, MORE_EDITS)];
}, 300_000);

function expectNoFailure(property) {
  const seeds = found.flatMap(({ failing }) => failing.get(property) ?? []);
  if (seeds.length > 0) expect.fail(report(property, seeds, SHRINK_RUNS));
}

test('nothing throws', () => expectNoFailure('nothing throws'));

test.each(CHECKS.map(({ name }) => name))('%s', (property) => {
  expectNoFailure(property);
  const times = found.reduce((sum, { counts }) => sum + (counts.get(property) ?? 0), 0);
  expect(times, 'times that it was put to the test').toBeGreaterThanOrEqual(5);
});
