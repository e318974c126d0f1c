/** Random histories over the config matrix. `npm run test:histories` plays many more. */
import { beforeAll, expect, test } from 'vitest';
import { CHECKS } from '../../support/histories/checks/index.ts';
import { report, search } from '../../support/histories/search.ts';

const COUNT = 300;
const SHRINK_RUNS = 25;

let found;
beforeAll(() => {
  found = search(1, COUNT);
}, 300_000);

function expectNoFailure(property) {
  const seeds = found.failing.get(property);
  if (seeds) expect.fail(report(property, seeds, SHRINK_RUNS));
}

test('nothing throws', () => expectNoFailure('nothing throws'));

test.each(CHECKS.map(({ name }) => name))('%s', (property) => {
  expectNoFailure(property);
  expect(found.counts.get(property) ?? 0, 'times that it was put to the test').toBeGreaterThanOrEqual(5);
});
