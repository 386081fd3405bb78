/** The page's whole state is in its address. In Airflow's frame, the outer address is kept the same. */
import { useEffect, useState } from "preact/hooks";
import { outerWindow } from "./frame";

export type Changes = Record<string, string | string[] | null | undefined>;

const SEED = ["view", "table", "layer", "model", "dataset", "job", "file", "namespace"];
export const OVERRIDES = ["source", "direction", "depth", "jobs", "times", "layers", "open"];
const QUESTION = ["project", ...SEED, ...OVERRIDES, "wave", "limit"];
const DISPLAY = "node tab column indirect context cards flip critical panel show at".split(" ");
const OURS = [...QUESTION, ...DISPLAY];

/** The Dag whose tab this is. */
export const dagId = new URLSearchParams(location.search).get("dag_id");

let current = only(new URLSearchParams(location.search), OURS);
/** Airflow's query as it was last written or read. */
let outerQuery = "";
const listeners = new Set<(address: URLSearchParams) => void>();

export function startAddress(): void {
  // Airflow does not pass its own query on to the frame.
  const outer = only(new URLSearchParams(outerWindow?.location.search), OURS);
  show(current.size ? current : outer, false);
  addEventListener("popstate", () => show(only(new URLSearchParams(location.search), OURS), false));
  if (outerWindow) followOuter(outerWindow);
}

/** Airflow's menu changes its address without loading the frame again, and no event tells of that. */
function followOuter(outer: Window): void {
  // Some versions of Airflow add the frame's own path to that of the plugin.
  const page = () => outer.location.pathname.match(/.*\/plugin\/[^/]+/)?.[0];
  const ours = page();
  setInterval(() => {
    if (outer.location.search !== outerQuery && page() === ours)
      show(only(new URLSearchParams(outer.location.search), OURS), false);
  }, 200);
}

export function useAddress(): URLSearchParams {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    listeners.add(setAddress);
    setAddress(current);
    return () => void listeners.delete(setAddress);
  }, []);
  return address;
}

/** Changes how the same graph is shown. */
export function adjust(changes: Changes): void {
  show(changed(current, changes), false);
}

/** Changes what is drawn, as a step that Back undoes. */
export function ask(changes: Changes): void {
  show(changed(current, { ...changes, at: null }), true);
}

/** Starts afresh, in the same project unless another is given. */
export function open(changes: Changes, { replace = false } = {}): void {
  show(changed(only(current, ["project"]), changes), !replace);
}

export function questionOf(address: URLSearchParams): string {
  return only(address, QUESTION).toString();
}

export function hasSeed(address: URLSearchParams): boolean {
  return SEED.some((name) => address.has(name));
}

export function without(names: string[]): Changes {
  return Object.fromEntries(names.map((name) => [name, null]));
}

export function shareableLink(): string {
  return (outerWindow ?? window).location.href;
}

/** Where `open(changes)` leads, for links that can be opened in a new tab. */
export function linkTo(changes: Changes): string {
  return withQuery(outerWindow ?? window, changed(only(current, ["project"]), changes));
}

function show(address: URLSearchParams, asNewStep: boolean): void {
  current = address;
  try {
    history[asNewStep ? "pushState" : "replaceState"](null, "", withQuery(window, address));
    outerWindow?.history.replaceState(outerWindow.history.state, "", withQuery(outerWindow, address));
  } catch {
    // Browsers limit how often the address may change, and some refuse it for files. The page works on.
  }
  outerQuery = outerWindow?.location.search ?? "";
  for (const listener of listeners) listener(address);
}

function withQuery(owner: Window, address: URLSearchParams): string {
  const url = new URL(owner.location.href);
  const theirs = [...url.searchParams].filter(([name]) => !OURS.includes(name));
  url.search = new URLSearchParams([...theirs, ...address]).toString().replaceAll("+", "%20");
  return url.href;
}

function only(address: URLSearchParams, names: string[]): URLSearchParams {
  return new URLSearchParams(names.flatMap((name) => address.getAll(name).map((value) => [name, value])));
}

function changed(address: URLSearchParams, changes: Changes): URLSearchParams {
  const next = new URLSearchParams(address);
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values ?? []].flat()) next.append(name, value);
  }
  return only(next, OURS);
}
