/** Whatever stands in the way of an answer, and what to do about it. */
import type { ComponentChildren } from "preact";
import { ask, dagId, hasSeed, OVERRIDES, useAddress, without } from "./address";
import { Link } from "./controls";
import { outerWindow } from "./frame";
import { Icon, type IconName } from "./Icon";
import type { Problem, Warning } from "./types";

export function Notice(props: { icon: IconName; title: string; children: ComponentChildren }) {
  return (
    <section class="notice" aria-label={props.title}>
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      {props.children}
    </section>
  );
}

export function Warnings({ warnings }: { warnings: Warning[] }) {
  return (
    <>
      {warnings.map(({ code, message }) => (
        <p key={code + message} class="warning">
          <code>{code}</code> {message}
        </p>
      ))}
    </>
  );
}

export function Trouble(props: { problem: Problem; retry: () => void; mayUseModels?: boolean }) {
  const { problem } = props;
  const address = useAddress();
  const [title, advice] = wordsFor(problem);
  const matches = problem.nearMatches ?? [];
  return (
    <div role="alert" class="centred">
      <Notice icon={problem.code === "SEED_NOT_FOUND" ? "search" : "warning"} title={title}>
        <Warnings warnings={[problem]} />
        {matches.length > 0 && (
          <>
            <h3>Did you mean</h3>
            <ul class="matches">
              {matches.map(({ name, note, target }) => (
                <li key={name + note}>
                  <Link to={{ ...target, source: address.get("source") }}>{name}</Link> <small>{note}</small>
                </li>
              ))}
            </ul>
          </>
        )}
        <p>{problem.advice ?? advice}</p>
        <div class="buttons">
          {problem.status === 401 ? (
            <button type="button" class="primary" onClick={() => (outerWindow ?? window).history.go(0)}>
              Log in again
            </button>
          ) : (
            <button type="button" class="primary" onClick={props.retry}>
              Try again
            </button>
          )}
          {props.mayUseModels && problem.status !== 401 && address.get("source") !== "models" && (
            <button type="button" onClick={() => ask({ source: "models" })}>
              Read the models instead
            </button>
          )}
          {problem.code === "LAYOUT_FAILED" && (
            <button type="button" onClick={() => ask({ depth: "2", jobs: "0", open: null })}>
              Show only the nearest tables
            </button>
          )}
          {OVERRIDES.some((name) => address.has(name)) && (
            <button type="button" onClick={() => ask(without(OVERRIDES))}>
              Reset the question
            </button>
          )}
          {hasSeed(address) && (
            <Link class="button" to={{}}>
              {dagId ? "This Dag's views" : "All views"}
            </Link>
          )}
        </div>
      </Notice>
    </div>
  );
}

function wordsFor({ code, status }: Problem): [title: string, advice: string] {
  if (code === "SEED_NOT_FOUND") {
    return ["The seed was not found", "If the table was renamed, update the view."];
  }
  if (code === "CONNECTION_NOT_FOUND") {
    return [
      "No Hop project is set up",
      "In Admin → Connections, add a connection of type Hop project with that id, and give it the project's folder.",
    ];
  }
  if (code === "UNKNOWN_PROJECT") {
    return [
      "This project is not on the page",
      "The page opens only the connections named in Airflow's setting [hop_lineage] projects. Add it there, and restart the API server.",
    ];
  }
  if (code === "NOT_PUBLISHED") {
    return ["Nothing is published yet", "Run a Dag with a LineageExportOperator on this connection."];
  }
  if (code === "PROJECT_NOT_FOUND") {
    return [
      "The project folder cannot be read",
      "If this server has no copy of the project, set the connection's published folder and run an export.",
    ];
  }
  if (code === "NO_ANSWER") return ["The server did not answer", "Check your connection."];
  if (code === "LAYOUT_FAILED") return ["The graph could not be drawn", "Ask for less of it."];
  if (status === 401) return ["Your login has ended", "Log in again to go on where you were."];
  if (status === 403) return ["You may not see this", "Ask an Airflow admin for that right."];
  if (status === 404) return ["That is not here", "It may have been renamed or removed."];
  if (status === 502)
    return ["The backend is not answering", "Check that it is up, and that this server can reach it."];
  if (status >= 500) return ["Something went wrong", "The server's log has the details."];
  return ["This cannot be answered", "Mend what the message names, then try again."];
}
