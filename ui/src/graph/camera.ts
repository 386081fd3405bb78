/** Pan and zoom. The transform is set on the element directly, so a drag draws nothing anew. */
import { select } from "d3-selection";
import { type D3ZoomEvent, type ZoomTransform, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Box } from "./arrange";

/** Room for the toolbar. */
const MARGIN = { side: 4, top: 8, bottom: 48 };
/** A card that is brought into sight stays this far from the sides, and clear of the minimap. */
const CLEARANCE = { side: 24, top: 36, bottom: 100 };
/** The height of the bands' titles along the top. */
const TITLES = 24;
/** Names are 16 px high, so this draws them at over 11. */
const READABLE_SCALE = 0.72;
const LARGEST_FIT = 1.1;

export interface Camera {
  visible: () => Box;
  /** Calls `listener` on every move, until the result is called. */
  watch: (listener: (visible: Box, scale: number) => void) => () => void;
  /** Reports the position, as after a move by hand. */
  rest: () => void;
  /** Tells the listeners of a change in the canvas's size. */
  announce: () => void;
  fit: (bounds: Box) => void;
  /** The whole graph if it can then be read, or else at a readable size `focus` and many of `cards`. */
  open: (bounds: Box, focus: Box, cards: Box[]) => void;
  /** `position` is the scale and the point in the middle, as `onRest` gives it. */
  moveTo: (position: number[], bounds: Box) => void;
  centreOn: (x: number, y: number) => void;
  /** Pans so that no room stays empty on one side while the graph is cut on the other. */
  fill: (bounds: Box) => void;
  zoomBy: (factor: number) => void;
  /** Pans as little as brings `box` into sight; from afar, to the middle. */
  reveal: (box: Box) => void;
}

export function createCamera(
  svg: SVGSVGElement,
  world: SVGGElement,
  onRest: (position: number[]) => void,
): Camera {
  const listeners = new Set<(visible: Box, scale: number) => void>();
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
      const seen = visible(transform);
      for (const listener of listeners) listener(seen, transform.k);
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
  const fill = (bounds: Box, scale: number, x: number, y: number) => {
    const [across, down] = middle();
    moveTo([
      scale,
      within(x, bounds.left + (across - MARGIN.side) / scale, bounds.right - (across - MARGIN.side) / scale),
      within(y, bounds.top + (down - MARGIN.top) / scale, bounds.bottom - (down - MARGIN.bottom) / scale),
    ]);
  };
  return {
    rest,
    announce: () => behaviour.translateBy(canvas, 0, 0),
    visible: () => visible(zoomTransform(svg)),
    watch(listener) {
      listeners.add(listener);
      listener(visible(zoomTransform(svg)), zoomTransform(svg).k);
      return () => void listeners.delete(listener);
    },
    moveTo([scale = 1, x = 0, y = 0], bounds) {
      // A link may be older than the graph's layout, and must not lead to an empty screen.
      const [across, down] = middle().map((half) => (0.8 * half) / scale) as [number, number];
      moveTo([
        scale,
        within(x, bounds.left - across, bounds.right + across),
        within(y, bounds.top - down, bounds.bottom + down),
      ]);
    },
    centreOn: (x, y) => moveTo([zoomTransform(svg).k, x, y]),
    fit: (bounds) => fill(bounds, scaleToFit(bounds), ...centreOf(bounds)),
    open(bounds, focus, cards) {
      const scale = Math.max(scaleToFit(bounds), READABLE_SCALE);
      fill(bounds, scale, ...centreOf(focus));
      const seen = visible(zoomTransform(svg));
      const clear = { ...seen, top: seen.top + TITLES / scale, bottom: seen.bottom - MARGIN.bottom / scale };
      const [x, y] = centreOf(seen);
      fill(bounds, scale, x, y + fullestShift(clear, focus, cards));
    },
    fill: (bounds) => fill(bounds, zoomTransform(svg).k, ...zoomTransform(svg).invert(middle())),
    zoomBy(factor) {
      behaviour.scaleBy(canvas, factor);
      rest();
    },
    reveal(box) {
      const { k } = zoomTransform(svg);
      const seen = visible(zoomTransform(svg));
      const shift = (before: number, after: number, room: number) => {
        // `before` and `after` are how far the box sticks out. Its start wins if it is too large.
        if (Math.max(before, after) > room / 2) return Math.max(before, (before - after) / 2);
        return Math.max(before, Math.min(0, -after));
      };
      behaviour.translateBy(
        canvas,
        shift(
          seen.left - box.left + CLEARANCE.side / k,
          box.right - seen.right + CLEARANCE.side / k,
          seen.right - seen.left,
        ),
        shift(
          seen.top - box.top + CLEARANCE.top / k,
          box.bottom - seen.bottom + CLEARANCE.bottom / k,
          seen.bottom - seen.top,
        ),
      );
    },
  };
}

const centreOf = (box: Box): [number, number] => [(box.left + box.right) / 2, (box.top + box.bottom) / 2];

/** How far to move `screen` down for it to hold the most cards, with `focus` among them. */
function fullestShift(screen: Box, focus: Box, cards: Box[]): number {
  const beside = cards.filter((card) => card.right > screen.left && card.left < screen.right);
  const holds = (shift: number, card: Box) =>
    card.top >= screen.top + shift && card.bottom <= screen.bottom + shift;
  const count = (shift: number) => beside.filter((card) => holds(shift, card)).length;
  const step = (screen.bottom - screen.top) / 20;
  const shifts = [1, 2, 3, 4, 5, 6].flatMap((steps) => [steps * step, -steps * step]);
  return shifts
    .filter((shift) => holds(shift, focus))
    .reduce((best, shift) => (count(shift) > count(best) ? shift : best), 0);
}

/** Where there is no room between `low` and `high`, their middle. */
function within(wish: number, low: number, high: number): number {
  return low > high ? (low + high) / 2 : Math.min(Math.max(wish, low), high);
}
