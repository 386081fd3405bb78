import { useEffect, useRef } from "preact/hooks";
import { queryOf, useRemote } from "../api";
import { Link, Loading, Shortened } from "../controls";
import { counted } from "../format";
import { KindTile } from "../Icon";
import { Warnings } from "../Trouble";
import type { Graph, GraphNode, Impact } from "../types";

const NO_VALUE = "No value flows there";

interface Props {
  graph: Graph;
  question: string;
  node: GraphNode;
  column?: string;
}

/** What breaks without a table or column. The server walks the whole warehouse, as for `impact`. */
export function ImpactList({ graph, question, node, column }: Props) {
  const answer = useRemote<Impact>("node/impact", queryOf(question, { node: node.id, column }));
  // Refresh brings a new graph for the same question.
  const shown = useRef(graph);
  useEffect(() => {
    if (shown.current !== graph) answer.reload();
    shown.current = graph;
  });
  if (answer.problem) return <Warnings warnings={[answer.problem]} />;
  if (answer.loading || !answer.data) return <Loading what="Finding what breaks" />;
  const { tables, semantic, pipelines, warnings } = answer.data;
  return (
    <section class="impact" aria-label="What breaks">
      <h3>
        What breaks <small>{counted(tables.length, "table")} in the whole warehouse</small>
      </h3>
      <ol class="affected" aria-label="Tables">
        <Shortened items={tables} first={30}>
          {(table) => (
            <li key={table.id} class={table.direct ? undefined : "indirect"}>
              <KindTile kind={table.icon} layer={table.layer} />
              <div>
                <Link to={{ ...table.target, direction: "BOTH", source: graph.backend }}>{table.name}</Link>
                {table.columns.length > 0 && <small>{table.columns.join(", ")}</small>}
                {table.whole && <small>As a whole: {table.whole}</small>}
                {table.traced && !table.direct && !table.whole && <small>{NO_VALUE}</small>}
              </div>
            </li>
          )}
        </Shortened>
      </ol>
      {pipelines.length > 0 && <h3>Pipelines that read it</h3>}
      <ol class="affected" aria-label="Pipelines">
        <Shortened items={pipelines} first={30}>
          {({ namespace, job, writes }) => (
            <li key={`${namespace} ${job}`}>
              <KindTile kind="pipeline" layer="PIPELINE" />
              <div>
                <Link to={{ job, namespace, direction: "BOTH", source: graph.backend }}>{job}</Link>
                {writes.length === 0 && <small>Writes no dataset</small>}
              </div>
            </li>
          )}
        </Shortened>
      </ol>
      {semantic.length > 0 && <h3>Reports</h3>}
      <ol class="affected" aria-label="Reports">
        <Shortened items={semantic} first={30}>
          {({ kind, name, file, direct }) => (
            <li key={`${file} ${kind} ${name}`} class={direct ? undefined : "indirect"}>
              <KindTile kind={kind} layer={null} />
              <div>
                <strong>{name}</strong>
                <small>
                  {kind} in {file}
                </small>
                {!direct && <small>{NO_VALUE}</small>}
              </div>
            </li>
          )}
        </Shortened>
      </ol>
      {warnings.length > 0 && (
        <details>
          <summary>This list may be incomplete: {counted(warnings.length, "warning")}</summary>
          <Warnings warnings={warnings} />
        </details>
      )}
    </section>
  );
}
