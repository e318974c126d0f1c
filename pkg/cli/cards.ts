/** A node's shared GPUs, for `rota get nodes`. They are read from annotations, whatever the config. */
import { Card } from '../model/cards.ts';
import type { NodeInfo } from '../model/node.ts';
import { recallCards } from '../plugins/deviceshare/kind.ts';

export function cardsOf(node: NodeInfo) {
  const uses = [...node.tasks].flatMap((task) => recallCards(task) ?? []);
  return node.cards.map(({ spec }) => {
    const card = new Card(
      spec,
      uses.filter(({ id }) => id === spec.uuid),
    );
    return { ...spec, used: { memory: card.memory, cores: card.cores, slots: card.uses.length } };
  });
}

type Listed = ReturnType<typeof cardsOf>[number];

export const describeCard = ({ uuid, memory, slots, healthy, mig, used }: Listed): string =>
  `${uuid} (${healthy ? '' : 'unhealthy; '}${mig ? 'MIG; ' : ''}memory ${used.memory}/${memory} cores ${used.cores}% slots ${used.slots}/${slots})`;

/** As `1.5/4`, by the part of each card's memory that is taken. */
export function sharedGpus(cards: readonly Listed[]): string[] {
  const taken = cards.reduce((sum, { used, memory }) => sum + (used.memory / memory || 0), 0);
  return cards.length > 0 ? [`${Number(taken.toFixed(2))}/${cards.length}`] : [];
}
