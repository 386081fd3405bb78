import type { ComponentChildren } from "preact";
import type { Graph } from "../types";
import type { Arrangement, Box } from "./arrange";
import { Card } from "./Card";
import type { Emphasis } from "./emphasis";

export interface DrawingProps {
  graph: Graph;
  arrangement: Arrangement;
  emphasis: Emphasis;
  selected: number;
}

/** Only what touches `within` is drawn; without it, everything. Children go between wires and cards. */
export function Drawing(
  props: DrawingProps & { within?: Box; distant?: boolean; children?: ComponentChildren },
) {
  const { graph, arrangement, emphasis, selected, within, distant = false } = props;
  const { bounds } = arrangement;
  const inSight = (box: Box) =>
    !within ||
    (box.right > within.left &&
      box.left < within.right &&
      box.bottom > within.top &&
      box.top < within.bottom);
  const wires = arrangement.wires
    .map((wire, key) => ({ wire, key, stress: emphasis.wire(wire) }))
    .filter(({ wire }) => inSight(wire));
  const [faded, lit] = [true, false].map((dimmed) =>
    wires
      .filter(({ stress }) => (stress === "dimmed") === dimmed)
      .map(({ wire, key, stress }) => {
        const kind = { edge: "", bridged: "bridged", flow: "flow", indirect: "flow indirect" }[wire.kind];
        return <path key={key} class={`edge ${kind} ${dimmed ? "" : stress}`} d={wire.path} />;
      }),
  );
  return (
    <>
      {arrangement.bands.map(({ layer, x, width }) => (
        <g key={x} class={`band ${layer}`}>
          <rect x={x - 12} y={bounds.top} width={width + 24} height={bounds.bottom - bounds.top} rx={12} />
          <text x={width < 100 ? x - 4 : x} y={bounds.top + 22}>
            {width < 100
              ? layer.replace("SOURCE", "SRC").replace("PIPELINE", "PIPE")
              : graph.layerNames[layer]}
          </text>
        </g>
      ))}
      <g class="wires">
        <g class="faded">{faded}</g>
        {lit}
      </g>
      {props.children}
      <g>
        {[...arrangement.cards.values()]
          .filter((card) => inSight(card) || card.index === selected)
          .map((card) => (
            <Card
              key={card.node.id}
              card={card}
              sizes={graph.sizes}
              seed={graph.marksSeed && card.index === graph.seed}
              selected={card.index === selected}
              emphasis={emphasis.card(card)}
              distant={distant}
            />
          ))}
      </g>
    </>
  );
}
