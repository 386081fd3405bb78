/** The same elements and classes as render/templates/view.svg.j2. `data-action` says what a click does. */
import icons from "../../../hop_lineage_provider/render/assets/icons.json";
import type { PlacedCard } from "./arrange";
import { ALL_ROWS, type Row } from "./scene";

interface Props {
  card: PlacedCard;
  height: number;
  seed: boolean;
  selected: boolean;
  emphasis: string;
  /** Too far away to read, so only the shape is drawn. */
  distant: boolean;
}

export function Card({ card, height, seed, selected, emphasis, distant }: Props) {
  const { node, width, collapsed } = card;
  const half = height / 2;
  const classes = ["node", node.layer, seed && "seed", node.badge?.tone, selected && "selected", emphasis];
  return (
    // biome-ignore lint/a11y/useSemanticElements: SVG has no button element
    <g
      id={`node-${card.index}`}
      class={classes.filter(Boolean).join(" ")}
      role="button"
      data-id={node.id}
      data-index={card.index}
      transform={`translate(${card.x} ${card.y})`}
    >
      <title>{node.hover}</title>
      {collapsed ? (
        <circle class="disc" cx={width / 2} r={width / 2} />
      ) : (
        <rect
          class={distant ? "card tile" : "card"}
          y={-half}
          width={width}
          height={half + card.below}
          rx={9}
        />
      )}
      {!distant && collapsed && (
        <path class="icon" transform="translate(5 -9) scale(0.75)" d={icons[node.icon]} />
      )}
      {!distant && !collapsed && <Face card={card} half={half} seed={seed} />}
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

function Face({ card, half, seed }: { card: PlacedCard; half: number; seed: boolean }) {
  const { node, width, rows } = card;
  return (
    <>
      <g data-action={rows.length ? undefined : "collapse"}>
        {!rows.length && <title class="screen-only">Collapse</title>}
        <rect class="tile" x={8} y={-27} width={22} height={22} rx={6} />
        <path class="icon" transform="translate(10 -25) scale(0.75)" d={icons[node.icon]} />
        {!rows.length && <path class="icon fold screen-only" d="M14 -16h10" />}
      </g>
      <text class="name">
        {node.title.map((line, index) => (
          <tspan key={index} x={9} y={node.title.length === 1 ? 18 : 10 + 17 * index}>
            {line}
          </tspan>
        ))}
      </text>
      <text class="caption" x={36} y={-12}>
        {node.caption}
      </text>
      {rows.map((row) => (
        <ColumnRow key={row.top} row={row} width={width} />
      ))}
      {seed && (
        <g class="tag" transform={`translate(28 ${card.below + 3})`}>
          <rect x={-20} y={-7} width={40} height={14} rx={7} />
          <text y={3.5}>SEED</text>
        </g>
      )}
      {node.badge && (
        <g class="badge" transform={`translate(${width - 6 - node.badge.width / 2} ${-half - 2})`}>
          <rect x={-node.badge.width / 2} y={-9} width={node.badge.width} height={18} rx={9} />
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
      data-column={step.column ?? undefined}
      transform={`translate(8 ${row.top})`}
    >
      <title>{step.column ?? ALL_ROWS}</title>
      <rect width={width - 16} height={row.height} rx={5} />
      <text class={step.column === null ? "rule" : undefined} x={7} y={16.5}>
        {row.label}
      </text>
      {row.rule && (
        <text class="rule" x={7} y={32}>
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
