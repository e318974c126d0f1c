import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Namespaces, Nodes, Pods } from '../../../pkg/api/core.ts';
import { definePlugin } from '../../../pkg/framework/plugin.ts';
import { allowedBy, scoreBy } from '../../../pkg/placement/rules.ts';
import * as volumes from '../../../pkg/placement/volumes.ts';
import { naivePeers } from '../../support/naive-peers.ts';
import { gang } from '../../support/objects.ts';
import { ZONE } from '../../support/peers.ts';
import { Dice, peerRules, podLabels, scene } from '../../support/placement-scenes.ts';
import { seeded } from '../../support/scenario.ts';
import { mounts } from '../../support/storage.ts';
import { configWith, world } from '../../support/world.ts';

/** What pod affinity and topology spread each give at their default weights. */
const MAX_POINTS = 200;

/** The nodes that fit, by asking each rule about each node. `score` lacks the points for pod affinity. */
function naiveScan(task, { cluster, tiers }) {
  const peers = naivePeers(task, cluster, MAX_POINTS);
  const filters = [
    ...tiers.all('shapeFilters').flatMap((hook) => hook(task.shape)),
    ...Object.values(task.volumes ? volumes : {}).flatMap((filtersOf) => filtersOf(task, cluster)),
  ];
  const scorers = tiers.all('shapeScorers').flatMap((hook) => hook(task.shape, { cluster, tiers }));
  return cluster.nodes.list
    .filter((node) => node.hasRoomFor(task.shape) && allowedBy(filters, node) && peers.allows(node))
    .map((node) => ({
      node,
      score: scoreBy(scorers, node) + peers.spreadScore(node),
      liking: peers.liking(node),
    }));
}

/** Returns whether any node fits. */
function compare(task, session) {
  const scanned = naiveScan(task, session);
  const search = session.search(task);
  expect(search.fitting().map(({ name }) => name)).toEqual(scanned.map(({ node }) => node.name));

  const scores = scanned.map(({ node }) => search.score(node));
  expect(search.best()?.name).toBe(scanned[scores.indexOf(Math.max(...scores))]?.node.name);

  // The points for pod affinity rise with the liking, until they reach an end of their scale.
  const ranked = scanned
    .map(({ score, liking }, index) => ({ liking, points: Math.round(1e6 * (scores[index] - score)) / 1e6 }))
    .sort((a, b) => a.liking - b.liking);
  const isRight = ({ liking, points }, index) => {
    const below = ranked[index - 1];
    if (points < 0 || points > MAX_POINTS) return false;
    if (!below) return true;
    if (liking === below.liking) return Math.abs(points - below.points) < 1e-5;
    return points > below.points || (points === below.points && points % MAX_POINTS === 0);
  };
  expect(ranked.filter((each, index) => !isRight(each, index))).toEqual([]);
  return scanned.length > 0;
}

function play(seed, oracle) {
  const d = new Dice(seed);
  const { objects, nodes } = scene(seed, 0);
  const w = world({ config: configWith({ oracle: {}, binpack: seed % 2 ? {} : false }), plugins: [oracle] });
  const submit = (step) => {
    const labels = podLabels(d);
    const claim = d.maybe(20, () => `${d.pick('bound', 'open')}-${d.int(0, 7)}`);
    const options = {
      cpu: d.pick('100m', 1),
      namespace: claim ? 'red' : d.pick('red', 'red', 'green', 'blue'),
      labels,
      stopTime: '5s',
      volumes: claim && mounts(claim),
      tolerations: d.maybe(50, () => [{ operator: 'Exists' }]),
      nodeSelector: d.maybe(15, () => ({ rack: d.pick('1', '2') })),
      ...peerRules(d, labels, 25, 50),
    };
    w.apply(gang(`job-${step}`, d.int(1, 3), options));
  };
  const somePod = () => d.pick(...w.list(Pods)).metadata;
  const changes = [
    submit,
    submit,
    submit,
    () => w.api.delete(Pods, somePod()),
    () => w.api.patch(Pods, somePod(), { metadata: { labels: { app: podLabels(d).app } } }),
    () => w.patch(Nodes, d.pick(...nodes), { metadata: { labels: { [ZONE]: d.pick('z1', 'z2', null) } } }),
    () => w.patch(Namespaces, d.pick('red', 'blue'), { metadata: { labels: { team: d.pick('x', 'y') } } }),
  ];
  submit('first');
  w.apply(objects);
  for (let step = 0; step < 20; step++) {
    d.pick(...changes)(step);
    w.advance();
  }
}

test('cached placement equals the naive scan, with affinity, spread and volumes', () => {
  const answers = [];
  // Room that is kept for a lost member is the core's rule, and is tested with the core.
  const everyPending = (session) => {
    for (const task of session.cluster.claims.size > 0 ? [] : session.cluster.tasks.values())
      if (task.state === 'pending' && task.job.queue) answers.push(compare(task, session));
  };
  const oracle = definePlugin({
    name: 'oracle',
    create: () => ({
      sessionOpen: everyPending,
      taskPlaced: (_task, _transaction, session) => everyPending(session),
    }),
  });
  fc.assert(
    fc.property(fc.noBias(fc.nat()), (seed) => play(seed, oracle)),
    seeded(20),
  );
  expect(answers.filter((fits) => fits).length).toBeGreaterThan(500);
  expect(answers.filter((fits) => !fits).length).toBeGreaterThan(500);
});
