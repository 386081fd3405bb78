/** Details as Markdown. Every name goes in a code span, where nothing in it is markup. */
import { type ColumnPath, ruleOf, type Step } from "../graph/columnPath";
import { at } from "../graph/lists";
import { ALL_ROWS } from "../graph/scene";
import type { Graph, GraphNode, Warning } from "../types";

export function nodeMarkdown(node: GraphNode, isSeed: boolean): string {
  const sections: [string, string[]][] = [
    ...Object.entries(node.sections).map(([title, facts]): [string, string[]] => [
      title,
      Object.entries(facts).map(([label, value]) => `- **${label}:** ${code(value)}`),
    ]),
    ["Load time", node.load ? [code(node.load.explanation)] : []],
    [
      "Columns",
      node.columns.map(
        ([name, type, rule]) =>
          `- ${code(name)}${type ? ` ${code(type)}` : ""}${rule ? ` = ${code(rule)}` : ""}`,
      ),
    ],
    ["SQL", node.sql ? [`${fence(node.sql, 3)}sql`, node.sql, fence(node.sql, 3)] : []],
    ["Warnings", node.warnings.map(warningLine)],
  ];
  const filled = sections
    .filter(([, lines]) => lines.length)
    .map(([title, lines]) => `## ${title}\n\n${lines.join("\n")}`);
  return `${[`# ${code(node.name)}`, `${node.kind} · ${node.layer}${isSeed ? " · seed" : ""}`, ...filled].join("\n\n")}\n`;
}

export function pathMarkdown(graph: Graph, title: string, path: ColumnPath, doubts: string[]): string {
  const lines = path.steps.map((step) => {
    const table = at(graph.nodes, step.node).name;
    const name = step.column === null ? `${code(table)}, ${ALL_ROWS}` : code(`${table}.${step.column}`);
    const rule = ruleOf(graph, step);
    const inputs = step.inputs.map(([source, column]) => code(`${sourceName(graph, source)}.${column}`));
    const ways = waysOf(step).map((way) => `, in ${code(way)}`);
    const from = inputs.length ? `, from ${[...new Set(inputs)].join(", ")}` : "";
    return `- ${name}${rule ? ` = ${code(rule)}` : ""}${from}${ways.join("")}${step.direct ? "" : " (indirect)"}`;
  });
  const warnings = [
    ...warningsOn(graph, path).map(warningLine),
    ...doubts.map((doubt) => `- ${code(doubt)}`),
  ];
  if (warnings.length) lines.push("", "## Warnings", "", ...warnings);
  return `# ${code(title)}\n\nIts path within the view ${code(graph.title)}.\n\n${lines.join("\n")}\n`;
}

/** Those of the path's tables, each once. */
export function warningsOn(graph: Graph, path: ColumnPath): Warning[] {
  const all = [...new Set(path.steps.map((step) => step.node))].flatMap(
    (node) => at(graph.nodes, node).warnings,
  );
  return [...new Map(all.map((warning) => [warning.code + warning.message, warning])).values()];
}

const warningLine = (warning: Warning) => `- ${code(`${warning.code}: ${warning.message}`)}`;

/** The pipelines and transforms through which the step's inputs come. */
export function waysOf(step: Step): string[] {
  return [...new Set(step.inputs.flatMap((flow) => flow[7] ?? []))];
}

export function sourceName(graph: Graph, source: number | string): string {
  return typeof source === "string" ? source : at(graph.nodes, source).name;
}

function code(text: string): string {
  const line = text.replace(/\s+/g, " ");
  return line.includes("`") ? `${fence(line, 1)} ${line} ${fence(line, 1)}` : `\`${line}\``;
}

function fence(text: string, least: number): string {
  return "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)));
}
