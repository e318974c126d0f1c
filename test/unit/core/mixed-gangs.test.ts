/** Large gangs whose roles differ in size and in the zones that they may use. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { times } from '../../support/eviction.ts';
import { gang, pod, podGroup, queue } from '../../support/objects.ts';
import { apart, app, HOST, term, ZONE, zones } from '../../support/peers.ts';
import { seeded } from '../../support/scenario.ts';
import { nodeTerms } from '../../support/storage.ts';
import { world } from '../../support/world.ts';

const ZONES = ['a', 'b', 'c', 'd'];
const sizes = fc.record(Object.fromEntries(ZONES.map((zone) => [zone, fc.integer({ min: 3, max: 8 })])), {
  noNullPrototype: true,
});
const rolesOf = (fields) =>
  fc.array(fc.record({ zones: fc.subarray(ZONES, { minLength: 1 }), ...fields }), {
    minLength: 2,
    maxLength: 4,
  });
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** Who is bound on idle nodes of 8 CPU, when the gang is ahead of a small job in a FIFO queue. */
function started(sizeOf, roles) {
  const pods = roles.flatMap(({ zones: names, cpu, count, alone }, index) => {
    const role = `r${index}`;
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: nodeTerms(ZONE, ...names) };
    const affinity = { nodeAffinity, ...(alone && apart(term(role, HOST)).affinity) };
    return times(count, (i) => pod(`job-${role}-${i}`, { group: 'job', role, cpu, affinity, ...app(role) }));
  });
  const w = world().apply(zones({ ...sizeOf, spare: 1 }), queue('line', { dequeueStrategy: 'fifo' }));
  w.apply(podGroup('job', { minMember: pods.length, queue: 'line' }), pods).advance();
  w.apply(gang('next', 1, { cpu: 1, queue: 'line' })).advance();
  return { job: w.bound('job').length === pods.length, next: w.bound('next').length === 1 };
}

// With no node to spare, mixed sizes are bin packing, and about one in a hundred is not found.
test('one that was made by filling all but one node of each zone starts', () => {
  const picks = fc.infiniteStream(fc.nat(11));
  const property = (sizeOf, given, stream) => {
    const roles = given.map((role) => ({ ...role, count: 0 }));
    for (const zone of ZONES.flatMap((name) => times(sizeOf[name] - 1, () => name))) {
      const fitting = (free) => roles.filter((role) => role.zones.includes(zone) && role.cpu <= free);
      for (let free = 8; fitting(free).length > 0; ) {
        const role = fitting(free)[stream.next().value % fitting(free).length];
        role.count++;
        free -= role.cpu;
      }
    }
    expect(started(sizeOf, roles)).toEqual({ job: true, next: true });
  };
  fc.assert(fc.property(sizes, rolesOf({ cpu: fc.constantFrom(1, 2, 4, 8) }), picks, property), seeded(40));
});

test('one of equal pods starts if every set of its roles has places enough, and else holds up nobody', () => {
  const roles = rolesOf({ count: fc.integer({ min: 5, max: 16 }), alone: fc.boolean() });
  const seen = new Set();
  const property = (sizeOf, given) => {
    const sets = times(2 ** given.length, (bits) => given.filter((_, index) => (bits >> index) & 1));
    const placesIn = (zone, set) =>
      sizeOf[zone] * Math.min(2, sum(set.map((role) => (role.zones.includes(zone) ? 2 - role.alone : 0))));
    const job = sets.every(
      (set) => sum(set.map(({ count }) => count)) <= sum(ZONES.map((zone) => placesIn(zone, set))),
    );
    seen.add(job);
    const halves = given.map((role) => ({ ...role, cpu: 4 }));
    expect(started(sizeOf, halves)).toEqual({ job, next: true });
  };
  fc.assert(fc.property(sizes, roles, property), seeded(80));
  expect(seen.size).toBe(2);
});

test('two roles that are pinned to one zone and overfill it hold up nobody, though a third may go elsewhere', () => {
  const pinned = { zones: ['a'], count: 8 };
  const roles = [
    { ...pinned, cpu: 8 },
    { ...pinned, cpu: 7 },
    { zones: ['a', 'b'], cpu: 1, count: 1 },
  ];
  expect(started({ a: 15, b: 15 }, roles)).toEqual({ job: false, next: true });
});
