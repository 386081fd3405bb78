import { useState } from "preact/hooks";
import { adjust, useAddress } from "../address";
import { queryOf } from "../api";
import { CopyButton, Link, Shortened, Toggle } from "../controls";
import { select } from "../display";
import { counted } from "../format";
import { type ColumnPath, computedAt, ruleOf, type Step } from "../graph/columnPath";
import { at } from "../graph/lists";
import { reach } from "../graph/reach";
import { ALL_ROWS } from "../graph/scene";
import { Icon, KindTile } from "../Icon";
import { Warnings } from "../Trouble";
import type { Graph, GraphNode } from "../types";
import { ImpactList, impactCounts, useImpact } from "./ImpactList";
import { pathMarkdown, sourceName, warningsOn, waysOf } from "./markdown";
import { Panel } from "./Panel";
import { PipelineDialog } from "./PipelineDialog";
import { branches } from "./pathTree";

/** The most that Hop's own editor allows. */
const WHOLE_DEPTH = 20;
const DEEPEST_INDENT = 6;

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
  const { direction, depth, layers } = graph.question;
  const whole =
    graph.nodes[graph.seed] === node &&
    direction === "BOTH" &&
    depth >= WHOLE_DEPTH &&
    (layers.length === 0 || graph.layers.every((layer) => layers.includes(layer)));
  const start = graph.nodes.indexOf(node);
  const related = new Set([...reach(graph, start, "upstream"), ...reach(graph, start, "downstream")]);
  const untraced = graph.untraced
    .filter((index) => related.has(index))
    .map((index) => at(graph.nodes, index))
    .filter((each) => each.kind === "dataset");
  const cut = [...related]
    .map((index) => at(graph.nodes, index))
    .some((each) => each.cutUpstream + each.cutDownstream > 0);
  const doubts = [
    path.outside.length > 0 &&
      `The path also comes from ${path.outside.join(", ")}, which this view leaves out.`,
    cut && "It may go on beyond the view's depth.",
    untraced.length > 0 &&
      `The path may be incomplete: column lineage is missing for ${untraced.map((each) => each.name).join(", ")}.`,
  ].filter((doubt) => doubt !== false);
  const decided = new Set(
    graph.flows.filter((flow) => flow[0] === start && flow[1] === column && !flow[5]).map((flow) => flow[2]),
  );
  const impact = useImpact(mayExplore ? question : null, node, column);
  const [inside, setInside] = useState<Step | null>(null);
  const onInside = mayExplore ? setInside : undefined;
  const picked = path.steps.find((step) => step.side === "picked");
  const computed = picked && computedAt(graph, path, picked);
  const wholePath = { ...node.target, direction: "BOTH", depth: `${WHOLE_DEPTH}`, node: "seed", column };
  return (
    <Panel
      title={column}
      subtitle={`Column of ${node.name}`}
      tile={<KindTile kind="column" layer={node.layer} />}
      onClose={() => select(address, null)}
    >
      <ol class="steps">
        {picked && <PathStep {...{ graph, computed, onInside }} step={picked} depth={0} />}
      </ol>
      {impact.data && !impact.loading && (
        <p class="breaks">
          <button
            type="button"
            class="text"
            onClick={() => document.querySelector(".impact")?.scrollIntoView()}
          >
            What breaks
          </button>
          : {impactCounts(impact.data)}.{impact.data.warnings.length > 0 && " There may be more."}
        </p>
      )}
      {decided.size > 0 && !path.withIndirect && (
        <p class="muted">
          It is used in a join, filter, grouping or window of {counted(decided.size, "table")} here. Indirect
          edges draws that.
        </p>
      )}
      <div class="buttons small">
        <button type="button" onClick={() => select(address, node)}>
          <Icon name="back" />
          All columns
        </button>
        <Toggle
          title="Joins, filters, groupings and windows"
          on={path.withIndirect}
          onChange={(on) => adjust({ indirect: on ? "1" : "0", at: null })}
        >
          Indirect edges
        </Toggle>
        <Toggle on={address.has("context")} onChange={(on) => adjust({ context: on ? "1" : null, at: null })}>
          Other tables
        </Toggle>
        <CopyButton
          label="Copy as Markdown"
          text={() => pathMarkdown(graph, `${node.name}.${column}`, path, doubts)}
        />
      </div>
      <Warnings warnings={warningsOn(graph, path)} />
      {doubts.map((doubt) => (
        <p key={doubt} class="warning">
          {doubt}
        </p>
      ))}
      <Tree {...{ graph, path, computed, onInside }} side="upstream" />
      <Tree {...{ graph, path, onInside }} side="downstream" />
      {!whole && (
        <p class="muted">
          This is the path within this view.{" "}
          {mayExplore && (
            <Link to={{ ...wholePath, source: graph.backend }}>Follow it through the whole warehouse</Link>
          )}
        </p>
      )}
      {mayExplore ? (
        <ImpactList graph={graph} name={`${node.name}.${column}`} answer={impact} />
      ) : (
        <p class="muted">
          More may break without this column: <code>hop-lineage impact</code> lists it all.
        </p>
      )}
      {inside && (
        <PipelineDialog
          name={at(graph.nodes, inside.node).name}
          query={queryOf(question, { node: at(graph.nodes, inside.node).id })}
          source={graph.backend}
          column={inside.column}
          onClose={() => setInside(null)}
        />
      )}
    </Panel>
  );
}

interface StepProps {
  graph: Graph;
  /** The step whose formula the picked column only copies. That formula is given with the picked column. */
  computed?: Step;
  /** Opens the pipeline that fills the step's column. */
  onInside?: (step: Step) => void;
}

function Tree({ path, side, ...shared }: StepProps & { path: ColumnPath; side: "upstream" | "downstream" }) {
  const items = branches(path, side);
  const title = side === "upstream" ? "Comes from" : "Goes into";
  if (items.length === 0) return null;
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <ol class="steps tree">
        <Shortened items={items} first={100}>
          {(branch) => <PathStep key={`${branch.step.node} ${branch.step.column}`} {...shared} {...branch} />}
        </Shortened>
      </ol>
    </section>
  );
}

function PathStep(props: StepProps & { step: Step; depth: number }) {
  const { graph, step, depth, computed, onInside } = props;
  const table = at(graph.nodes, step.node);
  const rule = step === computed ? null : ruleOf(graph, step);
  const inputs = new Map<string, Set<string>>();
  for (const [source, column, , , subtype] of step.inputs) {
    const how =
      subtype === "IDENTITY"
        ? "copied from"
        : `${subtype.toLowerCase().replace("_", " ")} ${wordAfter(subtype)}`;
    inputs.set(how, (inputs.get(how) ?? new Set<string>()).add(`${sourceName(graph, source)}.${column}`));
  }
  return (
    <li
      class={step.side === "picked" ? "picked" : step.direct ? undefined : "indirect"}
      style={{ "--depth": Math.min(depth, DEEPEST_INDENT) }}
    >
      {step.side !== "picked" && <KindTile kind={table.icon} layer={table.layer} />}
      <div>
        {step.side !== "picked" && (
          <>
            <small>
              {table.name}
              {!step.direct && " · indirect"}
            </small>
            <strong>{step.column ?? ALL_ROWS}</strong>
          </>
        )}
        {rule && <code class="rule">{rule}</code>}
        {computed && step.side === "picked" && (
          <>
            <code class="rule">{ruleOf(graph, computed)}</code>
            <small>computed in {at(graph.nodes, computed.node).name}</small>
          </>
        )}
        {[...inputs].map(([how, names]) => (
          <small key={how}>
            {how} {[...names].join(", ")}
          </small>
        ))}
        {step.side === "picked" && !rule && inputs.size === 0 && (
          <small>No column in this view feeds it.</small>
        )}
        {waysOf(step).map((way) => (
          <small key={way}>in {way}</small>
        ))}
        {onInside && waysOf(step).length > 0 && (
          <button type="button" class="text" onClick={() => onInside(step)}>
            Look inside
          </button>
        )}
      </div>
    </li>
  );
}

const wordAfter = (subtype: string) =>
  ({ TRANSFORMATION: "of", AGGREGATION: "of", GROUP_BY: "", SORT: "by", WINDOW: "over" })[subtype] ?? "on";
