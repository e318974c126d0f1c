import { expect, test } from 'vitest';
import { Namespaces, Nodes, Pods } from '../../../pkg/api/core.ts';
import { termsOf } from '../../../pkg/placement/peer-terms.ts';
import { PodCounts } from '../../../pkg/placement/pod-counts.ts';
import { gang, nodes } from '../../support/objects.ts';
import { apart, app, HOST, preferred, resident, spread, term, ZONE, zones } from '../../support/peers.ts';
import { Dice, peerRules, podLabels, scene } from '../../support/placement-scenes.ts';
import { world } from '../../support/world.ts';

/** For each pending pod, its score on each node, with -Infinity where it may not go. */
function verdicts({ scheduler: { cluster, engine }, now }) {
  const pending = [...cluster.tasks.values()].filter(({ state, job }) => state === 'pending' && job.queue);
  return pending.map((task) => {
    const search = engine.view(now).search(task);
    const scores = cluster.nodes.list.map((node) => search.score(node));
    const top = Math.max(...scores);
    expect(search.best()).toBe(top === -Infinity ? undefined : cluster.nodes.list[scores.indexOf(top)]);
    return [task.name, scores.map((score) => score.toFixed(6))];
  });
}

test.each([0, 1, 2, 3, 4, 5, 6, 7])(
  'counts that followed changes and trials equal a fresh count, seed %i',
  (seed) => {
    const d = new Dice(seed);
    const { objects, nodes: names } = scene(seed, 0);
    const w = world().apply(objects);
    const someGang = (name, more) => {
      const labels = podLabels(d);
      const namespace = d.pick('red', 'blue');
      return gang(name, d.int(1, 4), {
        cpu: 1,
        namespace,
        labels,
        stopTime: '5s',
        ...peerRules(d, labels, 30, 50),
        ...more,
      });
    };
    // Their gangs never become whole, so they can be asked about throughout.
    w.apply(d.some(15, 15, (index) => someGang(`probe-${index}`, { minMember: 9, cpu: '1m' })));
    const somePod = () =>
      d.pick(...w.list(Pods).filter(({ metadata }) => !metadata.name.startsWith('probe')))?.metadata;
    const changes = [
      (step) => w.apply(someGang(`job-${step}`)),
      (step) => w.apply(someGang(`job-${step}`)),
      (_, pod) => pod && w.api.delete(Pods, pod),
      (_, pod) => pod && w.api.patch(Pods, pod, { metadata: { labels: { app: podLabels(d).app } } }),
      () => w.patch(Nodes, d.pick(...names), { metadata: { labels: { [ZONE]: d.pick('z1', 'z2', null) } } }),
      () => w.patch(Namespaces, d.pick('red', 'blue'), { metadata: { labels: { team: d.pick('x', 'y') } } }),
    ];
    for (let step = 0; step < 25; step++) {
      d.pick(...changes)(step, somePod());
      verdicts(w.advance());
    }
    const followed = verdicts(w);
    w.restart();
    expect(followed).toEqual(verdicts(w));
  },
);

test('pods without such rules get none, beside pods that have them', () => {
  const w = world().apply(zones({ a: 2, b: 2 }));
  w.apply(gang('a', 2, { ...app('a'), ...apart(term('a', HOST)), ...spread('a', ZONE) }));
  w.apply(gang('b', 2, { ...app('b'), affinity: { podAffinity: preferred(term('a', HOST)) } }));
  w.apply(gang('plain', 1, { ...app('plain'), minMember: 2 })).advance();
  const session = w.scheduler.engine.view(w.now);
  const [task] = w.job('plain').tasks;
  const hooks = [...session.tiers.all('taskFilters'), ...session.tiers.all('taskScorers')];
  expect(w.bound()).toHaveLength(4);
  expect(hooks.flatMap((hook) => hook(task, session) ?? [])).toEqual([]);
  const { placement } = w.scheduler.engine;
  const before = { ...placement };
  expect(session.search(task).best()).toBeDefined();
  expect(placement).toMatchObject({ cached: before.cached + 1, scanned: before.scanned });
});

test('a new selector looks only at the pods with its rarest label, and an old one is dropped', () => {
  const w = world().apply(
    nodes(1),
    Array.from({ length: 50 }, (_, i) => resident(`r-${i}`, 'node-0', app('all', { job: `j${i}` }))),
  );
  const counts = w.advance().scheduler.cluster.tally(PodCounts);
  let looks = 0;
  const count = (job) => {
    const peers = {
      antiAffinity: apart({ labelSelector: { matchLabels: { app: 'all', job } }, topologyKey: HOST }).affinity
        .podAntiAffinity,
    };
    const [real] = termsOf({ peers, namespace: 'default', labels: {} }).apart;
    return counts.of({ ...real, selects: (...args) => ++looks && real.selects(...args) });
  };
  const first = count('j7');
  expect([first.most, looks]).toEqual([1, 1]);
  expect(count('j7')).toBe(first);
  for (let i = 0; i < 600; i++) count(`new-${i}`);
  expect(count('j7')).not.toBe(first);
  expect(looks).toBe(2);
});
