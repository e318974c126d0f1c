/** Past use in the order of users and of queues. */
import { describe, expect, test } from 'vitest';
import { GPU } from '../../../pkg/api/names.ts';
import { DAY, HOUR } from '../../../pkg/api/time.ts';
import { Decayed, NOBODY, spanOf } from '../../../pkg/model/past-use.ts';
import { ALL_ACTIONS, evictingWorld, times } from '../../support/eviction.ts';
import { gang, node, queue } from '../../support/objects.ts';
import { metric } from '../../support/policies.ts';
import { at, simulated } from '../../support/simulation.ts';
import { configWith, world } from '../../support/world.ts';

const recording = (plugins) => world({ config: configWith(plugins), usageNamespace: 'rota' });

test('use halves with each half-life, and a stored span counts as the live rate did', () => {
  const rate = { consumer: { ...NOBODY, queue: 'q', user: 'u' }, amounts: new Map([['cpu', 1]]) };
  const [live, restored] = [new Decayed(HOUR), new Decayed(HOUR)];
  live.addRate(rate, 1, 0);
  live.addRate(rate, -1, HOUR);
  restored.addSpan(spanOf(rate, 0, HOUR), 2 * HOUR);
  const atItsEnd = 1800 / Math.LN2;
  expect(live.of('q', 'u', HOUR).get('cpu')).toBeCloseTo(atItsEnd);
  expect(live.of('q', 'u', 3 * HOUR).get('cpu')).toBeCloseTo(atItsEnd / 4);
  expect(restored.of('q', 'u', 3 * HOUR).get('cpu')).toBeCloseTo(atItsEnd / 4);
});

describe('fairshare', () => {
  /** `heavy` has the node for a week, and asks again just before a newcomer does. Returns who goes next. */
  function nextAfterAWeek(args, { restart, heavy = { gpu: 8 }, name = 'default' } = {}) {
    const w = recording({ fairshare: args }).apply(node('n', { gpu: 8 }), queue('other'));
    const job = (id, namespace, runTime) =>
      gang(id, 1, { cpu: 8, namespace, runTime, queue: name, ...heavy });
    w.apply(job('week', 'heavy', '168h')).advance('168h');
    w.apply(job('blocker', 'third', '1h')).advance('1m');
    w.apply(job('again', 'heavy')).advance('1m');
    w.apply(job('first', 'newcomer')).advance('1m');
    if (restart) w.restart();
    return w.advance('1h').bound();
  }

  test('without a half-life the older job goes first, and with one the newcomer, also after a restart', () => {
    expect(nextAfterAWeek({})).toEqual(['again-0']);
    expect(nextAfterAWeek({ 'half-life': '0s' })).toEqual(['again-0']);
    expect(nextAfterAWeek({ 'Half-Life': '2d' })).toEqual(['first-0']);
    expect(nextAfterAWeek({ 'half-life': '2d' }, { restart: true })).toEqual(['first-0']);
    expect(nextAfterAWeek({ 'half-life': '1m' })).toEqual(['again-0']);
  });

  test.each([
    [{ 'fairshare.persistState': 'true' }, { gpu: 8 }, 'first-0'],
    [{ 'fairshare.halfLifeMinutes': '1' }, { gpu: 8 }, 'again-0'],
    [{ 'fairshare.halfLifeMinutes': '240' }, {}, 'again-0'],
    [{ 'fairshare.resourceKey': 'cpu' }, {}, 'first-0'],
    [{ 'fairshare.resourceKey.default': 'cpu' }, {}, 'first-0'],
    [{ 'fairshare.resourceKey.other': 'cpu' }, {}, 'again-0'],
    [{ 'fairshare.targetQueues': 'other, more' }, { gpu: 8 }, 'again-0'],
    [{ 'fairshare.targetQueues': 'other,default' }, { gpu: 8 }, 'first-0'],
  ])("with Volcano's %o and jobs of %o, the next is %s", (args, heavy, next) => {
    expect(nextAfterAWeek(args, { heavy })).toEqual([next]);
  });

  test("Volcano's gate admits no more for a user at their share, until the other user is done", () => {
    const w = recording({ fairshare: { 'fairshare.enableEnqueueGate': 'true' }, overcommit: false });
    w.apply(
      node('n', { gpu: 4 }),
      times(4, (i) => gang(`a${i}`, 1, { gpu: 1, namespace: 'a' })),
    );
    w.apply(
      gang('b', 2, { gpu: 1, namespace: 'b', runTime: '1m' }),
      gang('plain', 1, { cpu: 1, namespace: 'a' }),
    ).advance();
    expect(w.bound().sort()).toEqual(['a0-0', 'a1-0', 'b-0', 'b-1', 'plain-0']);
    expect(w.waitOf('a/a3').message).toMatch(/^(its user has a fair share|queue "default" has too little)/);
    expect(w.advance('2m').bound('a')).toHaveLength(4);
  });

  test('a slip in an argument is refused, and one without effect is named', () => {
    expect(() => recording({ fairshare: { 'fairshare.resourcekeys': 'cpu' } })).toThrow(
      'did you mean "fairshare.resourceKey"',
    );
    expect(() => recording({ fairshare: { 'half-life': '1d', 'fairshare.halfLifeMinutes': '5' } })).toThrow(
      'keep one',
    );
    const { warnings } = recording({ fairshare: { 'fairshare.stateConfigMap': 'mine' } }).scheduler.engine
      .config;
    expect(warnings).toEqual([expect.stringContaining('fairshare.stateConfigMap has no effect')]);
  });
});

describe.each(['capacity', 'proportion'])('%s', (plugin) => {
  const sharing = (args) => ({ proportion: false, [plugin]: args });
  const teams = () => [
    node('n', { cpu: 64, gpu: 16 }),
    ['a', 'b'].map((name) => queue(name, { deserved: { gpu: 4 } })),
  ];

  /** Each team has steady work within its share, and a backlog of jobs that each need all that is spare. */
  function shareOfA(args, hoursA, hoursB) {
    const backlog = (name, hours) =>
      times(Math.ceil(168 / hours), (i) =>
        gang(`${name}-${i}`, 1, { gpu: 8, queue: name, runTime: `${hours}h`, ...at('1s') }),
      );
    const steady = [gang('steady-a', 1, { gpu: 4, queue: 'a' }), gang('steady-b', 1, { gpu: 4, queue: 'b' })];
    const objects = [teams(), steady, backlog('a', hoursA), backlog('b', hoursB)].flat(3);
    const { jobs } = simulated(objects, { config: configWith(sharing(args), ALL_ACTIONS), duration: '168h' });
    const hours = (name, each) =>
      each * jobs.filter((job) => job.name.startsWith(`${name}-`) && job.finishedAt !== null).length;
    return hours('a', hoursA) / (hours('a', hoursA) + hours('b', hoursB));
  }

  test('two teams split the spare pool over a week, where the older queue would have had all of it', () => {
    expect(shareOfA({}, 4, 4)).toBe(1);
    expect(shareOfA({ 'half-life': '1d' }, 4, 4)).toBeCloseTo(0.5, 1);
    expect(shareOfA({ 'half-life': '7d' }, 6, 2)).toBeCloseTo(0.5, 1);
  });

  test('after a restart, the queue that has borrowed still goes second, but not for its own share', () => {
    const next = (gpu) => {
      const w = recording({ ...sharing({ 'half-life': '1d' }), overcommit: false }).apply(teams());
      w.apply(gang('long', 1, { gpu: 16, queue: 'a', runTime: '24h' })).advance('23h');
      w.apply(gang('a', 1, { gpu, queue: 'a' }), gang('b', 1, { gpu: 16, queue: 'b' })).advance('1m');
      w.restart();
      w.advance('1h');
      expect(metric(w, 'rota_queue_past_borrowing', { queue: 'a' })).toBeGreaterThan(0.3);
      return w.bound();
    };
    expect(next(16)).toEqual(['b-0']);
    expect(next(4)).toEqual(['a-0']);
  });

  test('history alone evicts nothing', () => {
    const w = evictingWorld(sharing({ 'half-life': '1h' })).apply(teams());
    w.apply(gang('steady', 1, { gpu: 4, queue: 'b' }), gang('borrower', 1, { gpu: 12, queue: 'a' })).advance(
      DAY,
    );
    w.apply(gang('late', 1, { gpu: 8, queue: 'b' })).advance(DAY);
    expect(w.evicted).toEqual([]);
    expect(w.job('borrower').allocated.of(GPU)).toBe(12);
  });
});
