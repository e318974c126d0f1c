/** Shared GPUs, judged from annotations as each bind is stored. */
import { Nodes, Pods } from '../../../../pkg/api/core.ts';
import { cardFault, hasSwapped } from '../../cards.ts';
import { nameOf, podsOn } from '../cluster.ts';

export const cardRoom = {
  name: 'no card is overbooked, and each pod gets its own',
  appliesTo: (settings) => !!settings.cards,
  watch({ world }, { tested, fail }) {
    world.api.listeners.push((kind, _before, after) => {
      if (
        kind === Pods &&
        after &&
        (hasSwapped(after) || after.status?.reason === 'UnexpectedAdmissionError')
      )
        fail(`the device plugin did not give ${nameOf(after)} its own cards`);
    });
    return {
      bound(pod) {
        const node = world.get(Nodes, pod.spec.nodeName);
        const fault = node && cardFault(node, podsOn(world, node), pod);
        tested();
        if (fault) fail(`${nameOf(pod)} is bound to ${nameOf(node)}, and ${fault}`);
      },
    };
  },
};
