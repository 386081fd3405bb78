/** One column's way through the view. It is walked here so that an offline file can do it too. */
import type { Flow, Graph } from "../types";
import { append, at } from "./lists";

/** A column on the path. A null `column` stands for the table's rows, as a join or filter decides them. */
export interface Step {
  node: number;
  column: string | null;
  /** The value itself flows between here and the picked column. */
  direct: boolean;
  side: "upstream" | "picked" | "downstream";
  /** The edges of the path that end here. */
  inputs: Flow[];
}

export interface ColumnPath {
  /** From the sources to the marts. */
  steps: Step[];
  flows: Flow[];
  /** Tables that feed the path and are not in the view. */
  outside: string[];
  withIndirect: boolean;
}

export const stepKey = (node: number | string, column: string | null) => JSON.stringify([node, column]);

export function columnPath(graph: Graph, node: number, column: string, withIndirect: boolean): ColumnPath {
  const into = new Map<string, Flow[]>();
  const outOf = new Map<string, Flow[]>();
  for (const flow of graph.flows) {
    append(into, stepKey(flow[2], flow[3]), flow);
    append(outOf, stepKey(flow[0], flow[1]), flow);
    append(outOf, stepKey(flow[0], null), flow);
  }
  const picked: Step = { node, column, direct: true, side: "picked", inputs: [] };
  const steps = new Map([[stepKey(node, column), picked]]);
  const followed = new Set<Flow>();

  const walk = (side: "upstream" | "downstream", directOnly: boolean) => {
    const seen = new Map([[stepKey(node, column), picked]]);
    for (const [key, step] of seen) {
      const rows = step.column === null ? [] : (into.get(stepKey(step.node, null)) ?? []);
      for (const flow of side === "upstream" ? [...(into.get(key) ?? []), ...rows] : (outOf.get(key) ?? [])) {
        if (directOnly && !flow[5]) continue;
        followed.add(flow);
        const [next, name] = side === "upstream" ? [flow[0], flow[1]] : [flow[2], flow[3]];
        if (typeof next === "string") continue;
        const nextKey = stepKey(next, name);
        const found = steps.get(nextKey) ?? {
          node: next,
          column: name,
          direct: directOnly,
          side,
          inputs: [],
        };
        steps.set(nextKey, found);
        seen.set(nextKey, found);
      }
    }
  };
  for (const directOnly of withIndirect ? [true, false] : [true]) {
    walk("upstream", directOnly);
    walk("downstream", directOnly);
  }

  const outside = new Set<string>();
  for (const flow of followed) {
    const [source, , target, name] = flow;
    const key = stepKey(target, name);
    const step = steps.get(key) ?? {
      node: target,
      column: name,
      direct: false,
      side: "upstream",
      inputs: [],
    };
    steps.set(key, step);
    step.inputs.push(flow);
    if (typeof source === "string") outside.add(source);
  }
  return {
    steps: [...steps.values()].sort((a, b) => inDrawingOrder(graph, a, b)),
    flows: [...followed],
    outside: [...outside],
    withIndirect,
  };
}

/** How the step's column is filled, unless it is a plain copy. */
export function ruleOf(graph: Graph, step: Step): string | null {
  const direct = step.inputs.filter((flow) => flow[5]);
  if (direct.length > 0 && direct.every((flow) => flow[4] === "IDENTITY")) return null;
  const own = at(graph.nodes, step.node).columns.find(([name]) => name === step.column)?.[2];
  return own ?? direct.find((flow) => flow[6])?.[6] ?? null;
}

/** For a column that is only a copy of a copy and so on, the step whose formula makes its value. */
export function computedAt(graph: Graph, path: ColumnPath, copy: Step): Step | undefined {
  const steps = new Map(path.steps.map((step) => [stepKey(step.node, step.column), step]));
  const passed = new Set([copy]);
  for (const step of passed) {
    if (ruleOf(graph, step)) return step === copy ? undefined : step;
    const [only, ...others] = step.inputs.filter((flow) => flow[5]);
    const source = only?.[4] === "IDENTITY" && others.length === 0 && steps.get(stepKey(only[0], only[1]));
    if (source) passed.add(source);
  }
  return undefined;
}

function inDrawingOrder(graph: Graph, a: Step, b: Step): number {
  const [first, second] = [at(graph.nodes, a.node), at(graph.nodes, b.node)];
  const position = (step: Step) => first.columns.findIndex(([name]) => name === step.column);
  return (
    first.rank - second.rank ||
    first.y - second.y ||
    Number(b.direct) - Number(a.direct) ||
    position(a) - position(b)
  );
}
