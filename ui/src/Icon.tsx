import kinds from "../../hop_lineage_provider/render/assets/icons.json";
import type { Kind, Layer } from "./types";

const PATHS = {
  ...kinds,
  attribute: "M4 4h8l8 8-8 8-8-8zM8.5 8.5v.1",
  back: "M14 6l-6 6 6 6",
  close: "M6 6l12 12M18 6L6 18",
  collapse: "M3 12a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0M14 12a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0M10 12h4",
  column: "M9 4h6v16H9zM9 9h6M9 14h6",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  critical: "M3 18h5l4-12h4l2 6h3",
  expand: "M3 6h18v12H3zM7 10h3M7 14h10",
  filters: "M4 7h9M17 7h3M15 4.5v5M4 17h3M11 17h9M9 14.5v5",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  fullWindow: "M14 4h6v6M20 4l-6.5 6.5M10 20H4v-6M4 20l6.5-6.5",
  help: "M9 9a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 18v.1",
  measure: "M17 7V5H7l6 7-6 7h10v-2",
  minus: "M5 12h14",
  plus: "M5 12h14M12 5v14",
  refresh: "M19.5 13A7.6 7.6 0 1 1 18 7.3L20 9.5M20 4.5v5h-5",
  restore: "M19 10h-5V5M14 10l6-6M5 14h5v5M10 14l-6 6",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  selection: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  share: "M12 15V4M8 8l4-4 4 4M5 13v7h14v-7",
  timer: "M5 13.5a7 7 0 1 0 14 0 7 7 0 1 0-14 0M12 10v3.5l2.5 1.5M10 3h4",
  view: "M3 4h6v5H3zM3 15h6v5H3zM15 9.5h6v5h-6zM9 6.5c4 0 2 5.5 6 5.5M9 17.5c4 0 2-5.5 6-5.5",
  warning: "M12 4l9 16H3zM12 10v4.5M12 17.2v.1",
  workflow: "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="glyph" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function KindTile({ kind, layer }: { kind: Kind | IconName; layer: Layer | null }) {
  return (
    <span class={`kind-tile ${layer ?? ""}`}>
      <Icon name={kind} />
    </span>
  );
}

export function IconButton(props: { icon: IconName; label: string; onClick: () => void }) {
  return (
    <button
      type="button"
      class="quiet square"
      title={props.label}
      aria-label={props.label}
      onClick={props.onClick}
    >
      <Icon name={props.icon} />
    </button>
  );
}
