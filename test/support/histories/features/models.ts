/** With the plugin `flavors`, nodes have one of two GPU models, and queues have quota for each. */
import { Nodes } from '../../../../pkg/api/core.ts';
import { GPU, GPU_MODEL_LABEL } from '../../../../pkg/api/names.ts';
import { between, oneIn, oneOf } from '../arbitraries.ts';
import { queuesOf } from '../cluster.ts';
import { isTree } from './volcano-plugins.ts';

const gpusOf = ({ spec }) => Number(spec.containers[0].resources.requests?.[GPU] ?? 0);
export const modelOf = (node) => node?.metadata.labels[GPU_MODEL_LABEL];
export const nodeOf = (world, pod) => world.get(Nodes, pod.spec.nodeName);

/** Whether the last of these `[pod, node]` pairs takes its queue past its cap on that node's model. */
export function passesModelCap(world, pairs) {
  const [pod, node] = pairs.at(-1);
  const cap = queuesOf(world, pod)[0]?.spec.capability?.[`${GPU}.${modelOf(node)}`] ?? Infinity;
  const used = pairs.reduce(
    (sum, [each, host]) => sum + (modelOf(host) === modelOf(node) ? gpusOf(each) : 0),
    0,
  );
  return gpusOf(pod) > 0 && used > Number(cap);
}

export const models = {
  fields: {
    settings: { models: oneIn(4) },
    node: { model: oneOf('x', 'y', 'x', 'y', undefined), modelGpus: between(1, 4) },
    queue: {
      capX: oneIn(2, between(1, 4)),
      capY: oneIn(3, between(1, 4)),
      deservedX: oneIn(2, between(0, 3)),
      deservedY: oneIn(3, between(0, 3)),
    },
    member: { modelGpus: oneOf(1, 1, 2, undefined), model: oneIn(3, oneOf('x', 'y')) },
  },
  configure(config, settings) {
    if (settings.models) config.tiers[1].plugins.push({ name: 'flavors' });
  },
  options: {
    node: ({ model, modelGpus }, settings) =>
      settings.models && { gpu: modelGpus, labels: { [GPU_MODEL_LABEL]: model } },
    // Under drf's tree, no plugin reads a queue's caps.
    queue: ({ capX, capY, deservedX, deservedY }, settings) =>
      settings.models &&
      !isTree(settings) && {
        capability: { [`${GPU}.x`]: capX, [`${GPU}.y`]: capY },
        deserved: { [`${GPU}.x`]: deservedX, [`${GPU}.y`]: deservedY },
      },
    pod: ({ model, modelGpus }, settings) =>
      settings.models && { gpu: modelGpus, nodeSelector: model && { [GPU_MODEL_LABEL]: model } },
  },
  allows: ({ world }, pod, node, placed) => !passesModelCap(world, [...placed, [pod, node]]),
};
