/** Packs GPUs, so that what stays free suits the pods that are likely to come. */
import type { Scene } from '../../framework/hooks.ts';
import { definePlugin } from '../../framework/plugin.ts';
import type { Cluster } from '../../model/cluster.ts';
import { gpuAskOf, gpusOn } from '../../model/gpus.ts';
import type { Shape } from '../../model/shape.ts';
import { type Scorer, scoreBy } from '../../placement/rules.ts';
import { fullness } from '../binpack.ts';
import { Packer } from './packer.ts';

/** Up to 100 points, for the node that the pod would leave fullest. */
function fullnessScorers({ requests }: Shape): Scorer[] {
  const parts = [...requests].filter(([resource]) => resource !== 'pods');
  return parts.map(([resource, amount]) => fullness(resource, amount, 100 / parts.length));
}

/** Beside nodes with GPUs, those without are packed from the 100 points of a node that loses nothing. */
function withoutGpus(shape: Shape): Scorer {
  const scorers = fullnessScorers(shape);
  return {
    score: (node) => (gpusOn(node) > 0 ? 0 : scoreBy(scorers, node, 100)),
    addScores(columns, scores) {
      const { values: gpus } = columns.of('gpus', gpusOn);
      const scratch = columns.scratch.fill(100);
      for (const scorer of scorers) scorer.addScores!(columns, scratch);
      for (let index = 0; index < scores.length; index++)
        if (gpus[index] === 0) scores[index]! += scratch[index]!;
    },
  };
}

export const fragmentation = definePlugin({
  name: 'fragmentation',
  description: 'Prefers the node and card where a pod makes the least GPU capacity unusable for other pods.',
  create() {
    const packers = new WeakMap<Cluster, Packer>();
    const packerOf = ({ cluster, tiers }: Scene): Packer =>
      packers.get(cluster) ?? packers.set(cluster, new Packer(cluster, tiers.filtersOf)).get(cluster)!;
    return {
      sessionOpen: (session) => packerOf(session).remix(),
      shapeScorers(shape, scene) {
        const packer = packerOf(scene);
        if (!packer.hasGpus) return fullnessScorers(shape);
        return gpuAskOf(shape) ? [packer.scorer(shape)] : [packer.scorer(shape), withoutGpus(shape)];
      },
      nodeDemand: (node, scene) => packerOf(scene).demandFor(node),
      cardOrder: (task, node, scene) => packerOf(scene).cardOrder(task.shape, node),
    };
  },
});
