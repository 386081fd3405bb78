import { adjust, ask, dagId } from "./address";
import { offlineGraph } from "./api";
import { select } from "./display";
import { counted, duration, moment } from "./format";
import { at } from "./graph/lists";
import { Icon } from "./Icon";
import { MissingSeedsBanner } from "./MissingSeeds";
import { ProjectLabel, Published } from "./TopBar";
import type { Graph, GraphNode, Project } from "./types";

/** These only repeat what the question asked for. Any other warning means that the answer may be partial. */
const AS_ASKED = ["DEPTH_CLIPPED", "LAYER_DROPPED"];

export function StatusBar(props: { graph: Graph; address: URLSearchParams; project?: Project }) {
  const { graph, address } = props;
  const tables = graph.nodes.filter((node) => node.kind === "dataset");
  const jobs = graph.nodes.length - tables.length;
  const marked = (tone: string) => {
    const nodes = tables.filter((node) => node.badge?.tone === tone);
    const next = nodes[nodes.findIndex((node) => node.id === address.get("node")) + 1] ?? nodes[0];
    const show = () => {
      select(address, next ?? null);
      adjust({ tab: "load" });
    };
    return (
      next && (
        <button type="button" class="pill danger" title={`Go to ${next.name}`} onClick={show}>
          {nodes.length} {tone}
        </button>
      )
    );
  };
  return (
    <footer class="status-bar">
      <span>
        {counted(tables.length, "table")}
        {jobs > 0 && `, ${counted(jobs, "job")}`} from {graph.source}
      </span>
      <Published project={props.project} />
      {graph.madeAt && <span>As of {moment(graph.madeAt)}</span>}
      {graph.loadsAt && (
        <span title="For live ones, set ops_conn_id in the connection.">
          Load times as of {moment(graph.loadsAt)}
        </span>
      )}
      <span class="spacer" />
      {props.project && <ProjectLabel project={props.project} />}
      {marked("failed")}
      {marked("slow")}
      {graph.warnings.length > 0 && (
        <button type="button" class="pill caution" onClick={() => adjust({ panel: "warnings" })}>
          {counted(graph.warnings.length, "warning")}
        </button>
      )}
    </footer>
  );
}

export function Banners(props: { graph: Graph; address: URLSearchParams; onRetry: () => void }) {
  const { graph, address } = props;
  const ops = graph.warnings.find(({ code }) => code === "OPS_UNAVAILABLE");
  const unknownWave = address.has("wave")
    ? graph.warnings.find(({ code }) => code === "OPS_NO_RUNS")
    : undefined;
  const timed = graph.nodes.some((node) => node.load);
  const doubts = graph.warnings.filter(
    (warning) => warning !== ops && warning !== unknownWave && !AS_ASKED.includes(warning.code),
  );
  const doubt = doubts.find(({ code }) => code === "PICTURE_CUT") ?? doubts[0];
  const wave = address.get("wave");
  return (
    <section aria-label="Notices">
      {dagId && <MissingSeedsBanner project={address.get("project") ?? undefined} shown={graph.title} />}
      {wave && graph.question.times && (
        <p class={timed ? "banner info" : "banner"}>
          <Icon name="timer" />
          <span title={unknownWave?.message}>
            {timed ? (
              `Load times are as of wave ${wave}.`
            ) : (
              <strong>This page has no load times of wave {wave}.</strong>
            )}
            {!timed && graph.loadsAt && ` It has those of the export of ${moment(graph.loadsAt)}.`}
          </span>
          <button type="button" onClick={() => ask({ wave: null, limit: null })}>
            Show the latest
          </button>
        </p>
      )}
      {address.has("critical") && !address.has("column") && graph.criticalPath.length > 0 && (
        <Critical graph={graph} />
      )}
      {ops && (
        <p class="banner">
          <Icon name="warning" />
          <span title={ops.message}>
            <strong>No load times; the lineage is not affected.</strong> {ops.message}
          </span>
          {!offlineGraph && (
            <button type="button" onClick={props.onRetry}>
              Try again
            </button>
          )}
        </p>
      )}
      {doubt && (
        <p class="banner">
          <Icon name="warning" />
          <span title={doubt.message}>
            <strong>This answer may be partial.</strong> {doubt.message}
          </span>
          <button type="button" onClick={() => adjust({ panel: "warnings" })}>
            {doubts.length > 1 ? `Show all ${doubts.length}` : "Details"}
          </button>
        </p>
      )}
    </section>
  );
}

/** The states in which a load's time is not from its last run. */
const EARLIER: Record<string, string> = { failed: "failed", not_in_last_wave: "not in the last wave" };

function withTime({ name, load }: GraphNode): string {
  if (!load) return name;
  return `${name} (${duration(load.lastMs)}${load.lastMs && load.state in EARLIER ? " earlier" : ""})`;
}

function Critical({ graph }: { graph: Graph }) {
  const loads = graph.criticalPath
    .map((index) => at(graph.nodes, index))
    .filter((node) => node.kind === "dataset");
  const total = loads.reduce((sum, node) => sum + (node.load?.lastMs ?? 0), 0);
  const cut = graph.warnings.some(({ code }) => AS_ASKED.includes(code));
  const unknown = loads.some((node) => node.load && node.load.lastMs === null);
  const earlier = loads.filter(({ load }) => load?.lastMs && load.state in EARLIER);
  const chain = loads.map(withTime).join(" → ");
  return (
    <p class="banner info">
      <Icon name="timer" />
      <span title={chain}>
        <strong>
          Critical path{cut && " within this view"}: {unknown && "at least "}
          {duration(total)}.
        </strong>{" "}
        {earlier.length > 0 &&
          `It counts an earlier time for ${earlier.map(({ name, load }) => `${name} (${EARLIER[load?.state ?? ""]})`).join(", ")}. `}
        {chain}
      </span>
    </p>
  );
}
