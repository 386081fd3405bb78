/** What lights up and what fades: a column's path, the critical path, or both sides of the selected node. */
import type { Graph } from "../types";
import { reach } from "./reach";
import type { SceneCard, Wire } from "./scene";

export interface Emphasis {
  card: (card: SceneCard) => string;
  wire: (wire: Wire) => string;
}

export function emphasisOf(graph: Graph, selected: number, mode: "column" | "critical" | "node"): Emphasis {
  const dimUnless = (lit: boolean) => (lit ? "" : "dimmed");
  if (mode === "column") {
    return {
      card: (card) => dimUnless(card.rows.length > 0),
      wire: (wire) => dimUnless(wire.kind === "flow" || wire.kind === "indirect"),
    };
  }
  if (mode === "critical") {
    const step = new Map(graph.criticalPath.map((node, position) => [node, position]));
    return {
      card: (card) => dimUnless(step.has(card.index) || card.index === selected),
      wire: ({ from, to }) => (step.get(to.card) === (step.get(from.card) ?? -2) + 1 ? "critical" : "dimmed"),
    };
  }
  if (selected < 0) return { card: () => "", wire: () => "" };
  const [upstream, downstream] = [reach(graph, selected, "upstream"), reach(graph, selected, "downstream")];
  return {
    card: (card) => dimUnless(upstream.has(card.index) || downstream.has(card.index)),
    wire: ({ from, to }) =>
      upstream.has(to.card) ? "upstream" : downstream.has(from.card) ? "downstream" : "dimmed",
  };
}
