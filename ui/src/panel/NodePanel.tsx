import { useState } from "preact/hooks";
import { adjust, useAddress } from "../address";
import { offlineGraph, queryOf, useRemote } from "../api";
import { Code, CopyButton, Link, Toggle } from "../controls";
import { flip, select } from "../display";
import type { DrawingProps } from "../graph/Drawing";
import { KindTile } from "../Icon";
import { Warnings } from "../Trouble";
import type { Action, GraphNode } from "../types";
import { DefinitionDialog, RowsDialog } from "./ActionDialogs";
import { ImpactList, useImpact } from "./ImpactList";
import { LoadingTasks } from "./LoadingTasks";
import { LoadTab } from "./LoadTab";
import { nodeMarkdown } from "./markdown";
import { Panel } from "./Panel";
import { PipelineDialog } from "./PipelineDialog";

const ACTIONS: Record<Action, string> = {
  table: "Open table",
  model: "Open model",
  source: "Open source",
  record: "Open catalog record",
  pipeline: "Open definition",
  rows: "Preview rows",
};

interface Props {
  node: GraphNode;
  question: string;
  mayExplore: boolean;
  drawing: DrawingProps;
  onMore: () => void;
}

export function NodePanel({ node, question, mayExplore, drawing, onMore }: Props) {
  const { graph, arrangement, selected } = drawing;
  const address = useAddress();
  const query = queryOf(question, { node: node.id });
  const actions =
    useRemote<{ actions: Action[] }>("node/actions", mayExplore ? query : null).data?.actions ?? [];
  const shown = actions.find((action) => action === address.get("show"));
  const isSeed = graph.marksSeed && selected === graph.seed;
  const beyond = node.cutUpstream + node.cutDownstream;

  const offered = {
    columns: node.columns.length > 0,
    about: true,
    load: node.load !== null,
    sql: node.sql !== null,
    impact: mayExplore && node.kind === "dataset",
  };
  const titles = { columns: "Columns", about: "About", load: "Load", sql: "SQL", impact: "Impact" };
  const tabs = (Object.keys(titles) as (keyof typeof titles)[]).filter((name) => offered[name]);
  const tab = tabs.find((name) => name === address.get("tab")) ?? tabs[0];
  const impact = useImpact(tab === "impact" ? question : null, node);
  const [inside, setInside] = useState(false);
  return (
    <Panel
      title={node.label}
      subtitle={[node.type, node.layer !== "PIPELINE" && graph.layerNames[node.layer], isSeed && "seed"]
        .filter(Boolean)
        .join(" · ")}
      tile={<KindTile kind={node.icon} layer={node.layer} />}
      onClose={() => select(address, null)}
    >
      {node.description && <p>{node.description}</p>}
      <LoadedBy node={node} linked={mayExplore} source={graph.backend} />
      <LoadingTasks query={offlineGraph || node.loadedBy.length === 0 ? null : query} />
      <Warnings warnings={node.warnings} />
      {address.has("column") && <p class="warning">It has no column {address.get("column")}.</p>}
      {beyond > 0 && !mayExplore && (
        <p class="muted">The view's depth cuts off {beyond} of its neighbours.</p>
      )}
      <div class="buttons actions">
        {mayExplore && beyond > 0 && (
          <button type="button" class="primary" onClick={onMore}>
            Open {beyond} more
          </button>
        )}
        {mayExplore && (
          <Link
            class="button"
            to={{
              ...node.target,
              direction: "BOTH",
              source: graph.backend,
              wave: address.get("wave"),
            }}
          >
            Show lineage
          </Link>
        )}
        {actions.includes("pipeline") && (
          <button type="button" onClick={() => setInside(true)}>
            Look inside
          </button>
        )}
        {actions.map((action) => (
          <button key={action} type="button" onClick={() => adjust({ show: action })}>
            {ACTIONS[action]}
          </button>
        ))}
        {!offlineGraph &&
          node.load?.origin === "ops" &&
          node.load.state !== "not_measured" &&
          tab !== "load" && (
            <button type="button" onClick={() => adjust({ tab: "load" })}>
              Show pipeline
            </button>
          )}
        <button type="button" onClick={() => flip(address, node)}>
          {arrangement.cards.get(selected)?.collapsed ? "Expand" : "Collapse"}
        </button>
        <CopyButton label="Copy as Markdown" text={() => nodeMarkdown(node, isSeed)} />
      </div>
      <fieldset class="tabs" aria-label="Show">
        {tabs.map((name) => (
          <Toggle key={name} on={name === tab} onChange={() => adjust({ tab: name })}>
            {titles[name]}
          </Toggle>
        ))}
      </fieldset>
      {tab === "columns" && <Columns node={node} onPick={(column) => select(address, node, column)} />}
      {tab === "about" && <About node={node} />}
      {tab === "load" && node.load && <LoadTab load={node.load} query={offlineGraph ? null : query} />}
      {tab === "sql" && <Code label="SQL">{node.sql}</Code>}
      {tab === "impact" && <ImpactList graph={graph} name={node.name} answer={impact} />}
      {inside && (
        <PipelineDialog
          name={node.label}
          query={query}
          source={graph.backend}
          onClose={() => setInside(false)}
        />
      )}
      {shown === "rows" && <RowsDialog name={node.name} query={query} />}
      {shown && shown !== "rows" && (
        <DefinitionDialog title={ACTIONS[shown]} query={queryOf(query, { kind: shown })} />
      )}
    </Panel>
  );
}

function LoadedBy({ node, linked, source }: { node: GraphNode; linked: boolean; source?: string | null }) {
  const named = (file: string) => {
    const name = file.split("/").at(-1);
    return linked && /\.(hpl|hwf)$/i.test(file) ? <Link to={{ file, source }}>{name}</Link> : name;
  };
  return (
    <>
      {node.loadedBy.map(({ name, file, runBy }) => (
        <p key={`${file} ${name}`} class="muted" title={file ?? undefined}>
          {node.kind === "job" ? "Defined in" : `Loaded by ${name} in`} {file && named(file)}
          {runBy.length ? ", run by " : ". No workflow that was read runs it"}
          {[...new Set(runBy.map(([runner]) => runner))].map((runner, index) => (
            <span key={runner}>
              {index > 0 && ", "}
              {named(runner)}
            </span>
          ))}
          .
        </p>
      ))}
    </>
  );
}

function Columns({ node, onPick }: { node: GraphNode; onPick: (column: string) => void }) {
  const [filter, setFilter] = useState("");
  return (
    <>
      <p class="muted">Pick a column to see its path.</p>
      {node.columns.length > 15 && (
        <input
          aria-label="Filter the columns"
          placeholder="Filter"
          onInput={(e) => setFilter(e.currentTarget.value)}
        />
      )}
      <ul class="columns">
        {node.columns
          .filter(([name]) => name.toLowerCase().includes(filter.toLowerCase()))
          .map(([name, type, expression, role]) => (
            <li key={name}>
              <button
                type="button"
                class="quiet"
                title={expression ?? undefined}
                onClick={() => onPick(name)}
              >
                <code>{name}</code>
                {node.marks
                  .filter(([column]) => column === name)
                  .map(([, mark, clear]) => (
                    <span
                      key={mark}
                      class={clear ? "mark clear" : "mark"}
                      title={`${mark}, ${clear ? "in clear" : "hashed or masked"}`}
                    >
                      {clear ? mark : `${mark}, masked`}
                    </span>
                  ))}
                <small>{[role, type].filter(Boolean).join(" · ")}</small>
              </button>
            </li>
          ))}
      </ul>
    </>
  );
}

function About({ node }: { node: GraphNode }) {
  return (
    <>
      {Object.entries(node.sections).map(([title, facts]) => (
        <section key={title}>
          <h3>{title}</h3>
          <dl>
            {Object.entries(facts).map(([label, value]) => (
              <div key={label}>
                <dt>{label}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
        </section>
      ))}
    </>
  );
}
