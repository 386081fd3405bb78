import { queryOf, type Remote, useRemote } from "../api";
import { CopyButton, download, Link, Loading, Shortened } from "../controls";
import { counted } from "../format";
import { KindTile } from "../Icon";
import { Warnings } from "../Trouble";
import { type Graph, type GraphNode, type Impact, LAYERS } from "../types";

type Table = Impact["tables"][number];

/** What breaks without a table or column. The server walks the whole warehouse, as for `impact`. */
export function useImpact(question: string | null, node: GraphNode, column?: string): Remote<Impact> {
  return useRemote("node/impact", question === null ? null : queryOf(question, { node: node.id, column }));
}

/** Such as "8 tables (2 direct, 6 indirect), 1 report item". */
export function impactCounts({ tables, semantic, pipelines }: Impact): string {
  const parts = [
    tables.length > 0 && `${counted(tables.length, "table")} (${byKind(tables)})`,
    pipelines.length > 0 && counted(pipelines.length, "pipeline"),
    semantic.length > 0 && counted(semantic.length, "report item"),
  ];
  return parts.filter(Boolean).join(", ") || "Nothing that is known";
}

export function ImpactList({ graph, name, answer }: { graph: Graph; name: string; answer: Remote<Impact> }) {
  if (answer.problem) return <Warnings warnings={[answer.problem]} />;
  if (answer.loading || !answer.data) return <Loading what="Finding what breaks" />;
  const { tables, semantic, pipelines, warnings, csv } = answer.data;
  const layers = LAYERS.map((layer) => ({ layer, own: tables.filter((table) => table.layer === layer) }));
  return (
    <section class="impact" aria-label="What breaks">
      <h3>
        What breaks <small>in the whole warehouse</small>
      </h3>
      <p>
        <strong>{impactCounts(answer.data)}</strong>
      </p>
      {warnings.length > 0 && (
        <details>
          <summary>This list may be incomplete: {counted(warnings.length, "warning")}</summary>
          <Warnings warnings={warnings} />
        </details>
      )}
      {tables.length + semantic.length + pipelines.length > 0 && (
        <div class="buttons small">
          <button type="button" onClick={() => download(`${name}-impact.csv`, "text/csv", csv)}>
            Download CSV
          </button>
          <CopyButton label="Copy CSV" text={() => csv} />
        </div>
      )}
      {layers
        .filter(({ own }) => own.length > 0)
        .map(({ layer, own }) => (
          <div key={layer}>
            <h4>
              {graph.layerNames[layer]} <small>{byKind(own)}</small>
            </h4>
            <ol class="affected" aria-label={graph.layerNames[layer]}>
              <Shortened items={own.sort((a, b) => Number(b.direct) - Number(a.direct))} first={30}>
                {(table) => <Affected key={table.id} table={table} source={graph.backend} />}
              </Shortened>
            </ol>
          </div>
        ))}
      {pipelines.length > 0 && (
        <h4>
          Pipelines that read it <small>{pipelines.length}</small>
        </h4>
      )}
      <ol class="affected" aria-label="Pipelines that read it">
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
      {semantic.length > 0 && (
        <h4>
          Reports <small>{byKind(semantic)}</small>
        </h4>
      )}
      <ol class="affected" aria-label="Reports">
        <Shortened items={semantic} first={30}>
          {({ kind, name, file, direct }) => (
            <li key={`${file} ${kind} ${name}`}>
              <KindTile kind={kind} layer={null} />
              <div>
                <strong>{name}</strong>
                <small>
                  {kind} in {file}
                </small>
              </div>
              <Tag kind={kindOf({ direct })} />
            </li>
          )}
        </Shortened>
      </ol>
      {[...tables, ...semantic].some((each) => !each.direct) && (
        <p class="muted">
          Direct: the value flows there. Indirect: it decides the rows, or the load needs it.
        </p>
      )}
    </section>
  );
}

function Affected({ table, source }: { table: Table; source?: string | null }) {
  return (
    <li>
      <KindTile kind={table.icon} layer={table.layer} />
      <div>
        <Link to={{ ...table.target, direction: "BOTH", source }}>{table.name}</Link>
        {table.columns.length > 0 && <small>{table.columns.join(", ")}</small>}
        {table.whole && <small>As a whole: {table.whole}</small>}
      </div>
      <Tag kind={kindOf(table)} />
    </li>
  );
}

const Tag = ({ kind }: { kind: string }) => <span class={`reach ${kind}`}>{kind}</span>;

/** Behind a load that does not say which columns it uses, nobody can tell whether the value flows. */
const kindOf = ({ direct, traced = true }: { direct: boolean; traced?: boolean }) =>
  direct ? "direct" : traced ? "indirect" : "untraced";

function byKind(items: { direct: boolean; traced?: boolean }[]): string {
  return ["direct", "indirect", "untraced"]
    .map((kind) => [items.filter((item) => kindOf(item) === kind).length, kind] as const)
    .filter(([count]) => count > 0)
    .map(([count, kind]) => `${count.toLocaleString("en")} ${kind}`)
    .join(", ");
}
