/** The views of the projects, or of one Dag, and the chosen project's tables. */
import { useState } from "preact/hooks";
import { dagId } from "./address";
import { queryOf, useRemote } from "./api";
import { Link, Loading, Shortened } from "./controls";
import { KindTile } from "./Icon";
import { Warnings } from "./Trouble";
import {
  type Hit,
  LAYERS,
  type Layer,
  type Listing,
  type Project,
  type SavedView,
  type Warning,
} from "./types";

export function Home({ listing, project }: { listing: Listing; project: Project }) {
  const several = listing.projects.length > 1;
  const problems = listing.projects.flatMap((each) => each.problem ?? []);
  const [filter, setFilter] = useState("");
  const views = listing.views.filter((view) => view.name.toLowerCase().includes(filter.toLowerCase()));
  return (
    <div class="home">
      <Warnings warnings={[...listing.notes, ...problems]} />
      <div class="heading-row">
        <h2>{dagId ? "This Dag's views" : "Saved views"}</h2>
        {listing.views.length > 12 && (
          <input
            aria-label="Filter the views"
            placeholder="Filter"
            onInput={(e) => setFilter(e.currentTarget.value)}
          />
        )}
      </div>
      {listing.views.length === 0 && (
        <p class="muted">
          There are none yet. Save a lineage view in Hop, or{" "}
          {listing.mayExplore ? "open a table below and take its .hlv file from Share" : "ask for one"}, and
          commit it to the project.
        </p>
      )}
      <ul class="views">
        <Shortened items={views} first={60}>
          {(view) => <ViewTile key={`${view.project} ${view.name}`} view={view} showProject={several} />}
        </Shortened>
      </ul>
      {!project.problem &&
        (listing.mayExplore || !listing.views.some((view) => view.project === project.id)) && (
          <Tables project={project} linked={listing.mayExplore} />
        )}
    </div>
  );
}

function ViewTile({ view, showProject }: { view: SavedView; showProject: boolean }) {
  const way = { UPSTREAM: "Upstream of", DOWNSTREAM: "Downstream of", BOTH: "Around" };
  return (
    <li>
      <Link class="view-tile" to={{ project: view.project, view: view.name }}>
        <KindTile kind={view.problem ? "warning" : "view"} layer={null} />
        <span>
          <strong>{view.name}</strong>
          <span>{view.problem?.message ?? view.description}</span>
          <small>
            {view.direction && `${way[view.direction]} ${view.seed} · depth ${view.depth}`}
            {showProject && ` · ${view.project}`}
          </small>
        </span>
      </Link>
    </li>
  );
}

function Tables({ project, linked }: { project: Project; linked: boolean }) {
  const answer = useRemote<{
    tables: Hit[];
    files: Hit[];
    layerNames: Record<Layer, string>;
    warnings?: Warning[];
  }>("tables", queryOf("", { project: project.id }));
  const { tables = [], files = [], layerNames } = answer.data ?? {};
  const groups = [
    ...LAYERS.map((layer) => ({
      layer,
      title: layer === "PIPELINE" ? "Written by pipelines" : layerNames?.[layer],
      entries: tables.filter((table) => table.layer === layer),
    })),
    ...["Workflow", "Pipeline"].map((kind) => ({
      layer: "PIPELINE" as const,
      title: `${kind}s`,
      entries: files.filter((file) => file.kind === kind.toLowerCase()),
    })),
  ];
  return (
    <>
      <h2>Tables of {project.key ?? project.id}</h2>
      {answer.problem && <Warnings warnings={[answer.problem]} />}
      {answer.loading && <Loading what="Reading the tables" />}
      {!answer.loading && <Warnings warnings={answer.data?.warnings ?? []} />}
      <div class="layers">
        {!answer.loading &&
          groups.map(({ layer, title, entries }) => {
            return entries.length === 0 ? null : (
              <section key={title} class={`layer ${layer}`}>
                <h3>
                  {title} <small>{entries.length.toLocaleString("en")}</small>
                </h3>
                <ul>
                  <Shortened items={entries} first={30}>
                    {(table) => {
                      const label = (
                        <>
                          <KindTile kind={table.icon ?? table.kind} layer={layer} />
                          {table.name}
                        </>
                      );
                      return (
                        <li key={JSON.stringify(table.target)} title={table.note}>
                          {linked ? (
                            <Link to={{ ...table.target, project: project.id }}>{label}</Link>
                          ) : (
                            <span>{label}</span>
                          )}
                        </li>
                      );
                    }}
                  </Shortened>
                </ul>
              </section>
            );
          })}
      </div>
    </>
  );
}
