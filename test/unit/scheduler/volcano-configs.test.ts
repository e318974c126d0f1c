/** Configs of the kinds that Volcano's user guide teaches: each runs a job, or is refused by name with advice. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../pkg/framework/config.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';
import { gang, nodes } from '../../support/objects.ts';
import { world } from '../../support/world.ts';

const config = (plugins, { actions = 'enqueue, allocate, backfill', rest = '' } = {}) => `
actions: "${actions}"
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
- plugins: [${plugins}]
${rest}`;
const USUAL = '{name: drf}, {name: predicates}, {name: proportion}, {name: nodeorder}';
const plus = (plugin, options) => config(`${USUAL}, ${plugin}`, options);
const load = (text) => loadConfig(text, 'f.yaml', CATALOG);
const measured = (metrics, args = '{}') =>
  plus(`{name: usage, arguments: ${args}}`, { rest: `metrics: ${metrics}` });
const fit = (args) => plus(`{name: resource-strategy-fit, arguments: {${args}}}`);
const EVICTING = { actions: 'enqueue, allocate, preempt, reclaim, backfill' };
const PROMETHEUS = 'type: prometheus, address: "https://prometheus.example:9090"';

const RUNS = {
  binpack: plus(
    '{name: binpack, arguments: {binpack.weight: 10, binpack.resources: "x.io/a, x.io/b", binpack.resources.x.io/a: 2}}',
  ),
  capacity: config('{name: drf}, {name: predicates}, {name: capacity, enableHierarchy: true}', EVICTING),
  cdp: plus('{name: cdp}', EVICTING),
  deviceshare: plus(
    '{name: deviceshare, arguments: {deviceshare.VGPUEnable: true, deviceshare.SchedulePolicy: binpack}}',
  ),
  'dynamic resources': config(
    '{name: predicates, arguments: {predicate.DynamicResourceAllocationEnable: true}}, {name: capacity}',
  ),
  fairshare: plus(
    '{name: fairshare, arguments: {fairshare.targetQueues: default, fairshare.halfLifeMinutes: "60", fairshare.persistState: "true"}}',
  ),
  'gangpreempt and gangreclaim': config('{name: sla}, {name: capacity}', {
    actions: 'allocate, backfill, gangreclaim, gangpreempt',
    rest: 'configurations: [{name: gangreclaim, arguments: {allowWholeBundle: false}}]',
  }),
  'network-topology-aware': plus(
    '{name: network-topology-aware, arguments: {weight: 10, hypernode.binpack.cpu: 5, hypernode.binpack.resources: x.io/a, hypernode.binpack.resources.x.io/a: 2, hypernode.binpack.normal-pod.fading: 0.5}}',
  ),
  'drf in a tree': config('{name: drf, enableHierarchy: true}, {name: predicates}', EVICTING),
  nodegroup: plus('{name: nodegroup, enableHierarchy: true, arguments: {strict: false}}', {
    actions: 'reclaim, allocate, backfill, preempt',
  }),
  sla: plus(
    '{name: sla, arguments: {sla-waiting-time: 1h2m3s}}, {name: overcommit, arguments: {overcommit-factor: 1.5}}',
  ),
  'task-topology': plus('{name: task-topology, arguments: {task-topology.weight: 10}}'),
  'resource-strategy-fit': fit(
    'resourceStrategyFitWeight: 20, resources: {cpu: {type: LeastAllocated, weight: 1}, "nvidia.com/gpu/*": {type: MostAllocated, weight: 3}}',
  ),
  sra: fit(
    'sra: {enable: true, resources: "x.io/a, x.io/b", weight: 2, resourceWeight: {x.io/a: 1, x.io/b: 1}}',
  ),
  proportional: fit(
    'proportional: {enable: true, resources: x.io/a, resourceProportion: {x.io/a.cpu: 4, x.io/a.memory: 8}}',
  ),
  'usage from Prometheus': measured(
    `{${PROMETHEUS}, interval: 30s}`,
    '{usage.weight: 5, thresholds: {cpu: 80, mem: 70}, estimator: {be_mem: 1Gi}}',
  ),
  'usage from custom metrics': measured('{type: prometheus_adaptor, interval: 1m}'),
};

test.each(Object.entries(RUNS))('%s runs a job', (_, text) => {
  expect(load(text).warnings).toEqual([]);
  expect(
    world({ config: text })
      .apply(nodes(2), gang('j', 2, { cpu: 1 }))
      .advance()
      .bound(),
  ).toHaveLength(2);
});

const REFUSED = {
  extender: plus(
    '{name: extender, arguments: {extender.urlPrefix: "http://extender.example", extender.predicateVerb: predicate}}',
  ),
  'numa-aware': plus('{name: numa-aware, arguments: {weight: 10}}'),
  tdm: plus('{name: tdm, arguments: {tdm.revocable-zone.night: "1:00-4:00", tdm.evict.period: 1m}}'),
  rescheduling: plus(
    '{name: rescheduling, arguments: {interval: 5m, strategies: [{name: lowNodeUtilization}]}}',
  ),
  'predicate.GPUNumberEnable': config('{name: predicates, arguments: {predicate.GPUNumberEnable: true}}'),
  'predicate.GPUSharingEnable': config('{name: predicates, arguments: {predicate.GPUSharingEnable: true}}'),
  shuffle: config(USUAL, { actions: 'enqueue, allocate, backfill, shuffle' }),
  elasticsearch: measured(
    '{type: elasticsearch, address: "http://elastic.example", elasticsearch: {index: beats}}',
  ),
};

test.each(Object.entries(REFUSED))('%s is refused by name, with advice and nothing else', (name, text) => {
  expect(() => load(text)).toThrow(
    new RegExp(`^f.yaml:\\d+:\\d+: \\S+ Rota lacks Volcano's (source )?"${name}"; .{30,}$`),
  );
});

test('the table of the docs calls unsupported what is refused, and no plugin that loads', () => {
  const rows = readFileSync('docs/volcano.md', 'utf8')
    .split('## Unsupported\n')[1]
    .split('\n')
    .filter((line) => line.startsWith('|'));
  const listed = rows.flatMap((row) => row.split('|')[1].match(/(?<=`)[\w.-]+(?=`)/g) ?? []);
  expect(listed).toEqual(expect.arrayContaining(Object.keys(CATALOG.lacking)));
  expect([...CATALOG.plugins, ...CATALOG.actions].filter(({ name }) => listed.includes(name))).toEqual([]);
});

test.each([`tls: {insecureSkipVerify: "true"}`, 'tls.insecureSkipVerify: true'])(
  'the source of load, with %s',
  (tls) => {
    expect(load(measured(`{${PROMETHEUS}, ${tls}}`)).loadSource).toEqual({
      type: 'prometheus',
      address: 'https://prometheus.example:9090',
      interval: 30_000,
      insecureSkipVerify: true,
    });
  },
);

test.each([
  [plus('{name: nodegroup, strict: false}'), /plugins\[4\].strict: an argument belongs under "arguments:"/],
  [
    plus('{name: deviceshare, arguments: {deviceshare.AscendHAMiVNPUEnable: true}}'),
    /AscendHAMiVNPUEnable: Rota does not support Ascend/,
  ],
  [measured('{type: promethues}'), /metrics.type: .*did you mean "prometheus"/],
  [measured('{type: prometheus, address: "prometheus:9090"}'), /metrics.address: expected a URL/],
  [measured(`{${PROMETHEUS}, interval: 5ms}`), /metrics.interval: must be at least 1s/],
  [
    measured(`{${PROMETHEUS}}`, '{thresholds: {CPUUsageAvg.5m: 90}}'),
    /thresholds.CPUUsageAvg.5m: unknown key .*cpu, mem$/,
  ],
  [measured(`{${PROMETHEUS}}`, '{thresholds: {cpu: 180}}'), /thresholds.cpu: .*100/],
  [measured(`{${PROMETHEUS}}`, '{thresholds: 80}'), /thresholds: expected "key: value" lines/],
  [fit('resources: {cpu: {type: MostAlocated}}'), /resources.cpu.type: .*did you mean "MostAllocated"/],
])('a mistake has its place: %#', (text, message) => expect(() => load(text)).toThrow(message));

test.each([
  [plus('{name: usage}'), 'usage has no effect without metrics.type'],
  [fit('resources: {"*": {}}'), '"*" matches nothing'],
  [fit('sra: {enable: true, resources: x.io/a}'), 'sra has no effect without a weight'],
  [
    fit('proportional: {enable: true, resources: x.io/a, resourceProportion: {x.io/a.mem: 1}}'),
    '"x.io/a.mem" has no effect',
  ],
  [
    config('{name: drf, enableHierarchy: true}, {name: proportion}'),
    'drf with enableHierarchy and proportion both share',
  ],
])('what has no effect is a warning: %#', (text, message) =>
  expect(load(text).warnings).toEqual([expect.stringContaining(message)]),
);
