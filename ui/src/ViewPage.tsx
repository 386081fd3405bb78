import { useEffect, useState } from "preact/hooks";
import { adjust, ask, questionOf, useAddress } from "./address";
import { offlineGraph, useRemote } from "./api";
import { Loading, Toggle } from "./controls";
import { flip, select, useDisplay } from "./display";
import { Canvas } from "./graph/Canvas";
import { HelpDialog } from "./HelpDialog";
import { Icon, IconButton } from "./Icon";
import { ColumnPanel } from "./panel/ColumnPanel";
import { NodePanel } from "./panel/NodePanel";
import { WarningsPanel } from "./panel/WarningsPanel";
import { WavePanel } from "./panel/WavePanel";
import { QuestionBar } from "./QuestionBar";
import { ShareDialog } from "./ShareDialog";
import { Banners, StatusBar } from "./StatusBar";
import { TopBar } from "./TopBar";
import { Trouble } from "./Trouble";
import type { Graph, GraphNode, Listing, Project } from "./types";

interface Props {
  listing?: Listing;
  project?: Project;
  onRefresh: () => void;
}

export function ViewPage({ listing, project, onRefresh }: Props) {
  const address = useAddress();
  const answer = useRemote<Graph>("graph", offlineGraph ? null : questionOf(address));
  const graph = offlineGraph ?? answer.data;
  const refresh = () => {
    answer.reload();
    onRefresh();
  };
  const named = ["view", "table", "dataset", "job"].map((name) => address.get(name)).find(Boolean);
  const title = graph?.title ?? named ?? "Lineage";
  useEffect(() => {
    document.title = `${title} · Lineage`;
  }, [title]);
  if (graph) {
    const question = answer.query ?? "";
    return <Answer {...{ graph, question, listing, project }} loading={answer.loading} onRefresh={refresh} />;
  }
  const mayUseModels =
    listing?.mayExplore && project?.sources.includes("models") && answer.problem?.status !== 404;
  return (
    <>
      <TopBar title={title} listing={listing} project={project} />
      <main>
        {answer.problem ? (
          <Trouble problem={answer.problem} retry={refresh} mayUseModels={mayUseModels} />
        ) : (
          <div class="centred">
            <Loading what="Tracing the lineage" />
          </div>
        )}
      </main>
    </>
  );
}

function Answer(props: Props & { graph: Graph; question: string; loading: boolean }) {
  const { graph, question, listing, project, loading } = props;
  const address = useAddress();
  const { drawing, path } = useDisplay(graph, address);
  const [dialog, setDialog] = useState<"share" | "help" | null>(null);
  const mayExplore = listing?.mayExplore ?? false;
  const node = graph.nodes[drawing.selected];
  const panel = address.get("panel");

  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "Escape" || event.defaultPrevented || document.querySelector("dialog")) return;
      document.querySelector<SVGElement>(".canvas > svg")?.focus();
      select(address, path || panel ? (node ?? null) : null);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [address, path, panel, node]);

  const openMore = (cut: GraphNode) => {
    if (!mayExplore || cut.cutUpstream + cut.cutDownstream === 0) select(address, cut);
    else ask({ open: [...address.getAll("open"), cut.id] });
  };
  const setCards = (cards: string) => adjust({ cards, flip: null, at: null });
  const framing = [
    question,
    address.get("cards"),
    path && [node?.id, path.steps.length, address.get("column"), path.withIndirect],
  ];
  return (
    <>
      <TopBar
        title={graph.title}
        subtitle={graph.description}
        listing={listing}
        project={project}
        question={
          <section class="question-bar" aria-label="Question">
            {mayExplore && <QuestionBar graph={graph} address={address} sources={project?.sources ?? []} />}
            {graph.criticalPath.length > 0 && (
              <Toggle
                title="Critical path: the chain of loads that decides when the seed can be ready"
                on={address.has("critical")}
                onChange={(on) => adjust({ critical: on ? "1" : null, column: null })}
              >
                <Icon name="critical" />
                <span class="wordy">Critical path</span>
              </Toggle>
            )}
            {mayExplore && graph.nodes.some((each) => each.load?.origin === "ops") && (
              <Toggle
                title="The wave: every load on one timeline"
                on={panel === "wave"}
                onChange={(on) => adjust({ panel: on ? "wave" : null })}
              >
                <Icon name="timer" />
                <span class="wordy">{address.has("wave") ? "Wave" : "Latest wave"}</span>
              </Toggle>
            )}
          </section>
        }
      >
        <button type="button" title="Share" onClick={() => setDialog("share")}>
          <Icon name="share" />
          <span class="wordy">Share</span>
        </button>
      </TopBar>
      <Banners graph={graph} address={address} onRetry={props.onRefresh} />
      <main aria-busy={loading}>
        <Canvas
          {...drawing}
          framing={JSON.stringify([...framing, path && address.has("context"), address.has("critical")])}
          position={address.get("at")}
          onSelect={(chosen, column) => select(address, chosen, column)}
          onFlip={(chosen) => flip(address, chosen)}
          onMore={openMore}
        >
          <IconButton icon="collapse" label="Collapse all" onClick={() => setCards("collapsed")} />
          <IconButton icon="expand" label="Expand all" onClick={() => setCards("expanded")} />
          {!offlineGraph && <IconButton icon="refresh" label="Refresh" onClick={props.onRefresh} />}
          <IconButton icon="help" label="Legend and keys" onClick={() => setDialog("help")} />
        </Canvas>
        {loading && <Loading what="Tracing the lineage" />}
        {panel === "wave" && project && <WavePanel project={project.id} graph={graph} />}
        {panel === "warnings" && <WarningsPanel graph={graph} />}
        {!panel && node && path && <ColumnPanel {...{ graph, node, path, question, mayExplore }} />}
        {!panel && node && !path && (
          <NodePanel
            key={node.id}
            {...{ node, question, mayExplore, drawing }}
            onMore={() => openMore(node)}
          />
        )}
      </main>
      <StatusBar graph={graph} address={address} project={project} />
      {dialog === "share" && <ShareDialog drawing={drawing} onClose={() => setDialog(null)} />}
      {dialog === "help" && <HelpDialog onClose={() => setDialog(null)} />}
    </>
  );
}
