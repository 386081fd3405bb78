import type { Arrangement, PlacedCard } from "./arrange";

/** Left and right follow a wire; up and down stay in the column. */
export function neighbour(arrangement: Arrangement, from: PlacedCard, key: string): PlacedCard | undefined {
  const wired = new Set<number>();
  for (const wire of arrangement.wires) {
    if (key === "ArrowLeft" && wire.to.card === from.index) wired.add(wire.from.card);
    if (key === "ArrowRight" && wire.from.card === from.index) wired.add(wire.to.card);
  }
  const sign = { ArrowUp: -1, ArrowDown: 1 }[key] ?? 0;
  const distance = (card: PlacedCard) => Math.hypot(card.x - from.x, card.y - from.y);
  return [...arrangement.cards.values()]
    .filter((card) => wired.has(card.index) || (card.rank === from.rank && (card.y - from.y) * sign > 0))
    .sort((a, b) => distance(a) - distance(b))[0];
}
