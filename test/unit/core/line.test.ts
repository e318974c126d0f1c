import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Line } from '../../../pkg/framework/line.ts';
import { seeded } from '../../support/scenario.ts';

const byRank = (a, b) => a.rank - b.rank;

test('a line gives the first of the jobs that it began with and those that were added', () => {
  const story = fc.tuple(fc.uniqueArray(fc.nat(99)), fc.nat(9), fc.array(fc.boolean(), { size: 'medium' }));
  fc.assert(
    fc.property(story, ([ranks, given, adds]) => {
      const later = ranks.map((rank) => ({ rank }));
      const waiting = later.splice(0, given);
      const line = new Line([...waiting], byRank);
      for (const isAdded of adds) {
        if (isAdded && later.length > 0) {
          waiting.push(later.at(-1));
          line.push(later.pop());
        } else if (waiting.length > 0) line.drop(waiting.sort(byRank).shift());
        expect(line.peek()).toBe(waiting.sort(byRank)[0]);
        expect(line.length).toBe(waiting.length);
        expect(line.rest.sort(byRank)).toEqual(waiting);
      }
    }),
    seeded(100),
  );
});
