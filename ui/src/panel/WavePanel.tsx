import { adjust, open, useAddress } from "../address";
import { queryOf, useRemote } from "../api";
import { Loading, Shortened } from "../controls";
import { age, counted, duration, moment } from "../format";
import { KindTile } from "../Icon";
import { Warnings } from "../Trouble";
import type { Graph, Wave, WaveModel } from "../types";
import { Panel } from "./Panel";

export function WavePanel({ project, graph }: { project: string; graph?: Graph }) {
  const wanted = useAddress().get("wave");
  const answer = useRemote<Wave & { loadsAt: string | null }>("wave", queryOf("", { project, wave: wanted }));
  const wave = answer.loading ? undefined : answer.data;
  const show = ({ layer, model }: WaveModel, table: string) => {
    const drawn = graph?.nodes.find(({ kind, sections }) => {
      const own = sections["Hop identity"];
      return (
        kind === "dataset" &&
        own?.["Model layer"] === layer &&
        own["Model name"] === model &&
        own["Logical name"] === table
      );
    });
    if (drawn) adjust({ node: drawn.id, tab: "load", column: null, panel: null });
    else open({ project, table, layer, model, direction: "BOTH", wave: wanted, node: "seed", tab: "load" });
  };
  return (
    <Panel
      wide
      title={wanted ? "Wave" : "Latest wave"}
      subtitle={wave?.executionId}
      tile={<KindTile kind="timer" layer={null} />}
      onClose={() => adjust({ panel: null })}
    >
      {answer.loading && <Loading what="Reading the wave" />}
      {answer.problem && <Warnings warnings={[answer.problem]} />}
      {wave && (
        <>
          <p class={wave.success === false ? "warning danger" : undefined}>
            <strong>
              {wave.success === null ? "Outcome unknown" : wave.success ? "Succeeded" : "Failed"}
            </strong>{" "}
            after {duration(wave.durationMs)}, {age(wave.finishedAt)} ({moment(wave.finishedAt)}).
            {wave.rowsInserted !== null && ` Inserted at least ${counted(wave.rowsInserted, "row")}.`}
          </p>
          {wave.loadsAt && (
            <p class="muted">As of the export of {moment(wave.loadsAt)}. A later wave may have run.</p>
          )}
          <Warnings warnings={wave.warnings} />
          {wave.durationMs !== null && <Axis milliseconds={wave.durationMs} />}
          <ul>
            <Shortened items={wave.models} first={40}>
              {(model) => <Model key={`${model.layer} ${model.model}`} {...{ wave, model, show }} />}
            </Shortened>
          </ul>
          {wave.modelsWithoutRuns.length > 0 && (
            <p class="warning">No run of {wave.modelsWithoutRuns.map(({ model }) => model).join(", ")}.</p>
          )}
        </>
      )}
    </Panel>
  );
}

function Axis({ milliseconds }: { milliseconds: number }) {
  return (
    <div class="axis" aria-hidden="true">
      <span>
        {[0, 0.5, 1].map((share) => (
          <small key={share}>{share ? duration(milliseconds * share) : "start"}</small>
        ))}
      </span>
    </div>
  );
}

function Model(props: { wave: Wave; model: WaveModel; show: (model: WaveModel, table: string) => void }) {
  const { wave, model } = props;
  const share = (milliseconds: number) => `${Math.min((milliseconds / (wave.durationMs ?? 1)) * 100, 100)}%`;
  return (
    <li>
      <h3>
        {model.model}{" "}
        <small>
          {model.layer} · {duration(model.durationMs)}
          {model.success === false && " · failed"}
        </small>
      </h3>
      <ul class="timeline">
        {model.tables.map((load) => (
          <li key={load.runId + load.table} class={load.failed ? "failed" : load.slow ? "slow" : undefined}>
            <button
              type="button"
              class="text"
              title={load.table}
              onClick={() => props.show(model, load.table)}
            >
              {load.table}
            </button>
            <span class="track">
              <span
                style={{
                  left: share(Date.parse(load.startedAt) - Date.parse(wave.startedAt)),
                  width: share(load.durationMs ?? 0),
                }}
              />
            </span>
            <small>
              {load.failed ? "failed" : `${load.slow ? "slow " : ""}${duration(load.durationMs)}`}
            </small>
          </li>
        ))}
      </ul>
      {model.notMeasured.length > 0 && <small>Not measured: {model.notMeasured.join(", ")}</small>}
      {model.insights.length > 0 && (
        <details>
          <summary>{counted(model.insights.length, "insight")} from Hop</summary>{" "}
          <Warnings
            warnings={model.insights.map(({ code, message }) => ({
              code: code ?? "",
              message: message ?? "",
            }))}
          />
        </details>
      )}
    </li>
  );
}
