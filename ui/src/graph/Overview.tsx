/** Says where the screen is in a graph that does not fit: a minimap, and the bands' titles along the top. */
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Box } from "./arrange";
import type { Camera } from "./camera";
import type { DrawingProps } from "./Drawing";

const WIDTH = 184;
const [LOWEST, TALLEST] = [44, 84];
/** A band's own title is this far below its top. */
const TITLE = 12;

export function Overview({
  camera,
  graph,
  arrangement,
  emphasis,
  selected,
}: DrawingProps & { camera: Camera }) {
  const [seen, setSeen] = useState(camera.visible);
  useLayoutEffect(() => camera.watch(setSeen), [camera]);
  const { bounds } = arrangement;
  const [across, down] = [bounds.right - bounds.left, bounds.bottom - bounds.top];
  const height = Math.round(Math.min(Math.max((WIDTH * down) / across, LOWEST), TALLEST));

  const map = useMemo(() => {
    const shapes = new Map<string, string>();
    for (const card of arrangement.cards.values()) {
      if (card.collapsed && card.node.kind === "job") continue;
      const trouble = ["slow", "failed"].includes(card.node.badge?.tone ?? "") && "trouble";
      const mark =
        card.index === selected
          ? "chosen"
          : trouble || (graph.marksSeed && card.index === graph.seed && "start");
      const kind = mark || `${card.node.layer} ${emphasis.card(card) && "unlit"}`;
      shapes.set(
        kind,
        `${shapes.get(kind) ?? ""}M${card.left} ${card.top + 8}H${card.right}V${card.bottom - 8}H${card.left}z`,
      );
    }
    return (
      <svg
        aria-hidden="true"
        viewBox={`${bounds.left} ${bounds.top} ${across} ${down}`}
        preserveAspectRatio="none"
      >
        {[...shapes].map(([kind, path]) => (
          <path key={kind} class={kind} d={path} />
        ))}
      </svg>
    );
  }, [graph, arrangement, emphasis, selected]);

  const share = (value: number) => Math.min(Math.max(value, 0), 1);
  const frame: Box = {
    left: share((seen.left - bounds.left) / across),
    top: share((seen.top - bounds.top) / down),
    right: share((bounds.right - seen.right) / across),
    bottom: share((bounds.bottom - seen.bottom) / down),
  };
  if (Object.values(frame).every((part) => part < 0.005)) return null;

  const steer = (event: PointerEvent) => {
    const element = event.currentTarget as HTMLElement;
    if (event.type === "pointerdown") element.setPointerCapture(event.pointerId);
    if (!element.hasPointerCapture(event.pointerId)) return;
    const box = element.getBoundingClientRect();
    camera.centreOn(
      bounds.left + share((event.clientX - box.left) / box.width) * across,
      bounds.top + share((event.clientY - box.top) / box.height) * down,
    );
  };
  const percent = (x: number) => `${share((x - seen.left) / (seen.right - seen.left)) * 100}%`;
  const scrolled = seen.top > bounds.top + TITLE;
  // A band's own title is at its top left, and may be off the screen on either side.
  const untitled = arrangement.bands.filter(({ x }) => scrolled || x < seen.left);
  const top = scrolled ? 0 : (bounds.top + TITLE / 3 - seen.top) / (seen.bottom - seen.top);
  return (
    <>
      {untitled.length > 0 && (
        <div
          class={scrolled ? "band-titles" : "band-titles in-place"}
          style={{ top: `${top * 100}%` }}
          aria-hidden="true"
        >
          {untitled.map(({ layer, x, width }) => (
            <div
              key={x}
              class={layer}
              style={{ left: percent(x - 12), right: `calc(100% - ${percent(x + width + 12)})` }}
            >
              {graph.layerNames[layer]}
            </div>
          ))}
        </div>
      )}
      <div
        class="minimap"
        title="The whole graph. Click or drag to move."
        style={{ width: `${WIDTH}px`, height: `${height}px` }}
        onPointerDown={steer}
        onPointerMove={steer}
        onPointerUp={camera.rest}
      >
        {map}
        <div
          style={{
            inset: [frame.top, frame.right, frame.bottom, frame.left]
              .map((part) => `${part * 100}%`)
              .join(" "),
          }}
        />
      </div>
    </>
  );
}
