/** The same elements and classes as render/templates/view.svg.j2. `data-action` says what a click does. */
import icons from "../../../hop_lineage_provider/render/assets/icons.json";
import type { Graph } from "../types";
import type { PlacedCard } from "./arrange";
import { ALL_ROWS, type Row } from "./scene";

interface Props {
  card: PlacedCard;
  sizes: Graph["sizes"];
  seed: boolean;
  selected: boolean;
  emphasis: string;
  /** Too far away to read, so only the shape is drawn. */
  distant: boolean;
}

export function Card({ card, sizes, seed, selected, emphasis, distant }: Props) {
  const { node, width, collapsed } = card;
  const half = sizes.card / 2;
  const job = node.kind === "job";
  // A pipeline stands between tables, and must not be taken for one.
  const step = job && node.layer === "PIPELINE";
  // A transform for each of thousands of cards would cost every frame of a drag.
  const [x, y] = distant ? [card.x, card.y] : [0, 0];
  const classes = [
    "node",
    node.layer,
    step && "step",
    seed && "seed",
    node.badge?.tone,
    selected && "selected",
    emphasis,
  ];
  return (
    // biome-ignore lint/a11y/useSemanticElements: SVG has no button element
    <g
      id={`node-${card.index}`}
      class={classes.filter(Boolean).join(" ")}
      role="button"
      data-id={node.id}
      data-index={card.index}
      transform={distant ? undefined : `translate(${card.x} ${card.y})`}
    >
      <title>{node.hover}</title>
      {collapsed ? (
        <circle
          class={job ? "disc job" : "disc"}
          cx={x + width / 2}
          cy={y || undefined}
          r={job ? 9 : width / 2}
        />
      ) : (
        <rect
          class={distant ? "card tile" : "card"}
          x={x || undefined}
          y={y - half}
          width={width}
          height={half + card.below}
          rx={step ? 16 : 8}
        />
      )}
      {!distant && collapsed && (
        <path
          class={job ? "icon job" : "icon"}
          transform={job ? "translate(8 -6) scale(0.5)" : "translate(5 -9) scale(0.75)"}
          d={icons[node.icon]}
        />
      )}
      {!distant && !collapsed && <Face card={card} sizes={sizes} seed={seed} />}
      {!distant && node.warnings.length > 0 && (
        <g class="doubt" transform={`translate(1 ${collapsed ? -14 : -half})`}>
          <circle r={7} />
          <text y={3.7}>!</text>
        </g>
      )}
      {!distant && <More count={node.cutUpstream} x={-15} />}
      {!distant && <More count={node.cutDownstream} x={width + 15} />}
    </g>
  );
}

function Face({ card, sizes, seed }: Pick<Props, "card" | "sizes" | "seed">) {
  const { node, width, rows } = card;
  return (
    <>
      <g data-action={rows.length ? undefined : "collapse"}>
        {!rows.length && <title class="screen-only">Collapse</title>}
        <rect class="tile" x={8} y={-20} width={18} height={18} rx={5} />
        <path class="icon" transform="translate(9.5 -18.5) scale(0.625)" d={icons[node.icon]} />
        {!rows.length && <path class="icon fold screen-only" d="M13 -11h8" />}
      </g>
      {node.title.map(([line, length], index) => (
        <text
          key={index}
          class="name"
          x={10}
          y={16 + sizes.line * index}
          textLength={length}
          lengthAdjust="spacingAndGlyphs"
        >
          {line}
        </text>
      ))}
      <text class="caption" x={31} y={-7}>
        {node.caption}
      </text>
      {rows.map((row) => (
        <ColumnRow key={row.top} row={row} width={width} />
      ))}
      {seed && (
        <g class="tag" transform={`translate(28 ${card.below + 5})`}>
          <rect x={-20} y={-7} width={40} height={14} rx={7} />
          <text y={3.5}>SEED</text>
        </g>
      )}
      {node.badge && (
        <g class="badge" transform={`translate(${width - 4 - node.badge.width / 2} ${-sizes.card / 2 - 8})`}>
          <rect x={-node.badge.width / 2} y={-8} width={node.badge.width} height={16} rx={8} />
          <text y={4.2}>{node.badge.text}</text>
        </g>
      )}
    </>
  );
}

function ColumnRow({ row, width }: { row: Row; width: number }) {
  const { step } = row;
  return (
    <g
      class={`row ${step.side === "picked" ? "picked" : step.direct ? "" : "indirect"}`}
      data-offset={row.top + row.height / 2}
      data-column={step.column ?? undefined}
      transform={`translate(8 ${row.top})`}
    >
      <title>{step.column ?? ALL_ROWS}</title>
      <rect width={width - 16} height={row.height} rx={5} />
      <text
        class={step.column === null ? "rule" : undefined}
        x={7}
        y={15}
        textLength={row.labelWidth}
        lengthAdjust="spacingAndGlyphs"
      >
        {row.label}
      </text>
      {row.rule && (
        <text class="rule" x={7} y={30} textLength={row.ruleWidth} lengthAdjust="spacingAndGlyphs">
          {row.rule}
        </text>
      )}
    </g>
  );
}

function More({ count, x }: { count: number; x: number }) {
  if (!count) return null;
  return (
    <g class="more" data-action="more" transform={`translate(${x} 0)`}>
      <title>{count} more beyond the depth</title>
      <rect x={-15} y={-9} width={30} height={18} rx={9} />
      <text y={3.7}>{count < 100 ? `+${count}` : "99+"}</text>
    </g>
  );
}
