/** GPUs that pods share. In a history with the setting, most nodes have some, and many pods ask for a part. */
import { CORES, MEMORY, NUMBER, REGISTER, SHARING } from '../../cards.ts';
import { oneIn, oneOf } from '../arbitraries.ts';

const SIZE = 12;

const countOn = ({ status }) => Number(status.allocatable[CORES] ?? 0) / 100;
const wishOf = ({ spec }) => spec.containers[0].resources.limits;

/** Tries every card for every pod. */
function canPack(free, [pod, ...rest]) {
  if (!pod) return true;
  const { [NUMBER]: number, [MEMORY]: memory = SIZE } = wishOf(pod);
  const choices = number === '2' ? [[0, 1]] : [[0], [1]];
  return choices.some((chosen) => {
    const left = free.map((amount, index) => amount - (chosen.includes(index) ? Number(memory) : 0));
    return chosen.at(-1) < free.length && left.every((amount) => amount >= 0) && canPack(left, rest);
  });
}

export const cards = {
  fields: {
    settings: { cards: oneIn(4) },
    node: { cards: oneOf(2, 2, 1, undefined) },
    member: { part: oneOf(undefined, 3, 4, 6, 7, 'whole', 'two') },
  },
  configure(config, settings) {
    if (settings.cards) config.tiers[1].plugins.push({ name: 'deviceshare', arguments: SHARING.deviceshare });
  },
  options: {
    node({ cards: count }, settings) {
      if (!settings.cards || !count) return {};
      // The UUIDs are the same on every node, as those of cloned virtual machines can be.
      const list = Array.from({ length: count }, (_, i) => `GPU-${i},10,${SIZE},NVIDIA-T4,true,hami-core:`);
      return {
        [NUMBER]: 10 * count,
        [MEMORY]: SIZE * count,
        [CORES]: 100 * count,
        annotations: { [REGISTER]: list.join('') },
      };
    },
    pod({ part }, settings) {
      if (!settings.cards || !part) return {};
      const asks = { whole: { [NUMBER]: 1 }, two: { [NUMBER]: 2, [MEMORY]: 5 } };
      return { requests: asks[part] ?? { [NUMBER]: 1, [MEMORY]: part } };
    },
  },
  allows(_run, pod, node, placed) {
    const together = [pod, ...placed.filter(([, host]) => host === node).map(([other]) => other)];
    return canPack(
      Array(countOn(node)).fill(SIZE),
      together.filter((each) => wishOf(each)[NUMBER]),
    );
  },
};
