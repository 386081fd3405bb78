import { useEffect, useRef } from "preact/hooks";
import { adjust, dagId, hasSeed, open, useAddress } from "./address";
import { offlineGraph, reloadAll, useRemote } from "./api";
import { Loading, Toggle } from "./controls";
import { Home } from "./Home";
import { Icon } from "./Icon";
import { WavePanel } from "./panel/WavePanel";
import { Published, TopBar } from "./TopBar";
import { Notice, Trouble, Warnings } from "./Trouble";
import type { Listing, Project } from "./types";
import { ViewPage } from "./ViewPage";

export function App() {
  const address = useAddress();
  const answer = useRemote<Listing>("views", offlineGraph ? null : "");
  const listing = answer.data;
  const chosen = address.get("project");
  const project = listing?.projects.find((each) => each.id === chosen) ?? listing?.projects[0];

  // A Dag's tab opens at its first view, but the list can still be gone back to.
  const arrived = useRef(false);
  const first =
    !arrived.current &&
    dagId &&
    !hasSeed(address) &&
    listing?.views.find((view) => !chosen || view.project === chosen);
  useEffect(() => {
    arrived.current ||= listing !== undefined;
    if (first) open({ project: first.project, view: first.name }, { replace: true });
  });

  if (offlineGraph || hasSeed(address))
    return <ViewPage listing={listing} project={project} onRefresh={reloadAll} />;
  const usable = listing?.mayExplore && project && !project.problem;
  const showWave = address.get("panel") === "wave";
  return (
    <>
      <TopBar title="Lineage" listing={listing} project={project}>
        {usable && (
          <Toggle on={showWave} onChange={(on) => adjust({ panel: on ? "wave" : null })}>
            <Icon name="timer" />
            Latest wave
          </Toggle>
        )}
      </TopBar>
      <main>
        {answer.problem && <Trouble problem={answer.problem} retry={answer.reload} />}
        {(first || (!listing && !answer.problem)) && (
          <div class="centred">
            <Loading what="Looking for views" />
          </div>
        )}
        {listing && !first && <Start listing={listing} project={project} retry={answer.reload} />}
        {usable && showWave && <WavePanel project={project.id} />}
      </main>
      {project?.published && (
        <footer class="status-bar">
          <Published project={project} />
        </footer>
      )}
    </>
  );
}

function Start({ listing, project, retry }: { listing: Listing; project?: Project; retry: () => void }) {
  const chosen = useAddress().has("project");
  if (project?.problem && (listing.views.length === 0 || chosen)) {
    return <Trouble problem={{ ...project.problem, status: 400 }} retry={retry} />;
  }
  if (project) return <Home listing={listing} project={project} />;
  return (
    <div class="centred">
      <Notice icon="view" title={dagId ? "This Dag has no lineage views" : "No Hop project is set up"}>
        <Warnings warnings={listing.notes} />
        {dagId && listing.notes.length === 0 && (
          <>
            <p>
              None of its tasks runs Hop or is a Hop lineage operator. Add one, and its views appear here:
            </p>
            <pre>{'LineageExportOperator(task_id="export", to=["my-backend"])'}</pre>
            <p>Lineage, in the main menu, has the views of every project.</p>
          </>
        )}
        {!dagId && <p>Name the projects' connections in Airflow's setting [hop_lineage] projects.</p>}
      </Notice>
    </div>
  );
}
