/**
 * Turns the server's layout into coordinates, as render/geometry.py does for files. Cards that were collapsed,
 * expanded or given rows keep their column and their order, and push their neighbours aside.
 */
import type { Graph, Layer } from "../types";
import { closeUp } from "./compact";
import { at } from "./lists";
import type { Scene, SceneCard, Wire } from "./scene";
import { type Slot, stack } from "./stack";

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** `x` is the left side and `y` the middle of the head. */
export interface PlacedCard extends SceneCard, Box {
  x: number;
  y: number;
}

export interface PlacedWire extends Wire, Box {
  path: string;
}

export interface Arrangement {
  cards: Map<number, PlacedCard>;
  wires: PlacedWire[];
  bands: { layer: Layer; x: number; width: number }[];
  bounds: Box;
}

interface Column {
  left: number;
  width: number;
  layers: Set<Layer>;
  slots: Slot[];
}

/** A point of a wire: a place in a column, and the distance from that place's middle. */
interface Stop {
  column: Column;
  slot: Slot;
  offset: number;
}

export function arrange(graph: Graph, scene: Scene): Arrangement {
  const { sizes } = graph;
  const ranks = [...new Set(scene.cards.map((card) => card.rank))].sort((a, b) => a - b);
  const columns = ranks.map((): Column => ({ left: 0, width: 0, layers: new Set(), slots: [] }));
  const placeOfRank = new Map(ranks.map((rank, place) => [rank, place]));
  const heads: (Stop & { place: number })[] = [];
  for (const card of scene.cards) {
    const place = placeOfRank.get(card.rank) ?? 0;
    const column = at(columns, place);
    const margin = card.collapsed ? 0 : sizes.cardMargin;
    const above = (card.collapsed ? sizes.circle : sizes.card) / 2 + margin;
    const slot = { y: card.node.y, above, below: card.below + margin };
    column.width = Math.max(column.width, card.width);
    column.layers.add(card.node.layer);
    column.slots.push(slot);
    heads[card.index] = { column, slot, offset: 0, place };
  }
  let left = 0;
  for (const [place, column] of columns.entries()) {
    const leadsToCards = column.width === sizes.circle && columns[place + 1]?.width !== sizes.circle;
    column.left = left;
    left += column.width + (leadsToCards ? sizes.columnGap : sizes.wideColumnGap);
  }

  const lanes = new Map<string, Stop>();
  const routes = scene.wires.map(({ from, to }): Stop[] => {
    const [start, end, source] = [at(heads, from.card), at(heads, to.card), at(graph.nodes, from.card)];
    const stops: Stop[] = [{ ...start, offset: from.offset }];
    for (let place = start.place + 1; place < end.place; place++) {
      const planned = scene.compact ? undefined : source.lane[at(ranks, place) - source.rank - 1];
      const y = planned ?? (from.offset ? source.y : undefined);
      if (y === undefined) break;
      const key = [from.card, from.offset, place].join();
      const lane = lanes.get(key) ?? {
        column: at(columns, place),
        slot: { y: y + from.offset / 1000, above: 0, below: 0 },
        offset: 0,
      };
      if (!lanes.has(key)) lane.column.slots.push(lane.slot);
      lanes.set(key, lane);
      stops.push(lane);
    }
    return [...stops, { ...end, offset: to.offset }];
  });
  if (scene.cards.every((card) => card.collapsed)) {
    for (const slot of columns.flatMap((column) => column.slots)) slot.y /= 2;
  }
  for (const column of columns) stack(column.slots.sort((a, b) => a.y - b.y));
  if (scene.compact)
    closeUp(
      columns.map((column) => column.slots),
      routes,
    );

  const cards = new Map<number, PlacedCard>();
  for (const card of scene.cards) {
    const { column, slot } = at(heads, card.index);
    const width = card.collapsed ? card.width : column.width;
    const x = column.left + (column.width - width) / 2;
    const box = { left: x, top: slot.y - slot.above, right: x + width, bottom: slot.y + slot.below };
    cards.set(card.index, { ...card, ...box, width, x, y: slot.y });
  }
  const wires = scene.wires.map((wire, index) => {
    const [start, end] = [cards.get(wire.from.card), cards.get(wire.to.card)] as [PlacedCard, PlacedCard];
    return { ...wire, ...routed(at(routes, index), start, end, sizes.card) };
  });
  return { cards, wires, bands: bandsOf(columns), bounds: boundsOf(columns) };
}

function routed(stops: Stop[], start: PlacedCard, end: PlacedCard, cardHeight: number) {
  const ys = stops.map((stop) => stop.slot.y + stop.offset);
  const [first, last] = [at(stops, 0).column, at(stops, stops.length - 1).column];
  const [firstY, lastY] = [at(ys, 0), at(ys, ys.length - 1)];
  const arrow = `H${end.x - 1}m-5 -3.5l5 3.5l-5 3.5`;
  const box = {
    left: Math.min(start.left, end.left),
    right: Math.max(start.right, end.right),
    top: Math.min(...ys),
    bottom: Math.max(...ys),
  };
  if (last.left <= first.left) {
    const below = Math.max(...[start, end].map((card) => card.y + Math.max(card.below, cardHeight / 2))) + 8;
    const out = `M${start.right} ${firstY}C${start.right + 24} ${firstY} ${start.right + 24} ${below} ${start.right} ${below}`;
    const back = `C${end.x - 28} ${below} ${end.x - 28} ${lastY} ${end.x - 8} ${lastY}`;
    return { ...box, path: `${out}H${end.x - 8}${back}${arrow}` };
  }
  let x = first.left + first.width;
  let path = `M${start.right} ${firstY}H${x}`;
  for (const [index, { column }] of stops.slice(1, -1).entries()) {
    path += curve(x, at(ys, index), column.left, at(ys, index + 1));
    x = column.left + column.width;
    path += `H${x}`;
  }
  return { ...box, path: path + curve(x, at(ys, ys.length - 2), last.left - 8, lastY) + arrow };
}

function curve(x1: number, y1: number, x2: number, y2: number): string {
  const middle = (x1 + x2) / 2;
  return `C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
}

function bandsOf(columns: Column[]): Arrangement["bands"] {
  if (columns.some((column) => column.layers.size > 1)) return [];
  const bands: Arrangement["bands"] = [];
  for (const { layers, left, width } of columns) {
    const [layer, last] = [at([...layers], 0), bands.at(-1)];
    if (last?.layer === layer) last.width = left + width - last.x;
    else bands.push({ layer, x: left, width });
  }
  return bands;
}

/** With room for the bands and their titles. */
function boundsOf(columns: Column[]): Box {
  const bounds = { left: -32, top: Infinity, right: 0, bottom: -Infinity };
  for (const { left, width, slots } of columns) {
    bounds.right = left + width + 32;
    for (const slot of slots) {
      bounds.top = Math.min(bounds.top, slot.y - slot.above - 40);
      bounds.bottom = Math.max(bounds.bottom, slot.y + slot.below + 10);
    }
  }
  return bounds;
}
