/** Backlogs that are placed in one go, and a large cluster in steady use. */
import { cardNode, part, SHARING } from '../../support/cards.ts';
import { gang } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { median, usageOf } from '../stage.ts';
import { Rig, running, times, ZONE } from './rig.ts';

/** Distinct for each index below 5,000. */
const shape = (index) => ({
  cpu: `${500 + (index % 50) * 50}m`,
  memory: `${1024 + Math.floor(index / 50) * 64}Mi`,
});

function backlog(nodeCount, gangCount, size, optionsOf) {
  const rig = new Rig(nodeCount);
  for (let index = 0; index < gangCount; index++) rig.add(gang(`g${index}`, size, optionsOf(index)));
  const cost = rig.measure(() => {});
  rig.expectBound(gangCount * size);
  return { ...cost, time: rig.sessionTime };
}

function spreadOverZones(index) {
  const labels = { gang: `g${index}` };
  const constraint = { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: 'DoNotSchedule' };
  return {
    ...shape(index % 100),
    labels,
    topologySpreadConstraints: [{ ...constraint, labelSelector: { matchLabels: labels } }],
  };
}

/** 10,000 nodes with 15 pods of 4 CPU each, and 10,000 jobs that want more than is left on any. */
function busy(pods) {
  const rig = new Rig(10_000);
  for (let index = 0; index < pods / 10; index++) {
    const options = { cpu: 4, memory: '8Gi', labels: { job: `running-${index}` } };
    rig.add(running(`running-${index}`, 10, (member) => (index * 10 + member) % 10_000, options));
  }
  // They state no minResources. Otherwise the first would take all quota, and the rest would never be tried.
  for (let index = 0; index < 10_000; index++) {
    const [cpu, group] = [`${5000 + (index % 50) * 100}m`, { minResources: undefined }];
    rig.add(gang(`stuck-${index}`, 1, { ...shape(index % 100), cpu, group }));
  }
  rig.settle();
  rig.expectBound(0);

  const cycles = [];
  const { work } = rig.scheduler.engine.placement;
  for (let index = 0; index < 201; index++) {
    rig.add(gang(`new-${index}`, 8, { cpu: 1, memory: '1Gi' }));
    cycles.push(Math.max(...rig.settle()));
  }
  rig.expectBound(201 * 8);
  const workOfEach = (rig.scheduler.engine.placement.work - work) / 201;

  const heaps = [];
  for (let round = 0; round < 200; round++) {
    const gangs = Array.from({ length: 100 }, (_, index) =>
      gang(`churn-${round}-${index}`, 50, shape(index)),
    );
    rig.add(gangs.flat());
    rig.settle();
    for (const each of gangs) rig.remove(each);
    if (round % 20 === 19) {
      globalThis.gc();
      heaps.push(process.memoryUsage().heapUsed / 2 ** 20);
    }
  }
  rig.expectBound(201 * 8 + 1_000_000);
  const heapGrowth = (100 * (heaps.at(-1) - heaps[0])) / heaps[0];
  return {
    time: median(cycles),
    work: workOfEach,
    heapGrowth,
    memory: usageOf(process).memory,
    stall: rig.stall,
  };
}

function apart(size) {
  const labels = { gang: 'apart' };
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: labels } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  return backlog(size, 1, size, () => ({ cpu: 1, labels, affinity }));
}

/** Parts of 5% to 100% of a card, beside five sizes of CPU, on nodes of 8 cards. */
function fractions(pods) {
  const config = recommended();
  config.tiers[1].plugins.push({ name: 'deviceshare', arguments: SHARING.deviceshare });
  const rig = new Rig(0, config);
  rig.add(times(0.12 * pods, (index) => cardNode(`node-${index}`, 8, { memory: '256Gi' })));
  const optionsOf = (index) => ({ cpu: 1 + (Math.floor(index / 20) % 5), memory: '4Gi' });
  rig.add(
    times(pods, (index) =>
      gang(`g${index}`, 1, part(1000 * (1 + ((7 * index) % 20)), optionsOf(index))),
    ).flat(),
  );
  const cost = rig.measure(() => {});
  rig.expectBound(pods);
  return { ...cost, time: rig.sessionTime };
}

export const BACKLOGS = {
  many: {
    what: 'pods of 100 shapes on 10,000 nodes',
    sizes: [10_000, 100_000],
    run: (pods) => backlog(10_000, pods / 50, 50, (index) => shape(index % 100)),
    targets: { time: 2000, growth: 13 },
  },
  shapes: {
    what: 'shapes on as many nodes',
    sizes: [5000],
    run: (count) => backlog(count, count, 1, shape),
    targets: { time: 5000 },
  },
  fractions: {
    what: 'parts of GPUs, of 100 shapes, on 1,200 nodes',
    sizes: [10_000],
    run: fractions,
    targets: { time: 2000 },
  },
  spread: {
    what: 'pods with zone spread on 5,000 nodes',
    sizes: [10_000],
    run: (pods) => backlog(5000, pods / 50, 50, spreadOverZones),
    targets: { time: 5000 },
  },
  apart: {
    what: 'pods in one gang with hostname anti-affinity',
    sizes: [500, 5000],
    run: apart,
    targets: { growth: 12, workGrowth: 12 },
  },
  busy: {
    what: 'running pods and 10,000 unplaceable jobs, beside which a job arrives',
    sizes: [150_000],
    runs: 1,
    run: busy,
    targets: { time: 5, memory: 1024, heapGrowth: 5 },
  },
};
