/** Gangs of the size that users bring. Backtracking takes only small ones, so it hides no fault of the greedy search here. */
import { describe, expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, high, low, times } from '../../support/eviction.ts';
import { pod, podGroup } from '../../support/objects.ts';
import { apart, app, HOST, near, resident, spread, term, ZONE, zones } from '../../support/peers.ts';
import { boundClaim, mounts, nodeTerms } from '../../support/storage.ts';
import { recommended } from '../../support/workloads.ts';

const PORT = { container: { ports: [{ containerPort: 29500, hostPort: 29500 }] } };
const EVEN = spread('worker', ZONE);
const on = (name) => ({ nodeSelector: { [HOST]: name } });
const both = (a, b) => ({ affinity: { ...a.affinity, ...b.affinity } });
const worker = (more, gpu = 8) => ({ gpu, cpu: 8 * gpu, role: 'worker', ...app('worker'), ...more });
const workers = (count, more, gpu) => times(count, () => worker(more, gpu));
const launcher = (more) => ({ cpu: 2, role: 'launcher', ...app('launcher'), ...more });

/** The first third of the workers have their disks in zone a, the second in b. */
const withDisks = (count, reachOf) => ({
  objects: times(count, (i) => boundClaim(`d${i}`, { on: reachOf('abc'[Math.floor((3 * i) / count)], i) })),
  pods: times(count, (i) => worker({ volumes: mounts(`d${i}`), ...EVEN })),
});
const zonal = (zone) => nodeTerms(ZONE, zone);
const within = (...names) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: nodeTerms(ZONE, ...names) } },
});
const besideAllButTwo = (options) =>
  zones({ a: 10, b: 10, c: 10 })
    .slice(2)
    .map(({ metadata: { name } }) => resident(`on-${name}`, name, options));

/** Nodes have 8 GPUs. `fillers` is how many pods fill each when the cluster is busy. */
const GANGS = {
  'workers that shun each other and their launcher': {
    pods: [launcher(apart(term('worker', HOST))), ...workers(29, apart(term('worker', HOST)), 4)],
  },
  'members with a host port': { pods: [launcher(PORT), ...workers(24, PORT, 4)] },
  'workers spread over zones and hosts': {
    pods: workers(
      24,
      {
        topologySpreadConstraints: [EVEN, spread('worker', HOST)].flatMap(
          (each) => each.topologySpreadConstraints,
        ),
      },
      4,
    ),
  },
  'a launcher in the zone of some worker': { pods: [launcher(near(term('worker', ZONE))), ...workers(24)] },
  'a launcher on the node of some worker': { pods: [launcher(near(term('worker', HOST))), ...workers(20)] },
  'a helper on the node of each worker': {
    pods: [
      ...workers(10),
      ...times(10, () => launcher(both(near(term('worker', HOST)), apart(term('launcher', HOST))))),
    ],
  },
  'workers in the zone of their launcher': {
    sizes: { a: 70, b: 70, c: 70 },
    fillers: 8,
    pods: [launcher(), ...workers(20, near(term('launcher', ZONE)))],
  },
  'workers near a cache in the last zone': {
    sizes: { a: 100, b: 100, c: 20 },
    fillers: 8,
    objects: high('cache', 1, { cpu: 1, ...app('cache'), ...on('c-0') }),
    pods: workers(20, near(term('cache', ZONE))),
  },
  'workers in one zone, of which the first is too small': {
    sizes: { a: 60, b: 70 },
    fillers: 8,
    pods: workers(64, near(term('worker', ZONE))),
  },
  'a spread that counts pods which cannot be evicted': {
    sizes: { a: 20, b: 20 },
    objects: times(40, (i) =>
      high(`web-${i}`, 1, { cpu: 1, ...app('worker'), ...on(`${'ab'[i % 2]}-${i >> 1}`) }),
    ),
    pods: workers(30, EVEN),
  },
  'two members that only two nodes are free of a neighbour for': {
    objects: besideAllButTwo(app('noisy')),
    pods: [...workers(28), ...times(2, () => worker(apart(term('noisy', HOST))))],
  },
  'the same, where those two come first': {
    objects: besideAllButTwo(app('noisy')),
    pods: [...times(2, () => worker(apart(term('noisy', HOST)))), ...workers(28)],
  },
  "the same, by the neighbours' rule about a label": {
    objects: besideAllButTwo(apart(term('noisy', HOST))),
    pods: [...workers(28), ...times(2, () => worker(app('noisy')))],
  },
  'two roles that share one of their zones': {
    pods: [...workers(15, within('a', 'b')), ...workers(15, within('a', 'c'))],
  },
  'a spread with zonal disks': withDisks(24, zonal),
  'a spread with local disks': withDisks(21, (zone, i) => nodeTerms(HOST, `${zone}-${i % 7}`)),
  'an elastic spread with zonal disks': { ...withDisks(36, zonal), minMember: 27 },
};

describe.each(Object.keys(GANGS))('%s', (name) => {
  const {
    sizes = { a: 10, b: 10, c: 10 },
    fillers = 1,
    objects = [],
    pods,
    minMember = pods.length,
  } = GANGS[name];

  function submitted({ isBusy, actions = [] }) {
    const w = evictingWorld({}, undefined, { config: recommended(...actions) });
    const hosts = zones(sizes, { cpu: 96, gpu: 8 });
    const filler = (i) => low(`old-${i}`, 1, { gpu: 8 / fillers, cpu: 64 / fillers });
    w.apply(hosts, objects, times(isBusy ? hosts.length * fillers : 0, filler)).advance('1m');
    return w.apply(
      podGroup('job', { minMember, priorityClassName: 'high' }),
      pods.map((options, i) => pod(`job-${i}`, { ...options, group: 'job' })),
    );
  }

  test('starts on an idle cluster', () => {
    expect(submitted({}).advance().bound('job').length).toBeGreaterThanOrEqual(minMember);
  });

  test('gets a reservation on a busy one', () => {
    const { annotations } = submitted({ isBusy: true }).advance('11m').get(PodGroups, 'job').metadata;
    expect(annotations?.['scheduler.rota.sh/reserved-nodes']).toBeDefined();
  });

  test('preempts there, and then evicts no more', () => {
    const w = submitted({ isBusy: true, actions: ['preempt', 'reclaim'] }).advance('3m');
    expect(w.bound('job').length).toBeGreaterThanOrEqual(minMember);
    const evicted = w.evicted.length;
    expect(w.advance('20m').evicted).toHaveLength(evicted);
  });
});
