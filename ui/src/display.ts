/** How the address says that a graph is shown, and the changes to that. */
import { useMemo } from "preact/hooks";
import { adjust, ask } from "./address";
import { arrange } from "./graph/arrange";
import { type ColumnPath, columnPath } from "./graph/columnPath";
import type { DrawingProps } from "./graph/Drawing";
import { emphasisOf } from "./graph/emphasis";
import { sceneOf } from "./graph/scene";
import type { Graph, GraphNode } from "./types";

export interface Display {
  drawing: DrawingProps;
  path: ColumnPath | null;
}

export function useDisplay(graph: Graph, address: URLSearchParams): Display {
  const wanted = address.get("node");
  const selected = wanted === "seed" ? graph.seed : graph.nodes.findIndex((node) => node.id === wanted);
  const column = address.get("column");
  const indirect = address.get("indirect");
  const path = useMemo(() => {
    const known = graph.nodes[selected]?.columns.some(([name]) => name === column);
    if (column === null || !known) return null;
    const asked = columnPath(graph, selected, column, indirect !== null && indirect !== "0");
    if (indirect !== null || asked.steps.length > 1) return asked;
    // The value of a join key goes nowhere, and a lone card would say that nothing needs it.
    const wider = columnPath(graph, selected, column, true);
    return wider.steps.some((step) => step.side === "downstream") ? wider : asked;
  }, [graph, selected, column, indirect]);

  const [cards, flips, context] = [
    address.get("cards"),
    JSON.stringify(address.getAll("flip")),
    address.has("context"),
  ];
  const arrangement = useMemo(() => {
    const flipped = new Set<string>(JSON.parse(flips));
    const isCollapsed = (node: GraphNode) =>
      (cards ? cards === "collapsed" : node.collapsed) !== flipped.has(node.id);
    return arrange(graph, sceneOf(graph, isCollapsed, path, context));
  }, [graph, cards, flips, path, context]);

  const mode = path ? "column" : address.has("critical") && graph.criticalPath.length ? "critical" : "node";
  const emphasis = useMemo(() => emphasisOf(graph, selected, mode), [graph, selected, mode]);
  return { drawing: { graph, arrangement, emphasis, selected }, path };
}

export function select(address: URLSearchParams, node: GraphNode | null, column?: string): void {
  // Going to or from a column's path draws another graph, so it is a step that Back undoes.
  const another = (column ?? null) !== address.get("column") || (column && node?.id !== address.get("node"));
  (another ? ask : adjust)({
    node: node?.id,
    column,
    panel: null,
    // Indirect edges that were turned off for one column may be all that the next has.
    ...(another && address.get("indirect") === "0" && { indirect: null }),
  });
}

export function flip(address: URLSearchParams, node: GraphNode): void {
  const others = address.getAll("flip").filter((id) => id !== node.id);
  adjust({ flip: others.length < address.getAll("flip").length ? others : [...others, node.id] });
}
