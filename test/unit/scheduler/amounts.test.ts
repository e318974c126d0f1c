import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatQuantity, parseQuantity } from '../../../pkg/api/quantity.ts';
import { podRequests } from '../../../pkg/api/requests.ts';
import { formatDuration, parseDuration } from '../../../pkg/api/time.ts';
import { Total } from '../../../pkg/model/amounts.ts';
import { formatSucceeded, parseSucceeded } from '../../../pkg/model/succeeded.ts';
import { waterFill } from '../../../pkg/quota/water-fill.ts';
import { seeded } from '../../support/scenario.ts';

test.each([
  ['cpu', '2.007', 2007],
  ['cpu', '0.0001', 1],
  ['cpu', 2, 2000],
  ['memory', '1.5Gi', 1536 * 2 ** 20],
  ['memory', '107374182400m', 107_374_183],
  ['memory', '1e3', 1000],
  ['memory', '1e999999', 2 ** 63],
])('%s %s is %d', (resource, quantity, amount) => expect(parseQuantity(resource, quantity)).toBe(amount));

test.each(['', '1 Gi', '1GB', '-1', '.'])('"%s" is no quantity', (text) =>
  expect(() => parseQuantity('memory', text)).toThrow(RangeError),
);

test('quantities and durations read back as written', () =>
  fc.assert(
    fc.property(
      fc.constantFrom('cpu', 'memory', 'x/y'),
      fc.maxSafeNat(),
      fc.nat(1e8),
      (resource, amount, seconds) => {
        expect(parseQuantity(resource, formatQuantity(resource, amount))).toBe(amount);
        expect(parseDuration(formatDuration(seconds * 1000))).toBe(seconds * 1000);
      },
    ),
    seeded(200),
  ));

test('pod-level resources replace the sum, and limits stand in for requests', () => {
  const containers = [
    { name: 'a', resources: { requests: { cpu: '1' }, limits: { cpu: '2', memory: '1Ki' } } },
  ];
  const spec = { containers, resources: { requests: { cpu: '3' } }, overhead: { cpu: '100m' } };
  expect(Object.fromEntries(podRequests(spec))).toEqual({ cpu: 3100, memory: 1024 });
});

test('a total stays exact beyond 8 PiB', () => {
  const node = new Map([['memory', 2 * 2 ** 40 + 1]]);
  const total = new Total();
  for (let i = 0; i < 5000; i++) total.add(node);
  for (let i = 1; i < 5000; i++) total.add(node, -1);
  expect(total.of('memory')).toBe(2 * 2 ** 40 + 1);
});

test('the list of members that succeeded reads back whole', () => {
  const member = fc.tuple(
    fc.constantFrom('a-', 'job-worker-'),
    fc.nat(40),
    fc.constantFrom('', 'worker', '__proto__'),
  );
  fc.assert(
    fc.property(fc.array(member), (drawn) => {
      const members = new Map([['plain', 'x'], ...drawn.map(([prefix, n, role]) => [prefix + n, role])]);
      expect(new Map(parseSucceeded(formatSucceeded([...members])))).toEqual(members);
    }),
    seeded(200),
  );
});

test('water-filling gives out all that is wanted, at one level', () => {
  const claimant = fc.record({
    weight: fc.integer({ min: 1, max: 9 }),
    floor: fc.constant(0),
    ceiling: fc.nat(50),
  });
  fc.assert(
    fc.property(fc.nat(100), fc.array(claimant), (total, claimants) => {
      const shares = waterFill(total, claimants);
      const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
      expect(sum(shares)).toBeCloseTo(Math.min(total, sum(claimants.map(({ ceiling }) => ceiling))));
      const level = Math.max(...shares.map((share, i) => share / claimants[i].weight));
      for (const [i, { weight, ceiling }] of claimants.entries())
        expect(shares[i]).toBeCloseTo(Math.min(ceiling, level * weight));
    }),
    seeded(200),
  );
});
