/** Which cards and wires are drawn, and how large each card is. */
import type { Graph, GraphNode } from "../types";
import { type ColumnPath, ruleOf, type Step, stepKey } from "./columnPath";
import { withCloserRanks } from "./compact";
import { append, at } from "./lists";

export interface Row {
  step: Step;
  label: string;
  rule: string | null;
  /** The texts are drawn at these widths, as a font's own change with the zoom. */
  labelWidth: number;
  ruleWidth: number;
  /** From the middle of the card's head. */
  top: number;
  height: number;
}

export interface SceneCard {
  index: number;
  node: GraphNode;
  rank: number;
  collapsed: boolean;
  width: number;
  /** How far the card reaches under the middle of its head. */
  below: number;
  rows: Row[];
}

/** Where a wire meets a card: `offset` is from the middle of the card's head. */
export interface Port {
  card: number;
  offset: number;
}

export interface Wire {
  from: Port;
  to: Port;
  kind: "edge" | "bridged" | "flow" | "indirect";
  /** Where the server lets it pass the columns between its ends. */
  lane?: number[];
}

export interface Scene {
  cards: SceneCard[];
  wires: Wire[];
  /** Most of the graph is left out, so what remains should close up. */
  compact: boolean;
}

export const ALL_ROWS = "which rows it has";
const NAME_CHARACTER = 7.9;
const RULE_CHARACTER = 6.7;
const ROW_MARGINS = 30;
const WIDEST_ROW = 260;

export function sceneOf(
  graph: Graph,
  isCollapsed: (node: GraphNode) => boolean,
  path: ColumnPath | null,
  keepOthers: boolean,
): Scene {
  const stepsByNode = new Map<number, Step[]>();
  for (const step of path?.steps ?? []) append(stepsByNode, step.node, step);
  const compact = path !== null && !keepOthers;
  const cards = graph.nodes.flatMap((node, index): SceneCard[] => {
    const steps = stepsByNode.get(index);
    if (steps) return [withRows(graph, index, steps)];
    if (compact) return [];
    const collapsed = isCollapsed(node);
    const [width, below] = collapsed
      ? [graph.sizes.circle, graph.sizes.circle / 2]
      : [node.width, belowName(graph, node)];
    return [{ index, node, rank: node.rank, collapsed, width, below, rows: [] }];
  });
  const edges = (compact ? [] : graph.edges).map(
    ([source, target, bridged], index): Wire => ({
      from: { card: source, offset: 0 },
      to: { card: target, offset: 0 },
      kind: bridged ? "bridged" : "edge",
      lane: graph.lanes[index],
    }),
  );
  const wires = [...edges, ...(path ? flowWires(cards, path) : [])];
  return { cards: compact ? withCloserRanks(cards, wires) : cards, wires, compact };
}

const belowName = ({ sizes }: Graph, node: GraphNode) =>
  sizes.card / 2 + sizes.line * (node.title.length - 1);

function withRows(graph: Graph, index: number, steps: Step[]): SceneCard {
  const node = at(graph.nodes, index);
  let top = belowName(graph, node);
  let width = node.width;
  const rows = steps.map((step): Row => {
    const label = clipped(step.column ?? ALL_ROWS, NAME_CHARACTER);
    const fullRule = step.direct ? ruleOf(graph, step) : null;
    const rule = fullRule && clipped(fullRule.replace(/\s+/g, " "), RULE_CHARACTER);
    const labelWidth = Math.round(label.length * (step.column === null ? RULE_CHARACTER : NAME_CHARACTER));
    const ruleWidth = Math.round((rule?.length ?? 0) * RULE_CHARACTER);
    const row = { step, label, rule, labelWidth, ruleWidth, top, height: rule ? 37 : 21 };
    width = Math.max(width, labelWidth + ROW_MARGINS, ruleWidth + ROW_MARGINS);
    top += row.height + 3;
    return row;
  });
  return { index, node, rank: node.rank, collapsed: false, width: Math.round(width), below: top + 4, rows };
}

function clipped(text: string, characterWidth: number): string {
  const room = Math.floor((WIDEST_ROW - ROW_MARGINS) / characterWidth);
  return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}

function flowWires(cards: SceneCard[], path: ColumnPath): Wire[] {
  const ports = new Map<string, Port & { direct: boolean }>();
  for (const card of cards) {
    for (const { step, top, height } of card.rows) {
      ports.set(stepKey(card.index, step.column), {
        card: card.index,
        offset: top + height / 2,
        direct: step.direct,
      });
    }
  }
  const wires = new Map<string, Wire>();
  for (const [source, sourceColumn, target, targetColumn, , direct] of path.flows) {
    // A filter bears on every column of its table; those leave from the one row that stands for them all.
    const from = ports.get(stepKey(source, sourceColumn)) ?? ports.get(stepKey(source, null));
    const to = ports.get(stepKey(target, targetColumn));
    if (!from || !to) continue;
    const key = [from.card, from.offset, to.card, to.offset].join();
    const kind = direct && from.direct && to.direct ? "flow" : "indirect";
    if (wires.get(key)?.kind !== "flow") wires.set(key, { from, to, kind });
  }
  return [...wires.values()];
}
