import { Dialog } from "./controls";
import { KindTile } from "./Icon";
import type { Kind, Layer } from "./types";

const KINDS: [Kind, Layer | null, string][] = [
  ["source", "SOURCE", "Source"],
  ["hub", "DV", "Hub"],
  ["link", "DV", "Link"],
  ["satellite", "DV", "Satellite"],
  ["business", "BV", "Business table"],
  ["dimension", "DM", "Dimension"],
  ["fact", "DM", "Fact"],
  ["pipeline", "PIPELINE", "Pipeline or action"],
  ["file", "PIPELINE", "File that a pipeline writes"],
  ["job", null, "Job: a table's load"],
];
const MARKS = {
  "20s / 10s": "The last load, and the average before it. Over twice the average is slow.",
  "45s earlier": "Not measured in the last wave; the time is from an earlier one.",
  "45s export": "The time stamped on the exported event. It is never judged.",
  "+3": "Neighbours beyond the depth. Click to open them.",
  "!": "The node's lineage may be incomplete. Its details say why.",
  "- - -": "An edge through a hidden layer, or on a column's path an indirect one.",
};
const KEYS = {
  "← → ↑ ↓": "Select a neighbour, once the graph has the focus",
  Enter: "Go to the details",
  c: "Collapse or expand; or click the icon, or double-click",
  m: "Open more beyond the depth",
  "+ - 0": "Zoom in, zoom out, fit",
  "/": "Search",
  Esc: "Leave the column, then the node",
};

export function HelpDialog({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Legend and keys" onClose={onClose}>
      <ul class="legend">
        {KINDS.map(([kind, layer, name]) => (
          <li key={kind}>
            <KindTile kind={kind} layer={layer} />
            {name}
          </li>
        ))}
      </ul>
      {Object.entries({ Marks: MARKS, Keys: KEYS }).map(([title, entries]) => (
        <section key={title}>
          <h3>{title}</h3>
          <dl>
            {Object.entries(entries).map(([mark, meaning]) => (
              <div key={mark}>
                <dt>
                  <kbd>{mark}</kbd>
                </dt>
                <dd>{meaning}</dd>
              </div>
            ))}
          </dl>
        </section>
      ))}
    </Dialog>
  );
}
