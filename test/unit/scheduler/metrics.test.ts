/** The series that Volcano's dashboards query. */
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { createTimings, MAX_JOB_SERIES } from '../../../pkg/scheduler/timings.ts';
import { gang, node, priorityClass, queue } from '../../support/objects.ts';
import { metric, singles } from '../../support/policies.ts';
import { configWith, world } from '../../support/world.ts';

function timedWorld() {
  const registry = new Registry();
  const timings = createTimings(registry, () => w.now);
  const w = world({
    config: configWith({}, 'enqueue, allocate, preempt'),
    host: { bound: timings.bound, event() {} },
  });
  const cycle = w.scheduler.cycle.bind(w.scheduler);
  w.scheduler.cycle = () => timings.cycle(cycle);
  return {
    w,
    lines: async (name) =>
      (await registry.metrics()).split('\n').filter((line) => line.startsWith(`volcano_${name}`)),
  };
}

test.each([
  ['proportion', {}, 2000, 1],
  ['capacity', { proportion: false, capacity: {} }, 4000, 0.5],
])("with %s, a queue's amounts are in Volcano's units", (_, plugins, deserved, share) => {
  const w = world({ config: configWith(plugins) }).apply(
    node('a', { gpu: 8 }),
    queue('q', { capability: { gpu: 7 }, deserved: { gpu: 4 } }),
    queue('other', { guarantee: { gpu: 2 }, deserved: { gpu: 2 } }),
    gang('j', 2, { cpu: 1, gpu: 1, queue: 'q' }),
  );
  w.advance();
  const of = (name, resource) =>
    metric(w, `volcano_queue_${name}`, { queue_name: 'q', ...(resource && { resource }) });
  const kinds = ['allocated', 'request', 'capacity', 'real_capacity', 'deserved'];
  expect(kinds.map((kind) => of(`${kind}_scalar_resources`, 'nvidia.com/gpu'))).toEqual([
    2000,
    2000,
    7000,
    6000,
    deserved,
  ]);
  expect([
    of('allocated_scalar_resources', 'pods'),
    of('allocated_milli_cpu'),
    of('real_capacity_milli_cpu'),
  ]).toEqual([2, 2000, 8000]);
  expect([of('real_capacity_memory_bytes'), of('share')]).toEqual([32 * 2 ** 30, share]);
});

test("a job's wait has a series until its PodGroup goes, and preemption is counted", async () => {
  const { w, lines } = timedWorld();
  w.apply(priorityClass('high', 1), gang('j', 2, { cpu: 4 }))
    .advance('30s')
    .apply(node('a'))
    .advance();
  expect(await lines('e2e_job_scheduling_duration')).toEqual([
    'volcano_e2e_job_scheduling_duration{job_name="j",job_namespace="default",queue="default"} 30000',
  ]);
  expect(await lines('e2e_job_scheduling_latency_milliseconds_sum')).toEqual([
    expect.stringMatching(/ 60000$/),
  ]);
  expect(await lines('plugin_scheduling_latency_milliseconds_count')).toEqual([
    expect.stringContaining('{plugin="predicates",OnSession="OnSessionOpen"}'),
    expect.stringContaining('{plugin="predicates",OnSession="OnSessionClose"}'),
  ]);

  w.apply(gang('top', 1, { cpu: 8, priorityClassName: 'high' })).advance();
  expect(await lines('total_preemption_attempts')).toEqual(['volcano_total_preemption_attempts 1']);
  expect(await lines('pod_preemption_victims')).toEqual(['volcano_pod_preemption_victims 2']);
  w.delete(PodGroups, 'j').advance();
  expect(await lines('e2e_job_scheduling_duration')).toEqual([expect.stringContaining('job_name="top"')]);
});

test('only the latest jobs have a series', async () => {
  const { w, lines } = timedWorld();
  w.apply(node('a', { cpu: 999, pods: 999 }), singles('j', MAX_JOB_SERIES + 1)).advance();
  const series = await lines('e2e_job_scheduling_duration');
  expect([series.length, series[0]]).toEqual([MAX_JOB_SERIES, expect.stringContaining('"j-001"')]);
});
