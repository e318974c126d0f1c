import { definePlugin } from '../framework/plugin.ts';
import { dominantShare } from '../model/amounts.ts';
import { hierarchyHooks } from './drf-hierarchy.ts';

export const drf = definePlugin({
  name: 'drf',
  description:
    'Dominant resource fairness: the job with the smallest share of the cluster goes first. With enableHierarchy, so does the queue, in a weighted tree.',
  create(_, { flags }) {
    return {
      ...(flags.enableHierarchy && hierarchyHooks()),
      jobOrder: (a, b, { cluster: { capacity } }) =>
        a.allocated.size + b.allocated.size === 0
          ? 0
          : dominantShare(a.allocated, capacity) - dominantShare(b.allocated, capacity),
    };
  },
});
