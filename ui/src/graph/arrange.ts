/**
 * Turns the server's layout into coordinates, as render/geometry.py does for files. Cards that were collapsed,
 * expanded or given rows keep their column and their order, and push their neighbours aside.
 */
import type { Graph, Layer } from "../types";
import { closeUp } from "./compact";
import { append, at } from "./lists";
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

const MOST_EXTRA_GAP = 80;
/** A wire starts under a circle, as that of a job is drawn smaller than its place. */
const DOT_INSET = 6;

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

  const lanes = new Map<string, Stop>();
  const routes = scene.wires.map(({ from, to, lane: plan }): Stop[] => {
    const [start, end, source] = [at(heads, from.card), at(heads, to.card), at(graph.nodes, from.card)];
    const stops: Stop[] = [{ ...start, offset: from.offset }];
    for (let place = start.place + 1; place < end.place; place++) {
      const planned = plan?.[at(ranks, place) - source.rank - 1];
      const y = planned ?? (from.offset ? source.y : undefined);
      if (y === undefined) break;
      const key = [from.card, from.offset, place, y].join();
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

  const heights = routes.map((stops) => stops.map((stop) => stop.slot.y + stop.offset));
  placeColumns(columns, routes, heights, sizes);

  const cards = new Map<number, PlacedCard>();
  for (const card of scene.cards) {
    const { column, slot } = at(heads, card.index);
    const width = card.collapsed ? card.width : column.width;
    const x = column.left + (column.width - width) / 2;
    const box = { left: x, top: slot.y - slot.above, right: x + width, bottom: slot.y + slot.below };
    cards.set(card.index, { ...card, ...box, width, x, y: slot.y });
  }
  spreadEnds(scene.wires, heights, cards);
  const wires = scene.wires.map((wire, index) => {
    const [start, end] = [cards.get(wire.from.card), cards.get(wire.to.card)] as [PlacedCard, PlacedCard];
    return { ...wire, ...routed(at(routes, index), at(heights, index), start, end, sizes) };
  });
  return { cards, wires, bands: bandsOf(columns), bounds: boundsOf(columns) };
}

/** The further wires climb between two columns, the wider the gap: steep ones would run together. */
function placeColumns(columns: Column[], routes: Stop[][], heights: number[][], sizes: Graph["sizes"]): void {
  const places = new Map(columns.map((column, place) => [column, place]));
  const climbs = columns.map(() => 0);
  for (const [index, stops] of routes.entries()) {
    const [first = 0, last = 0] = [0, stops.length - 1].map((end) => places.get(at(stops, end).column));
    const ys = at(heights, index);
    for (let step = 0; first < last && step < ys.length - 1; step++) {
      climbs[first + step] = Math.max(at(climbs, first + step), Math.abs(at(ys, step + 1) - at(ys, step)));
    }
  }
  let left = 0;
  for (const [place, column] of columns.entries()) {
    const leadsToCards = column.width === sizes.circle && columns[place + 1]?.width !== sizes.circle;
    column.left = left;
    left += column.width + (leadsToCards ? sizes.columnGap : sizes.wideColumnGap);
    left += Math.min(Math.floor(at(climbs, place) / 5), MOST_EXTRA_GAP);
  }
}

/** Moves apart the edges that meet one side of a card, in the order in which they come. */
function spreadEnds(wires: Wire[], heights: number[][], cards: Map<number, PlacedCard>): void {
  for (const [end, beside] of [
    ["from", 1],
    ["to", -2],
  ] as const) {
    const sides = new Map<number, number[][]>();
    for (const [index, { [end]: port }] of wires.entries()) {
      if (!port.offset && !cards.get(port.card)?.collapsed) append(sides, port.card, at(heights, index));
    }
    for (const side of sides.values()) {
      const step = Math.min(4, Math.floor(18 / Math.max(side.length - 1, 1)));
      for (const [place, ys] of side.sort((a, b) => (a.at(beside) ?? 0) - (b.at(beside) ?? 0)).entries()) {
        const index = end === "from" ? 0 : ys.length - 1;
        ys[index] = at(ys, index) + (2 * place - side.length + 1) * step;
      }
    }
  }
}

function routed(stops: Stop[], ys: number[], start: PlacedCard, end: PlacedCard, sizes: Graph["sizes"]) {
  const [first, last] = [at(stops, 0).column, at(stops, stops.length - 1).column];
  const backward = last.left <= first.left;
  const [firstY, lastY] = backward
    ? [start.y + at(stops, 0).offset, end.y + at(stops, 1).offset]
    : [at(ys, 0), at(ys, ys.length - 1)];
  const arrow = `H${end.x - 1}m-5 -3.5l5 3.5l-5 3.5`;
  const box = {
    left: Math.min(start.left, end.left),
    right: Math.max(start.right, end.right),
    top: Math.min(...ys),
    bottom: Math.max(...ys),
  };
  if (backward) {
    const below = Math.max(...[start, end].map((card) => card.y + Math.max(card.below, sizes.card / 2))) + 8;
    const out = `M${start.right} ${firstY}C${start.right + 24} ${firstY} ${start.right + 24} ${below} ${start.right} ${below}`;
    const back = `C${end.x - 28} ${below} ${end.x - 28} ${lastY} ${end.x - 8} ${lastY}`;
    return { ...box, path: `${out}H${end.x - 8}${back}${arrow}` };
  }
  let x = first.left + first.width;
  let path = `M${start.right - (start.collapsed ? DOT_INSET : 0)} ${firstY}H${x}`;
  for (const [index, { column }] of stops.slice(1, -1).entries()) {
    path += curve(x, at(ys, index), column.left, at(ys, index + 1));
    x = column.left + column.width;
    path += `H${x}`;
  }
  const y = at(ys, ys.length - 2);
  if (last.width === sizes.circle && end.node.kind === "job") {
    return { ...box, path: path + spoke(x, y, end.x + sizes.circle / 2, end.y) };
  }
  return { ...box, path: path + curve(x, y, last.left - 8, lastY) + arrow };
}

/** Each wire comes at a job's circle from its own direction. */
function spoke(x1: number, y1: number, x2: number, y2: number): string {
  const middle = (x1 + x2) / 2;
  return `C${middle} ${y1} ${middle} ${y2 + Math.floor((y1 - y2) / 3)} ${x2} ${y2}`;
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
