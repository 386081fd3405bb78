import { adjust } from "../address";
import { counted } from "../format";
import { Warnings } from "../Trouble";
import type { Graph } from "../types";
import { Panel } from "./Panel";

export function WarningsPanel({ graph }: { graph: Graph }) {
  return (
    <Panel title={counted(graph.warnings.length, "warning")} onClose={() => adjust({ panel: null })}>
      <p class="muted">
        What is drawn is known. These say what may be missing; a node with a doubt of its own has a "!".
      </p>
      <Warnings warnings={graph.warnings} />
    </Panel>
  );
}
