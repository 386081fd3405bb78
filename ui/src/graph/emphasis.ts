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
  const own = ownWires(graph, selected);
  return {
    card: (card) => dimUnless(upstream.has(card.index) || downstream.has(card.index)),
    wire: (wire) => {
      const side = upstream.has(wire.to.card) ? "upstream" : downstream.has(wire.from.card) && "downstream";
      return side ? `${side} ${own(wire) ? "own" : "far"}` : "dimmed";
    },
  };
}

/** Tells on which side of a node a wire is its own: as far as the next table, so through a job. */
export function ownWires(graph: Graph, node: number): (wire: Wire) => "upstream" | "downstream" | null {
  const [writers, readers] = [new Set([node]), new Set([node])];
  for (const [source, target] of graph.edges) {
    if (target === node && graph.nodes[source]?.kind === "job") writers.add(source);
    if (source === node && graph.nodes[target]?.kind === "job") readers.add(target);
  }
  return ({ from, to }) => (writers.has(to.card) ? "upstream" : readers.has(from.card) ? "downstream" : null);
}
