/** The views of the projects, or of one Dag, and the chosen project's tables. */
import { useState } from "preact/hooks";
import { dagId } from "./address";
import { queryOf, useRemote } from "./api";
import { Link, Loading, Shortened } from "./controls";
import { counted } from "./format";
import { outerWindow } from "./frame";
import { KindTile } from "./Icon";
import { useSeedTroubles } from "./MissingSeeds";
import { Warnings } from "./Trouble";
import {
  type Hit,
  LAYERS,
  type Layer,
  type Listing,
  type Project,
  type SavedView,
  type SeedTrouble,
  type Warning,
} from "./types";

const FIRST_VIEWS = 60;

export function Home({ listing, project }: { listing: Listing; project: Project }) {
  const problems = listing.projects.flatMap((each) => each.problem ?? []);
  const [filter, setFilter] = useState("");
  const own = listing.views.filter((view) => view.project === project.id);
  const troubles = new Map(useSeedTroubles(own.length ? project.id : null).map((one) => [one.name, one]));
  const missing = (view: SavedView) => Number(troubles.get(view.name)?.missing ?? false);
  const views = own.filter((view) => view.name.toLowerCase().includes(filter.toLowerCase()));
  const broken = own.filter(missing).length;
  // Tiles do not move under the pointer, unless a marked one would be out of sight.
  if (views.slice(FIRST_VIEWS).some(missing)) views.sort((a, b) => missing(b) - missing(a));
  const elsewhere = listing.views.length - own.length;
  return (
    <div class="home">
      <Warnings warnings={[...listing.notes, ...problems]} />
      <div class="heading-row">
        <h2>
          {dagId ? "This Dag's views" : "Saved views"}
          {broken > 0 && <span class="reach missing">{broken} without a seed</span>}
        </h2>
        {own.length > 12 && (
          <input
            aria-label="Filter the views"
            placeholder="Filter"
            onInput={(e) => setFilter(e.currentTarget.value)}
          />
        )}
      </div>
      {own.length === 0 && (
        <p class="muted">
          There are none yet. Save a lineage view in Hop, or{" "}
          {listing.mayExplore ? "open a table below and take its .hlv file from Share" : "ask for one"}, and
          commit it to the project.
        </p>
      )}
      <ul class="views">
        <Shortened items={views} first={FIRST_VIEWS}>
          {(view) => (
            <ViewTile key={`${view.project} ${view.name}`} view={view} trouble={troubles.get(view.name)} />
          )}
        </Shortened>
      </ul>
      {elsewhere > 0 && (
        <p class="muted">
          Other projects have {counted(elsewhere, "more view")}. Choose one in the list at the top.
        </p>
      )}
      {!project.problem && (listing.mayExplore || own.length === 0) && (
        <Tables project={project} linked={listing.mayExplore} />
      )}
      {outerWindow && !dagId && (
        <p class="muted">
          Is a project missing? This page opens only the connections named in Airflow's setting [hop_lineage]
          projects.
        </p>
      )}
    </div>
  );
}

function ViewTile({ view, trouble }: { view: SavedView; trouble?: SeedTrouble }) {
  const way = { UPSTREAM: "Upstream of", DOWNSTREAM: "Downstream of", BOTH: "Around" };
  return (
    <li>
      <Link
        class={trouble?.missing ? "view-tile missing" : "view-tile"}
        to={{ project: view.project, view: view.name }}
      >
        <KindTile kind={view.problem || trouble?.missing ? "warning" : "view"} layer={null} />
        <span>
          <strong>
            {view.name}
            {trouble?.missing && <span class="reach missing">seed missing</span>}
          </strong>
          <span>{view.problem?.message ?? (trouble?.missing ? trouble.message : view.description)}</span>
          <small>
            {view.direction && `${way[view.direction]} ${view.seed} · depth ${view.depth}`}
            {trouble?.missing === false && <span title={trouble.message}> · seed not checked</span>}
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
