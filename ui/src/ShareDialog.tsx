import { shareableLink, useAddress } from "./address";
import { Code, CopyButton, Dialog, download } from "./controls";
import type { DrawingProps } from "./graph/Drawing";
import { exportSvg } from "./graph/exportSvg";

/** What an address can hold and an `.hlv` file cannot. */
const NOT_SAVED = {
  open: "the nodes opened beyond the depth",
  column: "the column's path",
  node: "the selection",
  wave: "the wave",
  critical: "the critical path",
  cards: "which cards are collapsed",
  flip: "which cards are collapsed",
};

export function ShareDialog({ drawing, onClose }: { drawing: DrawingProps; onClose: () => void }) {
  const { title, hlv, hlvNote, hlvName } = drawing.graph;
  const name = hlvName ?? title;
  const address = useAddress();
  const leftOut = Object.entries(NOT_SAVED).flatMap(([parameter, what]) =>
    address.has(parameter) ? what : [],
  );
  return (
    <Dialog title="Share" onClose={onClose}>
      <h3>Link</h3>
      <div class="buttons">
        <input
          readOnly
          aria-label="Link"
          value={shareableLink()}
          onFocus={(event) => event.currentTarget.select()}
        />
        <CopyButton label="Copy link" text={shareableLink} />
      </div>
      <h3>Picture</h3>
      <p class="muted">
        The whole graph, with its cards as they are now. If a download does not start, copy instead.
      </p>
      <div class="buttons">
        <button type="button" onClick={() => download(`${name}.svg`, "image/svg+xml", exportSvg(drawing))}>
          Download SVG
        </button>
        <CopyButton label="Copy SVG" text={() => exportSvg(drawing)} />
      </div>
      {hlvNote && <p class="warning">{hlvNote}</p>}
      {hlv && (
        <>
          <h3>View for Hop</h3>
          <p class="muted">This question as an .hlv file. Commit it to the project to keep it.</p>
          {leftOut.length > 0 && (
            <p class="warning">
              It leaves out {[...new Set(leftOut)].join(", ")}. The link keeps everything.
            </p>
          )}
          {hlvName && (
            <p class="muted">
              The question differs from {title}, so the file is named {hlvName} and has no description.
            </p>
          )}
          <Code label="The .hlv file">{hlv}</Code>
          <div class="buttons">
            <button type="button" onClick={() => download(`${name}.hlv`, "application/octet-stream", hlv)}>
              Download .hlv
            </button>
            <CopyButton label="Copy .hlv" text={() => hlv} />
          </div>
        </>
      )}
    </Dialog>
  );
}
