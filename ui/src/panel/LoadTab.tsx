import { useEffect, useRef, useState } from "preact/hooks";
import { queryOf, useRemote } from "../api";
import { Loading } from "../controls";
import { counted, duration, moment } from "../format";
import { Warnings } from "../Trouble";
import type { Load, LoadStep, TableRun } from "../types";

const HEADING_AND_TABS = 84;

export function LoadTab({ load, query }: { load: Load; query: string | null }) {
  const answer = useRemote<{ runs: TableRun[]; cause: string[] }>(
    "node/runs",
    load.origin === "ops" ? query : null,
  );
  const runs = answer.data?.runs ?? [];
  const [headline, ...details] = (!answer.loading && answer.data?.cause) || [];
  const [chosen, setChosen] = useState<string | null>(null);
  const run = runs.find((each) => each.runId === chosen) ?? runs.at(-1);
  const longest = Math.max(1, ...runs.map((each) => each.durationMs ?? 0));
  const cause = useRef<HTMLElement>(null);
  useEffect(() => {
    // Not `scrollIntoView`, which would also scroll Airflow's page.
    const panel = cause.current?.closest(".panel");
    if (!cause.current || !panel) return;
    const [own, frame] = [cause.current.getBoundingClientRect(), panel.getBoundingClientRect()];
    const shift = Math.min(own.bottom + 8 - frame.bottom, own.top - frame.top - HEADING_AND_TABS);
    if (shift > 0) panel.scrollTop += shift;
  }, [headline]);
  return (
    <>
      {headline && (
        <section ref={cause} class="warning danger cause" aria-label="Why it was slow">
          <strong>{headline}</strong>
          <ul>
            {details.map((line) => (
              <li key={line}>{line}</li>
            ))}
          </ul>
        </section>
      )}
      {!(headline && load.slow) && (
        <p class={load.slow || load.state === "failed" ? "warning danger" : undefined}>{load.explanation}</p>
      )}
      {answer.loading && <Loading what="Reading the load history" />}
      {answer.problem && <Warnings warnings={[answer.problem]} />}
      {run && query !== null && (
        <>
          <h3>
            Recent runs <small>up to {duration(longest)}</small>
          </h3>
          <fieldset class="bars" aria-label="Recent runs">
            {runs.map((each) => {
              const label = `${moment(each.finishedAt)}: ${duration(each.durationMs)}${each.failed ? ", failed" : ""}`;
              return (
                <button
                  key={each.runId}
                  type="button"
                  class={each.failed ? "failed" : each.slow ? "slow" : undefined}
                  title={label}
                  aria-label={label}
                  aria-pressed={each === run}
                  onClick={() => setChosen(each.runId)}
                >
                  <span style={{ height: `${((each.durationMs ?? 0) / longest) * 100}%` }} />
                </button>
              );
            })}
          </fieldset>
          <p>
            <strong>
              {duration(run.durationMs)}
              {run.failed && ", failed"}
            </strong>
            , ended {moment(run.finishedAt)}.
            {run.rowsRead !== null && ` Read at least ${counted(run.rowsRead, "row")}.`}
          </p>
          <Pipeline
            query={queryOf(query, { run_wave: run.wave })}
            known={run.wave !== null || run === runs.at(-1)}
          />
        </>
      )}
    </>
  );
}

function Pipeline({ query, known }: { query: string; known: boolean }) {
  const answer = useRemote<{ steps: LoadStep[] }>("node/steps", known ? query : null);
  const steps = answer.loading ? [] : (answer.data?.steps ?? []);
  const longest = Math.max(1, ...steps.map((step) => step.durationMs ?? 0));
  const several = new Set(steps.map((step) => step.pipeline)).size > 1;
  return (
    <>
      <h3>
        Pipeline <small>its steps run side by side</small>
      </h3>
      {answer.loading && <Loading what="Reading the steps" />}
      {answer.problem && <Warnings warnings={[answer.problem]} />}
      {!answer.loading && !answer.problem && !steps.length && (
        <p class="muted">No steps are on record for this run.</p>
      )}
      <ul class="timeline">
        {steps.map((step) => (
          <li key={`${step.pipeline} ${step.name}`} class={step.errors ? "failed" : undefined}>
            <span title={`${step.pipeline}: ${step.name}`}>
              {several ? `${step.pipeline}: ${step.name}` : step.name}
            </span>
            <span class="track">
              <span style={{ width: `${((step.durationMs ?? 0) / longest) * 100}%` }} />
            </span>
            <small>{step.errors ? counted(step.errors, "error") : duration(step.durationMs)}</small>
          </li>
        ))}
      </ul>
    </>
  );
}
