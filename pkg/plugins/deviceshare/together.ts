/** Which members of a gang the cards of an empty node could serve at once. A node's sums miss how it is divided. */
import type { CardRequest, CardSpec } from '../../api/vgpu.ts';
import { Card, type CardWish } from '../../model/cards.ts';
import { partsThatFit } from '../../model/gpus.ts';
import type { NodeInfo } from '../../model/node.ts';
import { byCores, type Shape } from '../../model/shape.ts';
import { FULLEST, isAllowed, pickCards } from './fit.ts';

/** Past this, `mayShareCards` gives up and says yes. */
const MAX_STEPS = 500;

/** The card with one more part on it. Undefined if it has no room for that. */
function withPart(card: Card, wish: CardWish, request: CardRequest): Card | undefined {
  const part = { ...wish, requests: [{ ...request, number: 1 }] };
  const { short, cards } = pickCards([card], { wish: part }, FULLEST);
  return short ? undefined : cards[0];
}

function partsOn(spec: CardSpec, wish: CardWish, request: CardRequest): number {
  const parts = isAllowed(spec, wish) ? partsThatFit(new Card(spec), request) : 0;
  return wish.apart ? Math.min(1, parts) : parts;
}

export function cardPlaces({ cards: wish }: Shape, node: NodeInfo): number {
  let places = Infinity;
  for (const request of wish?.requests ?? []) {
    const parts = node.cards.map(({ spec }) => partsOn(spec, wish!, request));
    // A container's cards differ, so no card gives more parts than there are pods.
    const servedOf = (pods: number): number =>
      Math.floor(parts.reduce((sum, count) => sum + Math.min(count, pods), 0) / request.number);
    places = Math.min(places, servedOf(Infinity));
    while (servedOf(places) < places) places = servedOf(places);
  }
  return places;
}

export function mayShareCards(shapes: readonly Shape[], node: NodeInfo): boolean {
  const wishes = shapes.toSorted(byCores).flatMap(({ cards }) => cards ?? []);
  const parts = wishes.flatMap((wish) =>
    wish.requests.flatMap((request) =>
      Array.from({ length: request.number }, (_, nth) => ({ wish, request, nth })),
    ),
  );
  let steps = 0;
  const pack = (cards: readonly Card[], index: number, last: number): boolean => {
    const part = parts[index];
    if (!part || ++steps > MAX_STEPS) return true;
    return cards.some((card, at) => {
      const next = (part.nth === 0 || at > last) && withPart(card, part.wish, part.request);
      return !!next && pack(cards.with(at, next), index + 1, at);
    });
  };
  const empty = node.cards.map(({ spec }) => new Card(spec));
  return wishes.length < 2 || pack(empty, 0, -1);
}
