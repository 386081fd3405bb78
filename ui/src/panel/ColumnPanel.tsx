import { adjust, useAddress } from "../address";
import { CopyButton, Link, Shortened, Toggle } from "../controls";
import { select } from "../display";
import { type ColumnPath, ruleOf, type Step } from "../graph/columnPath";
import { at } from "../graph/lists";
import { reach } from "../graph/reach";
import { ALL_ROWS } from "../graph/scene";
import { Icon, KindTile } from "../Icon";
import { Warnings } from "../Trouble";
import type { Graph, GraphNode } from "../types";
import { ImpactList } from "./ImpactList";
import { pathMarkdown, sourceName, waysOf } from "./markdown";
import { Panel } from "./Panel";

/** The most that Hop's own editor allows. */
const WHOLE_DEPTH = 20;

interface Props {
  graph: Graph;
  node: GraphNode;
  path: ColumnPath;
  question: string;
  mayExplore: boolean;
}

export function ColumnPanel({ graph, node, path, question, mayExplore }: Props) {
  const address = useAddress();
  const column = address.get("column") ?? "";
  const tables = [...new Set(path.steps.map((step) => at(graph.nodes, step.node)))];
  const { direction, depth, layers } = graph.question;
  const whole =
    graph.nodes[graph.seed] === node &&
    direction === "BOTH" &&
    depth >= WHOLE_DEPTH &&
    (layers.length === 0 || graph.layers.every((layer) => layers.includes(layer)));
  const indirect = path.steps.filter((step) => !step.direct);
  const start = graph.nodes.indexOf(node);
  const related = new Set([...reach(graph, start, "upstream"), ...reach(graph, start, "downstream")]);
  const untraced = graph.untraced
    .filter((index) => related.has(index))
    .map((index) => at(graph.nodes, index))
    .filter((each) => each.kind === "dataset");
  const cut = [...related]
    .map((index) => at(graph.nodes, index))
    .some((each) => each.cutUpstream + each.cutDownstream > 0);
  const setFlag = (name: string) => (on: boolean) => adjust({ [name]: on ? "1" : null, at: null });
  const wholePath = { ...node.target, direction: "BOTH", depth: `${WHOLE_DEPTH}`, node: "seed", column };
  return (
    <Panel
      title={column}
      subtitle={`Column of ${node.name}`}
      tile={<KindTile kind="column" layer={node.layer} />}
      onClose={() => select(address, null)}
    >
      <div class="buttons small">
        <button type="button" onClick={() => select(address, node)}>
          <Icon name="back" />
          All columns
        </button>
        <Toggle
          title="Joins, filters, groupings and windows"
          on={address.has("indirect")}
          onChange={setFlag("indirect")}
        >
          Indirect edges
        </Toggle>
        <Toggle on={address.has("context")} onChange={setFlag("context")}>
          Other tables
        </Toggle>
        <CopyButton
          label="Copy as Markdown"
          text={() => pathMarkdown(graph, `${node.name}.${column}`, path)}
        />
      </div>
      <Warnings warnings={tables.flatMap((table) => table.warnings)} />
      {path.outside.length > 0 && (
        <p class="warning">The path also comes from {path.outside.join(", ")}, which this view leaves out.</p>
      )}
      {cut && <p class="warning">It may go on beyond the view's depth.</p>}
      {untraced.length > 0 && (
        <p class="warning">
          The path may be incomplete: column lineage is missing for{" "}
          {untraced.map((each) => each.name).join(", ")}.
        </p>
      )}
      <Steps graph={graph} steps={path.steps.filter((step) => step.direct)} />
      {indirect.length > 0 && (
        <>
          <h3>
            Indirect <small>through joins, filters, groupings and windows</small>
          </h3>
          <Steps graph={graph} steps={indirect} />
        </>
      )}
      {!whole && (
        <p class="muted">
          This is the path within this view.{" "}
          {mayExplore && (
            <Link to={{ ...wholePath, source: graph.backend }}>Follow it through the whole warehouse</Link>
          )}
        </p>
      )}
      {mayExplore ? (
        <ImpactList {...{ graph, question, node, column }} />
      ) : (
        <p class="muted">
          More may break without this column: <code>hop-lineage impact</code> lists it all.
        </p>
      )}
    </Panel>
  );
}

function Steps({ graph, steps }: { graph: Graph; steps: Step[] }) {
  return (
    <ol class="steps">
      <Shortened items={steps} first={100}>
        {(step) => <PathStep key={`${step.node} ${step.column}`} graph={graph} step={step} />}
      </Shortened>
    </ol>
  );
}

function PathStep({ graph, step }: { graph: Graph; step: Step }) {
  const table = at(graph.nodes, step.node);
  const rule = ruleOf(graph, step);
  const inputs = new Map<string, Set<string>>();
  for (const [source, column, , , subtype] of step.inputs) {
    const how =
      subtype === "IDENTITY"
        ? "copied from"
        : `${subtype.toLowerCase().replace("_", " ")} ${wordAfter(subtype)}`;
    inputs.set(how, (inputs.get(how) ?? new Set<string>()).add(`${sourceName(graph, source)}.${column}`));
  }
  return (
    <li class={step.side === "picked" ? "picked" : step.direct ? undefined : "indirect"}>
      <KindTile kind={table.icon} layer={table.layer} />
      <div>
        <small>{table.name}</small>
        <strong>{step.column ?? ALL_ROWS}</strong>
        {rule && <code class="rule">{rule}</code>}
        {[...inputs].map(([how, names]) => (
          <small key={how}>
            {how} {[...names].join(", ")}
          </small>
        ))}
        {waysOf(step).map((way) => (
          <small key={way}>in {way}</small>
        ))}
      </div>
    </li>
  );
}

const wordAfter = (subtype: string) =>
  ({ TRANSFORMATION: "of", AGGREGATION: "of", GROUP_BY: "", SORT: "by", WINDOW: "over" })[subtype] ?? "on";
