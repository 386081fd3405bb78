import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { adjust } from "../address";
import { IconButton } from "../Icon";
import type { GraphNode } from "../types";
import type { Box, PlacedCard } from "./arrange";
import { type Camera, createCamera } from "./camera";
import { Drawing, type DrawingProps } from "./Drawing";
import { neighbour } from "./keyboard";

/** A larger graph is drawn only near the screen, and from afar without its text. */
const DRAWN_WHOLE_UP_TO = 300;
const READABLE_SCALE = 0.22;
const ZOOM_STEP = 1.35;

interface Props extends DrawingProps {
  /** The graph is fitted to the screen again when this changes. */
  framing: string;
  /** A panel takes some of the room. */
  narrowed: boolean;
  position: string | null;
  onSelect: (node: GraphNode | null, column?: string) => void;
  onFlip: (node: GraphNode) => void;
  onMore: (node: GraphNode) => void;
  children: ComponentChildren;
}

export function Canvas({
  framing,
  narrowed,
  position,
  onSelect,
  onFlip,
  onMore,
  children,
  ...drawing
}: Props) {
  const { graph, arrangement, emphasis, selected } = drawing;
  const svg = useRef<SVGSVGElement>(null);
  const world = useRef<SVGGElement>(null);
  const camera = useRef<Camera | null>(null);
  const [sight, setSight] = useState<{ within: Box; distant: boolean } | null>(null);
  const large = arrangement.cards.size > DRAWN_WHOLE_UP_TO;
  const current = arrangement.cards.get(selected);
  const seed = arrangement.cards.get(graph.seed);

  const frame = useRef((_onlyResized: boolean) => {});
  frame.current = (onlyResized) => {
    const wanted = position?.split(",").map(Number);
    const centre = current ?? seed;
    if (wanted?.length === 3 && wanted.every(Number.isFinite) && Number(wanted[0]) > 0) {
      camera.current?.moveTo(wanted);
    } else if (centre && (camera.current?.scaleToFit(arrangement.bounds) ?? 1) < READABLE_SCALE) {
      if (onlyResized) camera.current?.reveal(centre);
      else camera.current?.closeIn(centre, arrangement.bounds);
    } else {
      camera.current?.fit(arrangement.bounds);
    }
  };
  useLayoutEffect(() => {
    if (!svg.current || !world.current) return;
    camera.current = createCamera(
      svg.current,
      world.current,
      (visible, scale) => setSight((old) => sightFor(old, visible, scale < READABLE_SCALE)),
      (rest) => adjust({ at: rest.join() }),
    );
    const reframe = () => frame.current(true);
    addEventListener("resize", reframe);
    return () => removeEventListener("resize", reframe);
  }, []);
  useLayoutEffect(() => frame.current(false), [framing]);
  useLayoutEffect(() => frame.current(true), [narrowed]);
  const revealed = useRef(selected);
  useLayoutEffect(() => {
    if (current && revealed.current !== selected) camera.current?.reveal(current);
    revealed.current = selected;
  });

  const fit = () => {
    adjust({ at: null });
    camera.current?.fit(arrangement.bounds);
  };
  const cardAt = (event: Event): PlacedCard | undefined => {
    const index = (event.target as Element).closest("[data-index]")?.getAttribute("data-index");
    return index ? arrangement.cards.get(Number(index)) : undefined;
  };
  const clicked = useRef<GraphNode | undefined>(undefined);
  const onClick = (event: MouseEvent) => {
    const [card, target] = [cardAt(event), event.target as Element];
    const action = target.closest("[data-action]")?.getAttribute("data-action");
    // The first click of two opens the panel, which may move the card from under the pointer.
    if (event.detail > 1) return clicked.current && onFlip(clicked.current);
    clicked.current = action ? undefined : card?.node;
    if (card && action === "collapse") onFlip(card.node);
    else if (card && action === "more") onMore(card.node);
    else
      onSelect(card?.node ?? null, target.closest("[data-column]")?.getAttribute("data-column") ?? undefined);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const move = () => {
      const next = current ? neighbour(arrangement, current, event.key) : seed;
      if (next) onSelect(next.node);
    };
    const commands: Record<string, () => void> = {
      "+": () => camera.current?.zoomBy(ZOOM_STEP),
      "=": () => camera.current?.zoomBy(ZOOM_STEP),
      "-": () => camera.current?.zoomBy(1 / ZOOM_STEP),
      "0": fit,
      c: () => current && onFlip(current.node),
      m: () => current && onMore(current.node),
      Enter: () => (current ? document.querySelector<HTMLElement>(".panel")?.focus() : move()),
    };
    const command = event.key.startsWith("Arrow") ? move : commands[event.key];
    if (!command || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    command();
  };

  const partial = large ? sight : null;
  const picture = useMemo(
    () =>
      large && !partial ? null : <Drawing {...{ graph, arrangement, emphasis, selected }} {...partial} />,
    [graph, arrangement, emphasis, selected, large, partial],
  );
  return (
    <div class="canvas">
      {/* biome-ignore lint/a11y/useAriaActivedescendantWithTabindex: in SVG the attribute is lower case */}
      <svg
        ref={svg}
        class={large ? "lineage" : "lineage gliding"}
        role="application"
        tabindex={0}
        aria-label={`Lineage of ${graph.title}. Arrow keys select a node, Enter goes to its details.`}
        aria-activedescendant={current && `node-${selected}`}
        onClick={onClick}
        onKeyDown={onKeyDown}
      >
        <g ref={world}>{picture}</g>
      </svg>
      <div class="tools">
        <IconButton icon="minus" label="Zoom out" onClick={() => camera.current?.zoomBy(1 / ZOOM_STEP)} />
        <IconButton icon="plus" label="Zoom in" onClick={() => camera.current?.zoomBy(ZOOM_STEP)} />
        <IconButton icon="fit" label="Fit" onClick={fit} />
        {children}
      </div>
    </div>
  );
}

/** Half a screen is drawn beyond each side, and drawn anew only when the screen has left that. */
function sightFor(old: { within: Box; distant: boolean } | null, visible: Box, distant: boolean) {
  const [width, height] = [visible.right - visible.left, visible.bottom - visible.top];
  if (old?.distant === distant) {
    const { left, top, right, bottom } = old.within;
    const covers =
      left <= visible.left && top <= visible.top && right >= visible.right && bottom >= visible.bottom;
    if (covers && right - left < width * 4) return old;
  }
  const within = {
    left: visible.left - width / 2,
    top: visible.top - height / 2,
    right: visible.right + width / 2,
    bottom: visible.bottom + height / 2,
  };
  return { within, distant };
}
