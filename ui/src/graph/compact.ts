/** Closes up the few cards of a column's path, which the server laid out among many. */
import { append, at } from "./lists";
import type { SceneCard, Wire } from "./scene";
import { type Slot, stack } from "./stack";

const SWEEPS = 12;
/** A column of cards that is taller than this is dealt out over several. */
const TALLEST = 480;
const MOST_PARTS = 3;
const HEAD_AND_GAP = 45;

/** Each card goes as far left as its inputs and its layer allow; one with no input, next to its reader. */
export function withCloserRanks(cards: SceneCard[], wires: Wire[]): SceneCard[] {
  const inputs = new Map<number, number[]>();
  const readers = new Map<number, number[]>();
  for (const { from, to } of wires) {
    append(inputs, to.card, from.card);
    append(readers, from.card, to.card);
  }
  const ranks = new Map<number, number>();
  const inOrder = cards.toSorted((a, b) => a.rank - b.rank);
  const inBands = new Set(inOrder.map((card) => card.node.layer)).size === runsOf(inOrder).length;
  let first = 0;
  for (const run of inBands ? runsOf(inOrder) : [inOrder]) {
    let last = first;
    for (const { index } of run) {
      const rank = Math.max(first, ...(inputs.get(index) ?? []).map((input) => (ranks.get(input) ?? -1) + 1));
      ranks.set(index, rank);
      last = Math.max(last, rank);
    }
    for (const { index } of run.filter((card) => !inputs.has(card.index))) {
      const next = (readers.get(index) ?? []).map((reader) => (ranks.get(reader) ?? Infinity) - 1);
      ranks.set(index, Math.max(first, Math.min(last, ...next)));
    }
    first = last + 1;
  }
  const columns = new Map<number, SceneCard[]>();
  for (const card of inOrder) append(columns, ranks.get(card.index) ?? 0, card);
  return [...columns].flatMap(([rank, column]) => {
    const height = column.reduce((sum, card) => sum + card.below + HEAD_AND_GAP, 0);
    const parts = Math.min(Math.ceil(height / TALLEST), MOST_PARTS);
    let above = 0;
    return column.map((card) => {
      const part = Math.floor(((above + card.below / 2) / height) * parts);
      above += card.below + HEAD_AND_GAP;
      return { ...card, rank: rank * MOST_PARTS + part };
    });
  });
}

function runsOf(cards: SceneCard[]): SceneCard[][] {
  const runs: SceneCard[][] = [];
  for (const card of cards) {
    const run = runs.at(-1);
    if (run?.[0]?.node.layer === card.node.layer) run.push(card);
    else runs.push([card]);
  }
  return runs;
}

/** Draws each thing towards those that it is wired to, a column at a time, sweeping to and fro. */
export function closeUp(columns: Slot[][], routes: { slot: Slot; offset: number }[][]): void {
  type Pulls = Map<Slot, [other: Slot, distance: number][]>;
  const [fromLeft, fromRight]: [Pulls, Pulls] = [new Map(), new Map()];
  for (const stops of routes) {
    for (const [index, stop] of stops.slice(1).entries()) {
      const before = at(stops, index);
      append(fromLeft, stop.slot, [before.slot, before.offset - stop.offset]);
      append(fromRight, before.slot, [stop.slot, stop.offset - before.offset]);
    }
  }
  for (const slots of columns) {
    for (const slot of slots) slot.y = 0;
    stack(slots);
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const [near, far] = sweep % 2 ? [fromLeft, fromRight] : [fromRight, fromLeft];
    for (const slots of sweep % 2 ? columns : columns.toReversed()) {
      for (const slot of slots) {
        const pulls = near.get(slot) ?? far.get(slot) ?? [[slot, 0]];
        slot.y = pulls.reduce((sum, [other, distance]) => sum + other.y + distance, 0) / pulls.length;
      }
      // Wires meet a card at its rows, so those say where it is among the others.
      const middle = (slot: Slot) => slot.y + (slot.above + slot.below) / 2;
      stack(slots.sort((a, b) => middle(a) - middle(b)));
    }
  }
}
