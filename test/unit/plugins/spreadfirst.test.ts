import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { JOB_RETRY_COUNT, REQUEUE_REQUEST } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { definePlugin } from '../../../pkg/plugin.ts';
import { spreadFirst } from '../../../pkg/plugins/spreadfirst/index.ts';
import { gang, node, nodes, pod } from '../../support/objects.ts';
import { explain, metric } from '../../support/policies.ts';
import { configWith, world } from '../../support/world.ts';

const on = (host, options = {}) => ({ labels: { 'rota.sh/host': host }, ...options });
const warm = (keys) => ({ annotations: { 'rota.sh/warm': keys } });
const heavy = (more = {}) => ({ cpu: 1, annotations: { 'rota.sh/spread-class': 'io', ...more } });
const keyed = heavy({ 'rota.sh/warm-key': 'genome' });
const busy = (nodeName) => pod(`on-${nodeName}`, { ...heavy(), nodeName, schedulerName: 'other' });
/** Scores alone would pack the pods on one node. */
const config = (args = {}) => configWith({ spreadfirst: args, nodeorder: false, binpack: {} });
const cluster = (...objects) => world({ config: config() }).apply(objects).advance();
const placed = (w, options, name = 'j') =>
  w
    .apply(gang(name, 1, options))
    .advance()
    .nodeOf(`${name}-0`);
const hostsOf = (w, prefix) =>
  w
    .bound(prefix)
    .map((name) => w.nodeOf(name)[0])
    .sort()
    .join('');
const hosts = (names, size) => [...names].map((host) => nodes(size, { prefix: host, ...on(host) }));

describe('hosts', () => {
  test('a gang takes one node of each host, and doubles up only when all are busy', () => {
    const w = cluster(hosts('abc', 3), gang('g', 3, heavy()));
    expect(hostsOf(w, 'g')).toBe('abc');
    expect(placed(w, heavy())).toBeDefined();
    const gauges = ['hosts', 'busy_hosts', 'pods'].map((name) => metric(w, `rota_spread_${name}`));
    expect(gauges).toEqual([3, 3, 4]);
  });

  test('a large gang finds every host', () => {
    const w = cluster(nodes(100), gang('g', 100, heavy()));
    expect(new Set(w.bound().map((name) => w.nodeOf(name))).size).toBe(100);
  });

  test('a host is busy for one class, across a restart, until its pod ends', () => {
    const w = cluster(node('a-0', on('a', warm('genome'))), hosts('b', 1), gang('first', 1, keyed));
    w.restart();
    expect(placed(w, keyed, 'same')).toBe('b-0');
    expect(
      placed(w, { ...keyed, annotations: { ...keyed.annotations, 'rota.sh/spread-class': 'net' } }),
    ).toBe('a-0');
    w.finish('same-0').advance();
    expect(placed(w, keyed, 'later')).toBe('b-0');
  });

  test('pods that do not opt in are placed by score', () => {
    expect(hostsOf(cluster(hosts('abc', 1), gang('g', 3, { cpu: 1 })), 'g')).toBe('aaa');
  });

  test('host-label names the label, and a relabelled node takes its pods along', () => {
    const rack = (name) => ({ labels: { rack: name } });
    const w = world({ config: config({ 'host-label': 'rack' }) });
    w.apply(node('a', rack('1')), node('b', rack('1')), node('c', rack('2')), busy('a'));
    expect(placed(w, heavy())).toBe('c');
    w.patch(Nodes, 'a', { metadata: rack('2') });
    expect(placed(w, heavy(), 'next')).toBe('b');
  });

  test('a free host on which nothing fits is passed over', () => {
    const w = cluster(node('a', { cpu: 1, ...warm('genome') }), node('b'), node('c'), busy('b'));
    expect(placed(w, { ...keyed, cpu: 2 })).toBe('c');
  });

  test.each([4, 40])('each of %i hosts is as likely as any other, however many nodes it has', (count) => {
    const sizes = Array.from({ length: count }, (_, i) => (i % 2 ? 1 : 6));
    const w = cluster(
      sizes.map((size, i) => nodes(size, { prefix: `h${i}`, ...on(`h${i}`) })),
      busy('h0-0'),
    );
    w.apply(gang('j', 2, heavy()).slice(0, 2)).advance();
    const job = w.job('j');
    const [task] = job.tasks;
    const session = w.scheduler.engine.view(w.now);
    const hits = new Map();
    for (let i = 0; i < 100 * (count - 1); i++) {
      job.group.metadata.uid = `00000000-0000-4000-8000-${String(i).padStart(12, '0')}`;
      const host = session.choose(task, session.search(task)).labels['rota.sh/host'];
      hits.set(host, (hits.get(host) ?? 0) + 1);
    }
    expect([hits.size, hits.has('h0')]).toEqual([count - 1, false]);
    // Chi-squared, against its 99.9th percentile for 2 and 38 degrees of freedom.
    const deviation = [...hits.values()].reduce((sum, n) => sum + (n - 100) ** 2 / 100, 0);
    expect(deviation).toBeLessThan(count === 4 ? 13.8 : 70.7);
  });
});

describe('warmth', () => {
  test('a free host with a warm node wins, and on it the warm node', () => {
    const w = cluster(
      hosts('abcdefgh', 2),
      node('e-warm', on('e', warm('corpus, genome'))),
      node('z', warm('genomes')),
    );
    expect(placed(w, keyed)).toBe('e-warm');
  });

  test('a free cold host outranks a busy warm one', () => {
    const w = cluster(hosts('ab', 1), node('a-warm', on('a', warm('genome'))), busy('a-0'));
    expect(placed(w, keyed)).toBe('b-0');
  });

  test('with no free host: a warm node that fits, else any', () => {
    const w = cluster(node('a', on('h')), node('b', on('h', { cpu: 1, ...warm('genome') })), busy('a'));
    expect([placed(w, keyed), placed(w, keyed, 'next')]).toEqual(['b', 'a']);
  });

  test('without a key, a node that has all the images is warm, from when it has them', () => {
    const w = cluster(nodes(30));
    const pull = (name, ...names) => w.patch(Nodes, name, { status: { images: [{ names, sizeBytes: 1 }] } });
    const options = { ...heavy(), initContainers: [{ name: 'setup', image: 'example.com/setup:1' }] };
    pull('node-7', 'docker.io/library/busybox:latest', 'example.com/setup:1');
    pull('node-8', 'docker.io/library/busybox:latest');
    expect(placed(w, options)).toBe('node-7');
    pull('node-9', 'busybox:latest', 'example.com/setup:1');
    expect(placed(w, options, 'next')).toBe('node-9');
  });
});

describe('only a preference', () => {
  const pair = [node('a'), node('b', warm('genome')), busy('a')];

  test('a retried job is placed by score', () => {
    expect(placed(cluster(pair), heavy({ [JOB_RETRY_COUNT]: '0' }))).toBe('b');
    expect(placed(cluster(pair), heavy({ [JOB_RETRY_COUNT]: '1' }))).toBe('a');
  });

  test.each([
    ['0', 'spread class "io" runs on 1 of 2 hosts'],
    ['1', 'spread class "io" no longer applies'],
  ])('after %s retries, a job that waits is told: %s', (retries, line) => {
    const w = cluster(pair, gang('j', 1, { ...heavy({ [JOB_RETRY_COUNT]: retries }), cpu: 99 }));
    expect(explain(w, w.job('j'))).toEqual([expect.stringContaining(line)]);
  });

  test('a requeued job is placed by score, even once it has run', () => {
    const [group, first, second, third] = gang('j', 3, { ...heavy(), minMember: 2 });
    const w = cluster(pair, group, first);
    w.patch(PodGroups, 'j', { metadata: { annotations: { [REQUEUE_REQUEST]: '1' } } }).advance();
    expect(w.phase('j')).toBe('Pending');
    w.apply(second).advance().restart();
    expect(hostsOf(w.apply(third).advance(), 'j')).toBe('aaa');
  });

  test('a gang runs even if the preferred node is the only one for another member', () => {
    const w = cluster(
      node('a', { cpu: 2 }),
      node('b', { cpu: 2, labels: { disk: 'ssd' }, ...warm('genome') }),
    );
    w.apply(
      gang('g', 2, { ...keyed, cpu: 2 }).slice(0, 2),
      pod('g-1', { cpu: 2, group: 'g', nodeSelector: { disk: 'ssd' } }),
    );
    expect(
      w
        .advance()
        .list(Pods)
        .map(({ spec }) => spec.nodeName),
    ).toEqual(['a', 'b']);
  });

  test('a pod runs even if the plugin fails', () => {
    const create = (args, setup) => {
      const hooks = spreadFirst.create(args, setup);
      return { ...hooks, bestNode: (task, _, session) => hooks.bestNode(task, undefined, session) };
    };
    const w = world({
      config: config(),
      plugins: [definePlugin({ ...spreadFirst, create })],
      tolerateFaults: true,
    });
    expect(placed(w.apply(pair), heavy())).toBe('a');
    expect(w.faults).toMatchObject([{ plugin: 'spreadfirst' }]);
  });
});
