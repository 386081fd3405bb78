import { shareableLink } from "./address";
import { Code, CopyButton, Dialog } from "./controls";
import type { DrawingProps } from "./graph/Drawing";
import { exportSvg } from "./graph/exportSvg";

export function ShareDialog({ drawing, onClose }: { drawing: DrawingProps; onClose: () => void }) {
  const { title, hlv, hlvNote } = drawing.graph;
  const name = title.replace(/[\\/:*?"<>|]/g, "-");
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

function download(name: string, type: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
