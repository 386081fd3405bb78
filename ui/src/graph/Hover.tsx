import { useEffect, useState } from "preact/hooks";
import type { DrawingProps } from "./Drawing";
import { ownWires } from "./emphasis";
import type { Port, Wire } from "./scene";

/** Picks out the wires of the card or row under the pointer, and their other ends. Nothing else is drawn anew. */
export function Hover({ graph, arrangement }: Pick<DrawingProps, "graph" | "arrangement">) {
  const [index, setIndex] = useState(-1);
  const [offset, setOffset] = useState(0);
  useEffect(() => {
    const follow = ({ relatedTarget, target, type, buttons }: PointerEvent) => {
      const under = type === "pointerout" ? relatedTarget : target;
      const data = (name: string) =>
        under instanceof Element && !buttons ? under.closest(`.canvas [${name}]`)?.getAttribute(name) : null;
      setIndex(Number(data("data-index") ?? -1));
      setOffset(Number(data("data-offset") ?? 0));
    };
    const abort = new AbortController();
    for (const type of ["pointerover", "pointerout"] as const) addEventListener(type, follow, abort);
    return () => abort.abort();
  }, []);
  const card = arrangement.cards.get(index);
  if (!card) return null;

  const here = (port: Port) => port.card === index && (offset ? port.offset === offset : port.offset > 0);
  const sideOf = card.rows.length
    ? ({ from, to }: Wire) => (here(to) ? "upstream" : here(from) ? "downstream" : null)
    : ownWires(graph, index);
  const wires = arrangement.wires.filter(sideOf);
  const ends = new Map(
    wires.map((wire) => [wire[sideOf(wire) === "upstream" ? "from" : "to"].card, sideOf(wire)]),
  );
  return (
    <g class="hovered">
      {wires.map((wire, key) => (
        <path key={key} class={`${sideOf(wire)} ${wire.kind === "edge" ? "" : wire.kind}`} d={wire.path} />
      ))}
      {[...ends].map(([end, side]) => {
        const other = arrangement.cards.get(end);
        const half = graph.sizes.card / 2;
        return (
          other &&
          !other.collapsed && (
            <rect
              key={end}
              class={side ?? ""}
              data-end={other.node.name}
              x={other.x - 1}
              y={other.y - half - 1}
              width={other.width + 2}
              height={half + other.below + 2}
              rx={9}
            />
          )
        );
      })}
    </g>
  );
}
