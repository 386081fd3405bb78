import type { Graph } from "../types";
import { append } from "./lists";

/** The node and all that is upstream, or downstream, of it. */
export function reach(graph: Graph, start: number, direction: "upstream" | "downstream"): Set<number> {
  const next = new Map<number, number[]>();
  for (const [source, target] of graph.edges) {
    if (direction === "upstream") append(next, target, source);
    else append(next, source, target);
  }
  const reached = new Set([start]);
  for (const node of reached) for (const neighbour of next.get(node) ?? []) reached.add(neighbour);
  return reached;
}
