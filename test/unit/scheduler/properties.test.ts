/** The model and its caches against a rebuild. What shows from outside is checked by the histories of `core`. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { defineAction } from '../../../pkg/framework/plugin.ts';
import { allowedBy, scoreBy } from '../../../pkg/placement/rules.ts';
import { definePlugin } from '../../../pkg/plugin.ts';
import { Scheduler, WATCHED_KINDS } from '../../../pkg/scheduler/scheduler.ts';
import { play, scenarios, seeded, totalsOf } from '../../support/scenario.ts';
import { configWith, world } from '../../support/world.ts';

const REQUEUE = { unplaceable: {}, inqueuetimeout: {}, gang: { 'broken-gang-timeout': '1m' } };
const forAll = (runs, check) => fc.assert(fc.property(scenarios, check), seeded(runs));

describe.each([
  ['by default', undefined],
  ['with requeue', configWith(REQUEUE)],
])('%s', (_, config) => {
  test('running totals equal a rebuild', () =>
    forAll(60, (scenario) => {
      const w = world({ config });
      play(w, scenario);
      do w.advance('500ms');
      while (w.scheduler.outbox.nextTimer < Infinity);
      const rebuilt = new Scheduler(w.scheduler.engine.config, w.scheduler.host);
      for (const kind of WATCHED_KINDS.toReversed())
        for (const object of w.list(kind)) rebuilt.upsert(kind, object);
      const { jobs, ...expected } = totalsOf(rebuilt);
      expect(totalsOf(w.scheduler)).toMatchObject(expected);
    }));
});

test('undo restores the state', () =>
  forAll(40, (scenario) => {
    const meddle = defineAction({
      name: 'meddle',
      create: () => (session) => {
        const before = totalsOf(session);
        const transaction = session.begin();
        for (const [i, task] of [...session.cluster.tasks.values()].entries()) {
          const { list } = session.cluster.nodes;
          if (task.state === 'pending') transaction.place(task, list[i % list.length]);
          else if (task.state === 'running' && i % 2) transaction.evict(task, 'Test', '');
          else if (task.node) transaction.suppose(task);
          if (task.job?.group) transaction.record(task.job, { phase: i % 2 ? 'Pending' : 'Inqueue' });
          if (i % 3 === 0) totalsOf(session);
        }
        transaction.rollback();
        expect(totalsOf(session)).toEqual(before);
      },
    });
    play(world({ config: configWith({}, 'enqueue, meddle, allocate'), actions: [meddle] }), scenario);
  }));

/** Looks at every node with every rule, and caches nothing. */
function naiveScan(task, session) {
  const { tiers, cluster } = session;
  const filters = tiers.all('shapeFilters').flatMap((hook) => hook(task.shape));
  const scorers = tiers.all('shapeScorers').flatMap((hook) => hook(task.shape, { cluster, tiers }));
  const fits = (node) => {
    const others = [
      ...node.tasks,
      ...[...node.claims].filter((claim) => claim.job !== task.job && !claim.yieldsTo(task, session.now)),
    ];
    const used = (resource) =>
      others.reduce((sum, { shape }) => sum + (shape.requests.get(resource) ?? 0), 0);
    const hasRoom = [...task.shape.requests].every(
      ([resource, n]) => used(resource) + n <= (node.allocatable.get(resource) ?? 0),
    );
    return node.ready && hasRoom && allowedBy(filters, node);
  };
  return cluster.nodes.list.filter(fits).map((node) => ({ node, score: scoreBy(scorers, node) }));
}

test('cached placement equals the naive scan', () => {
  let compared = 0;
  const compare = (task, session) => {
    const scored = naiveScan(task, session);
    const search = session.search(task);
    const best = scored.find(({ node }) => node === search.best());
    expect(search.fitting()).toEqual(scored.map(({ node }) => node));
    expect(best?.score ?? -Infinity).toBeCloseTo(Math.max(...scored.map(({ score }) => score)), 6);
    compared++;
  };
  const everyPending = (session) => {
    for (const task of session.cluster.tasks.values())
      if (task.state === 'pending' && task.job.queue) compare(task, session);
  };
  const oracle = definePlugin({
    name: 'oracle',
    create: () => ({
      sessionOpen: everyPending,
      taskPlaced: (_task, _transaction, session) => everyPending(session),
    }),
  });
  forAll(40, (scenario) =>
    play(world({ config: configWith({ binpack: {}, oracle: {} }), plugins: [oracle] }), scenario),
  );
  expect(compared).toBeGreaterThan(1000);
});
