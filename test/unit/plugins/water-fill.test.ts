import fc from 'fast-check';
import { expect, test } from 'vitest';
import { dominantShare, Total } from '../../../pkg/model/amounts.ts';
import { fillDominant, waterFill, withinPools } from '../../../pkg/quota/water-fill.ts';
import { seeded } from '../../support/scenario.ts';

const amounts = (object) => new Map(Object.entries(object).filter(([, amount]) => amount > 0));
const wanting = (...ceilings) => ceilings.map((ceiling) => ({ weight: 1, floor: 0, ceiling }));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const upTo = (max, min = 0) => fc.integer({ min, max });

test('what one claimant does not need goes to the others', () => {
  expect(waterFill(20, wanting(50, 50, 2))).toEqual([9, 9, 2]);
  expect(waterFill(20, wanting(Infinity, 2))).toEqual([18, 2]);
  expect(waterFill(20, wanting(Infinity))).toEqual([20]);
  expect(waterFill(0, wanting(5))).toEqual([0]);
});

test('claimants of one pool share what it has', () => {
  const pool = { capacity: new Total().add(amounts({ cpu: 10 })) };
  const lowered = withinPools(wanting(10, 10, 90), [pool, pool, undefined], 'cpu');
  expect(waterFill(100, lowered)).toEqual([5, 5, 90]);
});

test('a demand goes on rising after a resource that it does not need has run out', () => {
  const whole = amounts({ cpu: 100, gpu: 4 });
  const demands = [{ gpu: 8, cpu: 40 }, { gpu: 8, cpu: 40 }, { cpu: 500 }].map(amounts);
  expect(fillDominant(whole, whole, demands)).toEqual([0.5, 0.5, expect.closeTo(0.8)]);
});

test('a fill keeps floors and ceilings, wastes nothing and is max-min fair', () => {
  const claimant = fc.record({ weight: upTo(5, 1), floor: upTo(6), ceiling: upTo(40) });
  const fair = (total, claimants) => {
    const shares = waterFill(total, claimants);
    const tops = claimants.map(({ floor, ceiling }) => Math.max(floor, ceiling));
    expect(sum(shares)).toBeCloseTo(Math.min(sum(tops), Math.max(total, sum(claimants.map((c) => c.floor)))));
    const levels = (wanted) =>
      shares.flatMap((share, i) => (wanted(share, i) ? share / claimants[i].weight : []));
    const givers = levels((share, i) => share > claimants[i].floor + 1e-9);
    const takers = levels((share, i) => share < tops[i] - 1e-9);
    expect(Math.max(...givers)).toBeLessThanOrEqual(Math.min(...takers) + 1e-9);
  };
  fc.assert(fc.property(upTo(100), fc.array(claimant, { maxLength: 6 }), fair), seeded(200));
});

test('a dominant fill fits, and each unmet demand has the top share of an exhausted resource', () => {
  const size = (min) =>
    fc.record({ cpu: upTo(30, min), memory: upTo(30, min), gpu: upTo(6, min) }).map(amounts);
  const fair = (whole, demands) => {
    const shares = fillDominant(whole, whole, demands);
    const parts = demands.map((demand, i) => shares[i] / dominantShare(demand, whole) || 0);
    const left = (name) =>
      whole.get(name) - sum(demands.map((demand, i) => parts[i] * (demand.get(name) ?? 0)));
    for (const name of whole.keys()) expect(left(name)).toBeGreaterThan(-1e-6);
    for (const [i, demand] of demands.entries()) {
      const limits = (name) =>
        left(name) < 1e-6 && demands.every((other, j) => !other.has(name) || shares[j] <= shares[i] + 1e-6);
      if (demand.size > 0 && parts[i] < 1 - 1e-6) expect([...demand.keys()].some(limits)).toBe(true);
    }
  };
  fc.assert(fc.property(size(1), fc.array(size(0), { maxLength: 5 }), fair), seeded(200));
});
