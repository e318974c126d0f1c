import { definePlugin } from '../framework/plugin.ts';
import { dominantShare } from '../model/amounts.ts';

export const drf = definePlugin({
  name: 'drf',
  description: 'Dominant resource fairness: the job with the smallest share of the cluster goes first.',
  create(_, { flags }) {
    if (flags.enableHierarchy)
      throw new Error('enableHierarchy is not supported; use the plugin capacity for a tree of queues');
    return {
      jobOrder: (a, b, { cluster: { capacity } }) =>
        a.allocated.size + b.allocated.size === 0
          ? 0
          : dominantShare(a.allocated, capacity) - dominantShare(b.allocated, capacity),
    };
  },
});
