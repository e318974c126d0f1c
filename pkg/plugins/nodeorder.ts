/** Kubernetes' soft placement rules. Each gives a node 0 to 100 points, times its weight. */
import { z } from 'zod';
import { GPU } from '../api/names.ts';
import { definePlugin, number } from '../framework/plugin.ts';
import { type Meter, NOMINAL_CPU, NOMINAL_MEMORY, type NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import { affinityScorers } from '../placement/affinity.ts';
import type { Meters } from '../placement/columns.ts';
import { imageNames, imageSize } from '../placement/images.ts';
import type { Scorer } from '../placement/rules.ts';
import { matchesTerm, tolerates } from '../placement/selectors.ts';
import { spreadScorers } from '../placement/spread.ts';

const weight = (value: number, what: string) =>
  number(z.number().min(0)).prefault(value).describe(`The weight of ${what}.`);

const args = z.strictObject({
  'leastrequested.weight': weight(1, 'free CPU and memory'),
  'mostrequested.weight': weight(0, 'used CPU and memory'),
  'balancedresource.weight': weight(1, 'an even use of CPU, memory and GPUs'),
  'imagelocality.weight': weight(1, 'images that the node has'),
  'nodeaffinity.weight': weight(2, 'preferred node affinity'),
  'podaffinity.weight': weight(2, 'preferred pod affinity and anti-affinity'),
  'podtopologyspread.weight': weight(2, 'soft topology spread'),
  'tainttoleration.weight': weight(3, 'avoiding PreferNoSchedule taints'),
});

const part = (used: number, offered: number): number => (used < offered ? used / offered : 1);

/** Less than this much of a pod's images earns nothing, and this much for each container earns all. */
const FEW_IMAGE_BYTES = 23 * 2 ** 20;
const MANY_IMAGE_BYTES = 1000 * 2 ** 20;

function pulledPart(images: readonly string[][], node: NodeInfo): number {
  let pulled = -FEW_IMAGE_BYTES;
  for (const names of images) pulled += imageSize(node, names) ?? 0;
  return Math.max(0, Math.min(1, pulled / (images.length * MANY_IMAGE_BYTES - FEW_IMAGE_BYTES)));
}

function imageScorer({ images }: Shape, max: number): Scorer {
  const names = images.map(imageNames);
  const score = (node: NodeInfo): number => (node.images.size > 0 ? max * pulledPart(names, node) : 0);
  return {
    score,
    addScores(columns, scores) {
      const { values, matters } = columns.of(`images ${images}`, score);
      if (matters) for (let index = 0; index < scores.length; index++) scores[index]! += values[index]!;
    },
  };
}

/** The points of an empty node, and what each unit of use and of skew between CPU and memory adds. */
type Rates = Record<'empty' | 'perUse' | 'perSkew', number>;

/** Least requested, most requested and balanced in one, since this runs for every node. */
function resourceScorers(shape: Shape, weights: z.output<typeof args>): Scorer[] {
  const { cpu, memory } = shape;
  const least = 100 * weights['leastrequested.weight'];
  const most = 100 * weights['mostrequested.weight'];
  const balanced =
    cpu + memory > 0 && !shape.requests.has(GPU) ? 100 * weights['balancedresource.weight'] : 0;
  if (least + most + balanced === 0) return [];
  const rates = { empty: least + balanced, perUse: (most - least) / 2, perSkew: -balanced / 2 };
  const score = ({ cpu: c, memory: m }: NodeInfo): number => {
    const use =
      part(c.used + (cpu || NOMINAL_CPU) + c.unsized * NOMINAL_CPU, c.offered) +
      part(m.used + (memory || NOMINAL_MEMORY) + m.unsized * NOMINAL_MEMORY, m.offered);
    const skew = part(c.used + cpu, c.offered) - part(m.used + memory, m.offered);
    return rates.empty + rates.perUse * use + rates.perSkew * Math.abs(skew);
  };
  const addScores: Scorer['addScores'] = (columns, scores) => {
    const [cpus, memories] = [columns.meters('cpu'), columns.meters('memory')];
    const isSized = cpu > 0 && memory > 0 && !cpus.hasUnsized && !memories.hasUnsized;
    (isSized ? addSizedScores : addResourceScores)(cpu, memory, rates, cpus, memories, scores);
  };
  return [{ score, addScores }];
}

function addResourceScores(
  cpu: number,
  memory: number,
  { empty, perUse, perSkew }: Rates,
  { used: cu, offered: co, unsized: cn }: Meters,
  { used: mu, offered: mo, unsized: mn }: Meters,
  scores: Float64Array,
): void {
  const [someCpu, someMemory] = [cpu || NOMINAL_CPU, memory || NOMINAL_MEMORY];
  for (let i = 0; i < scores.length; i++) {
    const use =
      part(cu[i]! + someCpu + cn[i]! * NOMINAL_CPU, co[i]!) +
      part(mu[i]! + someMemory + mn[i]! * NOMINAL_MEMORY, mo[i]!);
    const skew = part(cu[i]! + cpu, co[i]!) - part(mu[i]! + memory, mo[i]!);
    scores[i]! += empty + perUse * use + perSkew * Math.abs(skew);
  }
}

/** Twice as fast, where every pod states both requests. A node that the pod would overfill is excluded later. */
const addSizedScores: typeof addResourceScores = (cpu, memory, rates, cpus, memories, scores) => {
  const { empty, perUse, perSkew } = rates;
  const { used: cu, offered: co } = cpus;
  const { used: mu, offered: mo } = memories;
  for (let i = 0; i < scores.length; i++) {
    const c = (cu[i]! + cpu) / co[i]!;
    const m = (mu[i]! + memory) / mo[i]!;
    scores[i]! += empty + perUse * (c + m) + perSkew * Math.abs(c - m);
  }
};

/** As in Volcano, a pod's GPUs count for balance too. Otherwise a node's CPUs run out, and strand its GPUs. */
function gpuBalanceScorers({ cpu, memory, requests }: Shape, max: number): Scorer[] {
  const gpus = requests.get(GPU);
  if (!gpus || !max) return [];
  /** It falls with the standard deviation of the three used parts. */
  const points = (c: number, m: number, g: number): number =>
    max * (1 - Math.sqrt((c - m) * (c - m) + (c - g) * (c - g) + (m - g) * (m - g)) / 3);
  const after = ({ used, offered }: Readonly<Meter>, amount: number): number => part(used + amount, offered);
  return [
    {
      score: (node) => points(after(node.cpu, cpu), after(node.memory, memory), after(node.meter(GPU), gpus)),
      addScores(columns, scores) {
        const [c, m, g] = [columns.meters('cpu'), columns.meters('memory'), columns.meters(GPU)];
        for (let i = 0; i < scores.length; i++)
          scores[i]! += points(
            part(c.used[i]! + cpu, c.offered[i]!),
            part(m.used[i]! + memory, m.offered[i]!),
            part(g.used[i]! + gpus, g.offered[i]!),
          );
      },
    },
  ];
}

/** The share of the terms' weight that the node meets. */
function preferenceScorers({ nodeAffinity }: Shape, max: number): Scorer[] {
  const terms = nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const weightOf = (some: typeof terms): number => some.reduce((sum, term) => sum + term.weight, 0);
  const scale = max / weightOf(terms);
  const score = (node: NodeInfo): number =>
    scale * weightOf(terms.filter(({ preference }) => matchesTerm(preference, node)));
  return weightOf(terms) > 0 ? [{ score, mask: `preference ${JSON.stringify(terms)}` }] : [];
}

/** The first untolerated taint costs nine tenths of the points, and each further one as much of the rest. */
function taintScorer({ tolerations }: Shape, max: number): Scorer {
  const shunned = ({ taints }: NodeInfo): number =>
    taints.filter((taint) => taint.effect === 'PreferNoSchedule' && !tolerates(tolerations, taint)).length;
  return { score: (node) => max / 10 ** shunned(node), mask: `soft taints ${JSON.stringify(tolerations)}` };
}

export const nodeOrder = definePlugin({
  name: 'nodeorder',
  description: "Kubernetes' soft placement rules.",
  args,
  create: (weights) => ({
    shapeScorers: (shape) => [
      ...resourceScorers(shape, weights),
      ...gpuBalanceScorers(shape, 100 * weights['balancedresource.weight']),
      imageScorer(shape, 100 * weights['imagelocality.weight']),
      taintScorer(shape, 100 * weights['tainttoleration.weight']),
      ...preferenceScorers(shape, 100 * weights['nodeaffinity.weight']),
    ],
    taskScorers(task, { cluster }) {
      const affinity = 100 * weights['podaffinity.weight'];
      const spread = 100 * weights['podtopologyspread.weight'];
      const scorers = affinity > 0 ? affinityScorers(task, cluster, affinity) : [];
      return task.peers && spread > 0 ? [...scorers, ...spreadScorers(task, cluster, spread)] : scorers;
    },
  }),
});
