import { expect, test } from 'vitest';
import { sectionsOf } from '../../../pkg/simulator/charts.ts';
import { compare } from '../../../pkg/simulator/comparison.ts';
import { gang, node, queue } from '../../support/objects.ts';
import { simulated } from '../../support/simulation.ts';

const model = (name) => ({ 'nvidia.com/gpu.product': name });

/** The H100s are taken for half the run. On the T4s, a pod takes all the CPU and one GPU of four. */
const run = simulated([
  node('fast', { cpu: 100, gpu: 4, labels: model('H100') }),
  node('slow', { cpu: 8, gpu: 4, labels: model('T4') }),
  queue('a'),
  queue('b'),
  gang('train', 1, { cpu: 1, gpu: 4, queue: 'a', runTime: '5m', nodeSelector: model('H100') }),
  gang('greedy', 1, { cpu: 8, gpu: 1, queue: 'b', nodeSelector: model('T4') }),
  gang('later', 1, { cpu: 8, gpu: 1, queue: 'b', nodeSelector: model('T4') }),
]);

test('the table leads with the scarcest resource, by queue and by model', () => {
  expect(compare([run])[0].slice(1, 8)).toEqual([
    ['utilisation of nvidia.com/gpu', '37.5%'],
    ['  by queue a', '25.0%'],
    ['  by queue b', '12.5%'],
    ['GPUs stranded', '37.5%'],
    ['model H100, used / stranded', '50.0% / 0.0%'],
    ['model T4, used / stranded', '25.0% / 75.0%'],
    ['utilisation of cpu', '7.9%'],
  ]);
});

test('a job that never starts counts in the waits of the model that it wants', () => {
  expect(run.summary.waits.byModel).toMatchObject({
    H100: { jobs: 1, longest: 0 },
    T4: { jobs: 2, neverStarted: 1, longest: 600 },
  });
});

test('the report has the same parts', () => {
  const titles = Object.fromEntries(
    sectionsOf([run]).map(({ title, charts }) => [title, charts.map((chart) => chart.title)]),
  );
  expect(titles).toMatchObject({
    Utilisation: ['nvidia.com/gpu', 'cpu'],
    'Use by queue': ['a: nvidia.com/gpu', 'b: nvidia.com/gpu'],
    'Use by GPU model': ['H100', 'T4'],
    'Stranded GPUs': ['all GPUs'],
    Waits: ['all jobs', 'queue a', 'queue b', 'model H100', 'model T4', '1 GPU', '4-7 GPUs'],
  });
});

test('where CPU is scarcer than GPUs, it leads', () => {
  const { summary, ...rest } = simulated([node('n', { cpu: 8, gpu: 8 }), gang('a', 1, { cpu: 8, gpu: 1 })]);
  expect(compare([{ summary, ...rest }])[0][1]).toEqual(['utilisation of cpu', '100.0%']);
});
