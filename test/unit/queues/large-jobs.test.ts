/** Room that has fallen free in one piece is used in one piece: `largefirst`, and reservations that lend. */
import { describe, expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { gang, node, nodes, priorityClass, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

describe('largefirst', () => {
  /** `old` waits that long for four full nodes before `young` comes. Returns the one that is bound first. */
  function first(old, waited, young, ...more) {
    const w = world({ config: configWith({ unplaceable: {}, largefirst: {} }) });
    w.apply(nodes(4, { cpu: 8 }), priorityClass('high', 10), more, gang('full', 4, { cpu: 8 })).advance();
    w.apply(gang('old', ...old)).advance(waited);
    w.apply(gang('young', ...young)).advance('2s');
    const bound = [];
    w.onCycle = ({ binds }) => void bound.push(...binds.map(([task]) => task.job.name));
    for (const name of w.bound()) w.finish(name);
    w.advance();
    return bound[0];
  }
  const [small, half] = [1, 4].map((cpu) => [1, { cpu }]);
  const whole = (pods, options) => [pods, { cpu: 8, ...options }];
  const declared = { activeDeadlineSeconds: 600 };

  test.each([
    ['a whole node goes before a part of one', small, '1m', whole(1), 'young'],
    ['two nodes go before one', whole(1), '1h', whole(2), 'young'],
    ['small jobs keep their order', small, '1m', half, 'old'],
    ['so do jobs of about one size', whole(3), '1m', whole(4), 'old'],
    ['so do jobs that declare their run time', whole(1, declared), '1m', whole(2, declared), 'old'],
    ['declaring it costs a large gang nothing', whole(4, declared), '1m', whole(3), 'old'],
    ['a small job is overtaken for a quarter of an hour', small, '16m', whole(2), 'old'],
    ['a large one for six hours', whole(1), '361m', whole(2), 'old'],
    ['a gang of over two nodes stays ahead', small, '31m', whole(3), 'young'],
    ['but not for more than twelve hours', small, '721m', whole(4), 'old'],
    ['a higher priority does too', [1, { cpu: 1, priorityClassName: 'high' }], '1m', whole(4), 'old'],
    [
      'a gang without minResources counts by its pods',
      small,
      '1m',
      whole(1, { group: { minResources: undefined } }),
      'young',
    ],
  ])('%s', (_, old, waited, young, winner) => {
    expect(first(old, waited, young)).toBe(winner);
  });

  test('measures by the typical node, not by a cordoned giant', () => {
    expect(first(small, '1m', whole(1), node('giant', { cpu: 64, unschedulable: true }))).toBe('young');
  });

  test('tells a job that it is overtaken', () => {
    const w = world({ config: recommended() }).apply(nodes(1, { cpu: 8 }), gang('full', ...whole(1)));
    w.advance()
      .apply(gang('old', ...small))
      .advance('1m')
      .apply(gang('young', ...whole(1)))
      .advance();
    const session = w.scheduler.engine.view(w.now);
    const notesOn = (name) =>
      session.tiers
        .all('explain')
        .flatMap((hook) => hook(w.job(name), session))
        .join();
    expect(notesOn('old')).toMatch(/1 younger job goes before it .* from 2026-01-01T12:00/);
    expect(notesOn('young')).not.toContain('younger');
  });

  test('leaves a first-in, first-out queue alone', () => {
    const fifo = queue('q', { dequeueStrategy: 'fifo' });
    expect(first([1, { cpu: 1, queue: 'q' }], '1m', whole(4, { queue: 'q' }), fifo)).toBe('old');
  });
});

describe('a reservation whose room is idle, while its queue is at its cap', () => {
  const POOL = { nodeSelector: { pool: 'x' } };

  /** `holder` has waited for ten minutes when the node falls free. Returns whether `other` gets it. */
  function lends({ holder = {}, other = {}, comesAt = 1, freeAt = 12, restarts = false }) {
    const w = world({ config: recommended() });
    w.apply(nodes(1, { cpu: 8, labels: { pool: 'x' } }), nodes(1, { cpu: 6, prefix: 'side' }));
    w.apply(priorityClass('low', -10), queue('a', { capability: { cpu: 9 } }), queue('b'));
    w.apply(gang('short', 1, { cpu: 7, queue: 'b', runTime: `${freeAt}m` })).advance();
    w.apply(gang('endless', 1, { cpu: 6, queue: 'a' })).advance();
    w.apply(gang('holder', 1, { cpu: 8, queue: 'a', ...holder })).advance(`${comesAt}m`);
    w.apply(gang('other', 1, { cpu: 7, queue: 'b', ...other })).advance(`${freeAt - comesAt - 0.5}m`);
    expect(w.get(PodGroups, 'holder').metadata.annotations['scheduler.rota.sh/reserved-nodes']).toBe(
      'node-0',
    );
    if (restarts) w.restart();
    return w.advance('1m').bound('other').length > 0;
  }

  test.each([
    ['is lent to a job that is about as large', {}, true],
    ['is lent after a restart too', { restarts: true }, true],
    ['is lent to a job that is confined to the same nodes', { holder: POOL, other: POOL }, true],
    ['is kept from a job that could go elsewhere', { holder: POOL }, false],
    ['is kept from a smaller job', { other: { cpu: 4 } }, false],
    ['is kept from a lower priority', { other: { priorityClassName: 'low' } }, false],
    ['is kept from a job that came later', { comesAt: 11 }, false],
    ['is kept once lend-for has passed', { freeAt: 75 }, false],
    ['is kept for a holder that declares its run time', { holder: { activeDeadlineSeconds: 600 } }, false],
  ])('%s', (_, story, isLent) => {
    expect(lends(story)).toBe(isLent);
  });
});

test.each([
  ['a pod that needs none of its GPUs', [1, { cpu: 5 }]],
  ['a gang of small pods', [9, { cpu: 1 }]],
])('a reservation is not lent to %s', (_, other) => {
  const w = world({ config: recommended() }).apply(
    node('gpu', { cpu: 8, gpu: 8 }),
    node('plain', { cpu: 8 }),
  );
  w.apply(gang('on-plain', 1, { cpu: 8, runTime: '40m' }));
  w.apply(
    gang('first', 1, { cpu: 4, gpu: 1, runTime: '20m' }),
    gang('last', 1, { cpu: 1, gpu: 1, runTime: '30m' }),
  );
  w.advance()
    .apply(gang('holder', 1, { cpu: 4, gpu: 8 }))
    .advance('1m');
  w.apply(gang('endless', ...other)).advance('31m');
  expect(w.bound('holder')).toHaveLength(1);
});
