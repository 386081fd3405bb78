/** The text of graph.css, put in by build.mjs. */
declare const GRAPH_STYLE: string;

declare module "*.css";
