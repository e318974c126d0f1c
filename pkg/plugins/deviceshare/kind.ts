/** Cards as a kind of device: how a pod gets them, and how a restart finds out who has them. */
import type { StringMap } from '../../api/core.ts';
import { readParts, VGPU_CORES, VGPU_IDS, VGPU_MEMORY, VGPU_NUMBER } from '../../api/vgpu.ts';
import { CARDS, Card, type CardOrder, type CardUse } from '../../model/cards.ts';
import type { DeviceKind, DeviceView } from '../../model/devices.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Task } from '../../model/task.ts';
import { chargeBeyond, type Fitting, FULLEST, pickCards } from './fit.ts';
import { cardPlaces, mayShareCards } from './together.ts';

/** Two pods that have all the labels of one rule never share a card. */
export type ExclusiveRules = readonly StringMap[];

export function fittingOf(pod: Task, rules: ExclusiveRules): Fitting {
  const wish = pod.shape.cards!;
  const matches = ({ labels }: Task, rule: StringMap): boolean =>
    Object.entries(rule).every(([key, value]) => labels[key] === value);
  const own = rules.filter((rule) => matches(pod, rule));
  const avoids = (tenant: Task): boolean =>
    (wish.apart && tenant.job === pod.job) || own.some((rule) => matches(tenant, rule));
  return { wish, pod, avoids: wish.apart || own.length > 0 ? avoids : undefined };
}

function cardsIn(node: NodeInfo, { reserved, without }: DeviceView<CardUse>): readonly Card[] {
  if (reserved.length === 0 && !without?.size) return node.cards;
  return node.cards.map(
    ({ spec, uses }) =>
      new Card(spec, [
        ...uses.filter(({ pod }) => !without?.has(pod!)),
        ...reserved.filter(({ id }) => id === spec.uuid),
      ]),
  );
}

/** What the pod's annotation says. A pod that Rota is binding may still carry one from an earlier placement. */
export function recallCards(pod: Task): CardUse[] | undefined {
  const text = pod.annotations[VGPU_IDS];
  if (text === undefined || pod.state === 'binding') return undefined;
  let expected = pod.shape.charge.get(VGPU_MEMORY) ?? 0;
  return readParts(text).map((part) => {
    const charge = chargeBeyond(part.memory, expected);
    expected = Math.max(0, expected - part.memory);
    return { kind: CARDS, pod, charge, ...part };
  });
}

export function cardKind(
  rules: ExclusiveRules,
  orderFor: (pod: Task, node: NodeInfo) => CardOrder,
): DeviceKind<CardUse> {
  return {
    name: CARDS,
    isWantedBy: ({ shape }) => shape.cards !== undefined,
    counts: (resource) => resource === VGPU_NUMBER || resource === VGPU_MEMORY || resource === VGPU_CORES,
    recall: recallCards,
    places: cardPlaces,
    mayShare: mayShareCards,
    choose(pod, node, view) {
      const [cards, fitting] = [cardsIn(node, view), fittingOf(pod, rules)];
      const { preferred = [] } = view;
      const kept: CardOrder = ({ spec }, { container }) =>
        preferred.some((use) => use.id === spec.uuid && use.container === container) ? 0 : 1;
      const first = pickCards(
        cards,
        fitting,
        view.without ? FULLEST : preferred.length > 0 ? kept : orderFor(pod, node),
      );
      // One container's choice can take the only card of the next. The filter packs them, so that must be tried too.
      const { uses, short } =
        first.short && first.uses.length > 0 ? pickCards(cards, fitting, FULLEST) : first;
      return short ? undefined : uses;
    },
  };
}
