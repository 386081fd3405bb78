/** Pan and zoom. The transform is set on the element directly, so a drag draws nothing anew. */
import { select } from "d3-selection";
import { type D3ZoomEvent, type ZoomTransform, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Box } from "./arrange";

/** Room for the toolbar. */
const MARGIN = { side: 4, top: 12, bottom: 52 };
const CLOSE_SCALE = 0.65;
const LARGEST_FIT = 1.1;

export interface Camera {
  fit: (box: Box) => void;
  scaleToFit: (box: Box) => number;
  /** `position` is the scale and the point in the middle, as `onRest` gives it. */
  moveTo: (position: number[]) => void;
  /** At a readable size, with `box` as near the middle as leaves no room empty outside `bounds`. */
  closeIn: (box: Box, bounds: Box) => void;
  zoomBy: (factor: number) => void;
  reveal: (box: Box) => void;
}

export function createCamera(
  svg: SVGSVGElement,
  world: SVGGElement,
  onMove: (visible: Box, scale: number) => void,
  onRest: (position: number[]) => void,
): Camera {
  const canvas = select(svg);
  const middle = (): [number, number] => [svg.clientWidth / 2, svg.clientHeight / 2];
  const visible = (transform: ZoomTransform): Box => {
    const [left, top] = transform.invert([0, 0]);
    const [right, bottom] = transform.invert([svg.clientWidth, svg.clientHeight]);
    return { left, top, right, bottom };
  };
  const rest = () => {
    const transform = zoomTransform(svg);
    onRest([Number(transform.k.toPrecision(3)), ...transform.invert(middle()).map(Math.round)]);
  };
  let movedByHand = false;
  const behaviour = zoom<SVGSVGElement, unknown>()
    .scaleExtent([0.002, 3])
    .clickDistance(4)
    .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<SVGSVGElement, unknown>) => {
      movedByHand ||= Boolean(sourceEvent);
      world.classList.toggle("led", !sourceEvent && world.style.transform !== "");
      // A drag only shifts the picture, so the browser need not paint it again.
      world.style.willChange = sourceEvent?.type === "mousemove" ? "transform" : "";
      world.style.transform = `translate(${transform.x}px, ${transform.y}px) scale(${transform.k})`;
      onMove(visible(transform), transform.k);
    })
    .on("end", () => {
      world.style.willChange = "";
      if (movedByHand) rest();
      movedByHand = false;
    });
  canvas.call(behaviour).on("dblclick.zoom", null);

  const moveTo = ([scale = 1, x = 0, y = 0]: number[]) => {
    behaviour.transform(
      canvas,
      zoomIdentity
        .translate(...middle())
        .scale(scale)
        .translate(-x, -y),
    );
  };
  const scaleToFit = (box: Box) => {
    const across = (svg.clientWidth - 2 * MARGIN.side) / (box.right - box.left);
    const down = (svg.clientHeight - MARGIN.top - MARGIN.bottom) / (box.bottom - box.top);
    return Math.max(Math.min(across, down, LARGEST_FIT), 0.002);
  };
  return {
    moveTo,
    scaleToFit,
    fit(box) {
      const scale = scaleToFit(box);
      const lift = (MARGIN.bottom - MARGIN.top) / 2 / scale;
      moveTo([scale, (box.left + box.right) / 2, (box.top + box.bottom) / 2 + lift]);
    },
    closeIn(box, bounds) {
      const [across, down] = middle().map((half) => (half - MARGIN.bottom) / CLOSE_SCALE) as [number, number];
      const within = (wish: number, low: number, high: number) =>
        low > high ? (low + high) / 2 : Math.min(Math.max(wish, low), high);
      moveTo([
        CLOSE_SCALE,
        within(box.left, bounds.left + across, bounds.right - across),
        within(box.top, bounds.top + down, bounds.bottom - down),
      ]);
    },
    zoomBy(factor) {
      behaviour.scaleBy(canvas, factor);
      rest();
    },
    reveal(box) {
      const seen = visible(zoomTransform(svg));
      const pad = 40;
      const x = Math.max(0, seen.left - box.left + pad) + Math.min(0, seen.right - box.right - pad);
      const y = Math.max(0, seen.top - box.top + pad) + Math.min(0, seen.bottom - box.bottom - pad);
      behaviour.translateBy(canvas, x, y);
    },
  };
}
