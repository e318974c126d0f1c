import { definePlugin } from '../framework/plugin.ts';

export const conformance = definePlugin({
  name: 'conformance',
  description:
    'Spares critical pods and those in kube-system. That is a rule of the core, so it holds unlisted too.',
  create: () => ({}),
});
