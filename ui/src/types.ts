/** What the server sends. render/view_page.py and web/ build these. */
import type icons from "../../hop_lineage_provider/render/assets/icons.json";

export type Layer = "SOURCE" | "DV" | "BV" | "DM" | "PIPELINE";
export const LAYERS: Layer[] = ["SOURCE", "DV", "BV", "DM", "PIPELINE"];
export type Direction = "UPSTREAM" | "DOWNSTREAM" | "BOTH";
export type Kind = keyof typeof icons;
/** The part of an address that starts a view. */
export type Target = Record<string, string>;

export interface Warning {
  code: string;
  message: string;
}

export interface Problem extends Warning {
  status: number;
  /** What to do, where that depends on the source. */
  advice?: string | null;
  nearMatches?: { name: string; note: string; target: Target }[];
}

export interface Load {
  lastMs: number | null;
  slow: boolean;
  origin: "ops" | "export";
  state: string;
  label: string;
  explanation: string;
}

export type Column = [name: string, type: string | null, expression: string | null, role: string | null];

export interface GraphNode {
  id: string;
  kind: "job" | "dataset";
  namespace: string;
  name: string;
  layer: Layer;
  type: string;
  icon: Kind;
  /** The lines of the name. */
  title: [text: string, width: number][];
  /** The name, without a pipeline's folders. */
  label: string;
  caption: string;
  hover: string;
  width: number;
  badge: { text: string; tone: string; width: number } | null;
  collapsed: boolean;
  rank: number;
  y: number;
  cutUpstream: number;
  cutDownstream: number;
  load: Load | null;
  description: string | null;
  sections: Record<string, Record<string, string>>;
  /** The pipelines that load it, and the models that a workflow runs. */
  loadedBy: { kind: string; name: string; file: string | null; runBy: [file: string, action: string][] }[];
  columns: Column[];
  marks: [column: string, mark: string, clear: boolean][];
  sql: string | null;
  warnings: Warning[];
  /** Starts a view from this node. */
  target: Target;
}

/** A column edge. `source` is a name when that table is not in the view; no `targetColumn` means its rows. */
export type Flow = [
  source: number | string,
  sourceColumn: string,
  target: number,
  targetColumn: string | null,
  subtype: string,
  direct: boolean,
  expression: string | null,
  /** The pipeline and its transforms. */
  way?: string,
];

export interface Graph {
  title: string;
  description: string | null;
  source: string;
  question: { direction: Direction; depth: number; jobs: boolean; times: boolean; layers: Layer[] };
  seed: number;
  marksSeed: boolean;
  nodes: GraphNode[];
  edges: [source: number, target: number, bridged: boolean][];
  /** For each edge, the heights at which it passes the columns between its ends. */
  lanes: number[][];
  flows: Flow[];
  untraced: number[];
  criticalPath: number[];
  warnings: Warning[];
  leftOut: number;
  sizes: {
    card: number;
    line: number;
    circle: number;
    cardMargin: number;
    columnGap: number;
    wideColumnGap: number;
  };
  layerNames: Record<Layer, string>;
  /** Those that this lineage can have. */
  layers: Layer[];
  hlv: string | null;
  /** Why there is no `hlv`, or how it differs from the view. */
  hlvNote?: string | null;
  /** A name for the `hlv`, when the saved view's no longer fits. */
  hlvName?: string | null;
  /** Set when the load times are a copy from then, and not read live. */
  loadsAt?: string | null;
  /** The one that answered, if a request may name it. */
  backend?: string | null;
  /** Only in an offline file. */
  madeAt?: string;
}

export interface SavedView {
  project: string;
  name: string;
  description: string | null;
  seed: string | null;
  direction: Direction | null;
  depth: number | null;
  problem: Warning | null;
}

export interface SeedTrouble {
  name: string;
  /** Otherwise the seed could not be sought. */
  missing: boolean;
  message: string;
  /** Only a gate of the Dag knows of it: the page itself may still draw the view. */
  byGate?: boolean;
}

export interface Project {
  id: string;
  key: string | null;
  environment: string | null;
  published: { at: string; commit: string | null } | null;
  sources: string[];
  problem: Warning | null;
}

export interface Listing {
  views: SavedView[];
  projects: Project[];
  mayExplore: boolean;
  notes: Warning[];
}

export type SemanticKind = "measure" | "attribute" | "selection";

/** What `hop-lineage impact` says of a table or column. */
export interface Impact {
  tables: {
    id: string;
    name: string;
    layer: Layer;
    icon: Kind;
    direct: boolean;
    /** False behind a load that does not say which columns it uses. */
    traced: boolean;
    /** Those into which the value flows. */
    columns: string[];
    /** Why a column's impact has the table as a whole. */
    whole: string | null;
    target: Target;
  }[];
  semantic: { kind: SemanticKind; name: string; file: string; direct: boolean }[];
  pipelines: { namespace: string; job: string; file: string | null; writes: string[] }[];
  csv: string;
  warnings: Warning[];
}

export interface Hit {
  kind: "view" | "table" | "pipeline" | "workflow" | "column" | SemanticKind;
  name: string;
  note: string;
  icon: Kind | null;
  layer: Layer | null;
  target: Target;
}

export interface Definition {
  title: string;
  file: string;
  url: string | null;
  lines: string[];
  /** The lines to highlight: from the first, up to the second. */
  focus: [number, number] | null;
}

export interface Pipeline {
  id: string;
  name: string;
  boxes: [name: string, type: string, x: number, y: number][];
  hops: [from: string, to: string, enabled: boolean][];
  runBy: [file: string, action: string][];
  /** One for each column edge. */
  ways: [table: string, column: string, direct: boolean, transforms: string[]][];
}

export interface Rows {
  columns: string[];
  rows: (string | null)[][];
  limit: number;
}

export interface TableRun {
  wave: string | null;
  runId: string;
  startedAt: string;
  finishedAt: string;
  durationMs: number | null;
  failed: boolean;
  slow: boolean;
  rowsRead: number | null;
  rowsInserted: number | null;
}

export interface LoadStep {
  pipeline: string;
  name: string;
  rowsRead: number | null;
  rowsWritten: number | null;
  errors: number | null;
  durationMs: number | null;
}

export interface WaveModel {
  layer: string;
  model: string;
  durationMs: number | null;
  success: boolean | null;
  tables: (TableRun & { table: string })[];
  notMeasured: string[];
  insights: { code: string | null; message: string | null }[];
}

export interface Wave {
  executionId: string;
  success: boolean | null;
  workflow: string | null;
  startedAt: string;
  finishedAt: string;
  durationMs: number | null;
  rowsInserted: number | null;
  models: WaveModel[];
  modelsWithoutRuns: { layer: string; model: string }[];
  warnings: Warning[];
}

export type Action = "model" | "table" | "source" | "record" | "pipeline" | "rows";
