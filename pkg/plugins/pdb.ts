import { definePlugin } from '../framework/plugin.ts';

export const pdb = definePlugin({
  name: 'pdb',
  description:
    'Evicts no more than PodDisruptionBudgets allow. That is a rule of the core, so it holds unlisted too.',
  create(_, { flags, warn }) {
    if (flags.enablePreemptable === false || flags.enableReclaimable === false)
      warn('budgets cannot be turned off: the Eviction API enforces them');
    return {};
  },
});
