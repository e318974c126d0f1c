/** A world with the plugin deviceshare, and what tests read from it. */
import { Pods } from '../../pkg/api/core.ts';
import { MEMORY, partsOf } from './cards.ts';
import { configWith, world } from './world.ts';

export const sharing = (args = {}, plugins = {}) => {
  const named = Object.entries({ VGPUEnable: true, ...args }).map(([key, value]) => [
    `deviceshare.${key}`,
    value,
  ]);
  return { deviceshare: Object.fromEntries(named), ...plugins };
};
export const shared = (args, options = {}) => world({ config: configWith(sharing(args)), ...options });
export const cardsOf = (w, name) => partsOf(w.get(Pods, name)).map(({ id }) => id);
export const usedBy = (w, name) => w.scheduler.cluster.queues.get(name).account.allocated.of(MEMORY);
export const on = (card, options = {}) => ({
  ...options,
  annotations: { 'volcano.sh/vgpu-use-gpuuuid': card },
});
