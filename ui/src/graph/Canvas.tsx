import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { adjust } from "../address";
import { IconButton } from "../Icon";
import type { GraphNode } from "../types";
import type { Box, PlacedCard } from "./arrange";
import { type Camera, createCamera } from "./camera";
import { Drawing, type DrawingProps } from "./Drawing";
import { Hover } from "./Hover";
import { neighbour } from "./keyboard";
import { Overview } from "./Overview";

/** A larger graph is drawn only near the screen, and from afar without its text. */
const DRAWN_WHOLE_UP_TO = 300;
const DISTANT_SCALE = 0.22;
const ZOOM_STEP = 1.35;

interface Props extends DrawingProps {
  /** The graph is framed anew when this changes. */
  framing: string;
  position: string | null;
  onSelect: (node: GraphNode | null, column?: string) => void;
  onFlip: (node: GraphNode) => void;
  onMore: (node: GraphNode) => void;
  children: ComponentChildren;
}

export function Canvas({ framing, position, onSelect, onFlip, onMore, children, ...drawing }: Props) {
  const { graph, arrangement, emphasis, selected } = drawing;
  const svg = useRef<SVGSVGElement>(null);
  const world = useRef<SVGGElement>(null);
  const camera = useRef<Camera | null>(null);
  const [sight, setSight] = useState<{ within: Box; distant: boolean } | null>(null);
  const large = arrangement.cards.size > DRAWN_WHOLE_UP_TO;
  const current = arrangement.cards.get(selected);
  const seed = arrangement.cards.get(graph.seed);

  const { bounds } = arrangement;

  /** Only `afresh` may change the zoom. The address follows, so that a link shows what the screen does. */
  const frame = useRef((_how: "afresh" | "resized" | "selected") => {});
  frame.current = (how) => {
    const wanted = position?.split(",").map(Number) ?? [];
    const placed = wanted.length === 3 && wanted.every(Number.isFinite) && Number(wanted[0]) > 0;
    const focus = current ?? (placed || how !== "afresh" ? undefined : seed);
    if (how === "afresh" && placed) camera.current?.moveTo(wanted, bounds);
    else if (how === "afresh") camera.current?.open(bounds, focus ?? bounds, [...arrangement.cards.values()]);
    else if (how === "resized" && !placed) camera.current?.fill(bounds);
    if (focus) camera.current?.reveal(focus);
    else camera.current?.announce();
    if (placed && how !== "afresh") camera.current?.rest();
  };
  useLayoutEffect(() => {
    const element = svg.current;
    if (!element || !world.current) return;
    camera.current = createCamera(element, world.current, (rest) => adjust({ at: rest.join() }));
    camera.current.watch((visible, scale) =>
      setSight((old) => sightFor(old, visible, scale < DISTANT_SCALE)),
    );
    let windowSize = [innerWidth, innerHeight].join();
    const resizes = new ResizeObserver(() => {
      const before = windowSize;
      windowSize = [innerWidth, innerHeight].join();
      frame.current(before === windowSize ? "resized" : "afresh");
    });
    resizes.observe(element.parentElement as Element);
    return () => resizes.disconnect();
  }, []);
  useLayoutEffect(() => frame.current("afresh"), [framing]);
  useLayoutEffect(() => frame.current("selected"), [current?.node.id]);

  const fit = () => {
    camera.current?.fit(bounds);
    camera.current?.rest();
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
      large && !partial ? null : (
        <Drawing {...{ graph, arrangement, emphasis, selected }} {...partial}>
          <Hover {...{ graph, arrangement }} />
        </Drawing>
      ),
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
      {camera.current && <Overview camera={camera.current} {...drawing} />}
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
