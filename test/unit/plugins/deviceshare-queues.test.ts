import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { Queues } from '../../../pkg/api/scheduling.ts';
import { admissionCharge } from '../../../pkg/controllers/min-resources.ts';
import { cardsOf, on, shared, sharing, usedBy } from '../../support/card-world.ts';
import { CORES, cardNode, MEMORY, PERCENT, part } from '../../support/cards.ts';
import { CAPACITY, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, pod, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

describe('queues and eviction', () => {
  test('a queue capped at 30,000 runs one pod of two cards of 10,000', () => {
    const options = part(10_000, { number: 2, queue: 'q' });
    const w = shared().apply(
      cardNode('a', 4),
      queue('q', { capability: { [MEMORY]: 30_000 } }),
      gang('x', 1, options),
      gang('y', 1, options),
    );
    expect(w.advance().bound()).toEqual(['x-0']);
    expect(usedBy(w, 'q')).toBe(20_000);
  });

  test("a Job's minimum counts each card, and no percentage", () => {
    const chargeOf = (options) => Object.fromEntries(admissionCharge(pod('p', options).spec, 0));
    expect(chargeOf(part(10_000, { number: 2, cores: 30 }))).toMatchObject({
      [MEMORY]: 20_000,
      [CORES]: 60,
      [`requests.${MEMORY}`]: 10_000,
    });
    expect(chargeOf(part(undefined, { percent: 50 }))).not.toHaveProperty([PERCENT]);
  });

  test('whole cards are charged by their own size', () => {
    const w = shared().apply(
      cardNode('small', 1, { unschedulable: true, card: { memory: 1000 } }),
      cardNode('a', 4),
    );
    w.apply(
      queue('q', { capability: { [MEMORY]: 50_000 } }),
      times(4, (i) => gang(`j${i}`, 1, part(undefined, { queue: 'q' }))),
    );
    expect(w.advance().bound()).toHaveLength(2);
    expect(w.waitOf('j2').message).toContain(`too little ${MEMORY}`);
    expect(
      w
        .patch(Queues, 'q', { spec: { capability: null } })
        .advance()
        .bound(),
    ).toHaveLength(4);
  });

  test('both victims of an urgent pod come from one card, and their replacements do not take it back', () => {
    const w = evictingWorld(sharing({ SchedulePolicy: 'spread' })).apply(cardNode('a', 2));
    for (let i = 0; i < 4; i++) w.apply(low(`l${i}`, 1, part(9000))).advance();
    const cards = Object.fromEntries(w.bound().map((name) => [name, cardsOf(w, name)[0]]));
    w.apply(high('urgent', 1, part(14_000)))
      .advance('5s')
      .restart();
    const [card] = cardsOf(w.advance('1m'), 'urgent-0');
    expect(w.evicted.map((name) => cards[name])).toEqual([card, card]);
  });

  test('the card that needs fewer victims is freed', () => {
    const w = evictingWorld(sharing())
      .apply(cardNode('a', 2), low('big', 1, on('GPU-a-0', part(18_000))))
      .advance();
    w.apply(times(3, (i) => low(`l${i}`, 1, on('GPU-a-1', part(6000))))).advance();
    w.apply(high('urgent', 1, part(19_000))).advance('1m');
    expect([w.evicted, w.nodeOf('urgent-0')]).toEqual([['big-0'], 'a']);
  });

  test('nobody is evicted if no one card can be freed', () => {
    const w = evictingWorld(sharing()).apply(cardNode('a', 2));
    for (const i of [0, 1])
      w.apply(low(`l${i}`, 1, on(`GPU-a-${i}`, part(9000))), high(`h${i}`, 1, on(`GPU-a-${i}`, part(9000))));
    expect(
      w
        .advance()
        .apply(high('urgent', 1, part(14_000)))
        .advance('1m').evicted,
    ).toEqual([]);
  });

  test.each([part(20_000), part(undefined)])('a queue reclaims its share of memory for %j', (options) => {
    const deserving = (name) => queue(name, { deserved: { [MEMORY]: 20_000 } });
    const w = evictingWorld(sharing({}, CAPACITY)).apply(cardNode('a', 2), deserving('p'), deserving('q'));
    w.apply(times(4, (i) => low(`l${i}`, 1, part(10_000, { queue: 'p' })))).advance();
    w.apply(low('owed', 1, { ...options, queue: 'q' })).advance('1m');
    expect([w.evicted.length, w.nodeOf('owed-0')]).toEqual([2, 'a']);
  });

  test('a reservation drains one card, and small pods go on using the other', () => {
    const w = world({
      config: configWith(
        sharing({ SchedulePolicy: 'spread' }, { reservation: { 'starvation-timeout': '1m' } }),
      ),
    }).apply(cardNode('a', 2));
    const small = (i) => w.apply(gang(`s${i}`, 1, part(2000, { runTime: '100s' }))).advance('20s');
    times(4, small);
    w.apply(gang('whole', 1, part(20_000, { runTime: '1m' })));
    times(14, (i) => small(4 + i));
    expect(w.nodeOf('whole-0')).toBe('a');
    expect(w.list(Pods).filter(({ spec }) => !spec.nodeName)).toEqual([]);
  });
});
