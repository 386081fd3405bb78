/** A column's path as two trees that grow from the picked column. */
import { type ColumnPath, type Step, stepKey } from "../graph/columnPath";
import { append } from "../graph/lists";

export interface Branch {
  step: Step;
  /** 0 next to the picked column. */
  depth: number;
}

/** Each step comes once, under the nearest step that leads to it. A way that carries the value comes first. */
export function branches(path: ColumnPath, side: "upstream" | "downstream"): Branch[] {
  const picked = path.steps.find((step) => step.side === "picked");
  const steps = new Map(path.steps.map((step) => [stepKey(step.node, step.column), step]));
  const next = new Map<Step, [step: Step, direct: boolean][]>();
  const link = (from: Step | undefined, to: Step | undefined, direct: boolean) => {
    const [near, far] = side === "upstream" ? [to, from] : [from, to];
    if (near && far?.side === side) append(next, near, [far, direct]);
  };
  for (const step of path.steps) {
    if (side === "upstream") link(steps.get(stepKey(step.node, null)), step, false);
    for (const [source, column, , , , direct] of step.inputs) {
      link(steps.get(stepKey(source, column)), step, direct);
      if (side === "downstream") link(steps.get(stepKey(source, null)), step, false);
    }
  }

  const children = new Map<Step | undefined, Step[]>();
  const placed = new Set(picked && [picked]);
  for (const directOnly of [true, false]) {
    for (const parent of placed) {
      for (const [step, direct] of next.get(parent) ?? []) {
        if (placed.has(step) || (directOnly && !direct)) continue;
        placed.add(step);
        append(children, parent, step);
      }
    }
  }
  for (const step of path.steps) if (step.side === side && !placed.has(step)) append(children, picked, step);

  const below = (step: Step | undefined, depth: number) =>
    (children.get(step) ?? []).map((child) => ({ step: child, depth })).reverse();
  const ordered: Branch[] = [];
  const pending = below(picked, 0);
  for (let branch = pending.pop(); branch; branch = pending.pop()) {
    ordered.push(branch);
    pending.push(...below(branch.step, branch.depth + 1));
  }
  return ordered;
}
