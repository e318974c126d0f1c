/** Nodes with shared GPUs, pods that ask for parts of them, and a judge of both that reads only annotations. */
import { withCards } from '../../pkg/sandbox/device-plugin.ts';
import { node } from './objects.ts';

export const SHARING = { deviceshare: { 'deviceshare.VGPUEnable': true } };
export const [NUMBER, MEMORY, CORES, PERCENT] = ['number', 'memory', 'cores', 'memory-percentage'].map(
  (name) => `volcano.sh/vgpu-${name}`,
);
export const REGISTER = 'volcano.sh/node-vgpu-register';

/** `cardNode('a', 2)` has the cards GPU-a-0 and GPU-a-1. `card` changes them; other options are those of `node`. */
export const cardNode = (name, count, { card, ...options } = {}) =>
  withCards(node(name, { cpu: 64, ...options }), count, { memory: 20_000, ...card });

/** The options of a pod that asks for `memory` of each of `number` cards. */
export const part = (memory, { number = 1, cores, percent, ...options } = {}) => ({
  requests: { [NUMBER]: number, [MEMORY]: memory, [CORES]: cores, [PERCENT]: percent },
  ...options,
});

const entriesOf = (text = '') => text.split(/[:;]/).flatMap((entry) => (entry ? [entry.split(',')] : []));

/** What the scheduler gave the pod: `{ id, memory, cores }` for each container and card. */
export const partsOf = ({ metadata }) =>
  entriesOf(metadata.annotations?.['volcano.sh/vgpu-ids-new']).map(([id, , memory, cores]) => ({
    id,
    memory: Number(memory),
    cores: Number(cores),
  }));

export const isUnserved = ({ metadata }) => metadata.annotations?.['volcano.sh/bind-phase'] === 'allocating';

/** What is wrong with the bind of `newcomer`, given all pods that take room on its node. */
export function cardFault({ metadata }, pods, newcomer) {
  const asked = Number(newcomer.spec.containers[0].resources?.limits?.[NUMBER] ?? 0);
  const own = partsOf(newcomer);
  if (new Set(own.map(({ id }) => id)).size !== asked)
    return `it asks for ${asked} cards, and has ${own.length}`;
  if (asked > 0 && pods.filter(isUnserved).length > 1) return 'two pods wait for the device plugin';
  const cards = entriesOf(metadata.annotations?.[REGISTER]);
  for (const { id } of own) {
    const [, slots = 0, memory = 0] = cards.find(([uuid]) => uuid === id) ?? [];
    const parts = pods.flatMap(partsOf).filter((each) => each.id === id);
    const sum = (key) => parts.reduce((total, each) => total + each[key], 0);
    if (parts.length > Number(slots) || sum('memory') > Number(memory) || sum('cores') > 100)
      return `card ${id} has ${JSON.stringify(parts)}`;
  }
  return undefined;
}

/** The device plugin gave the pod other cards than the scheduler chose. */
export function hasSwapped({ metadata: { annotations = {} } }) {
  const received = annotations['rota.sh/received-cards'];
  return received !== undefined && received !== annotations['volcano.sh/vgpu-ids-new'];
}
