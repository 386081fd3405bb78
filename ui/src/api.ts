import { useEffect, useState } from "preact/hooks";
import { dagId } from "./address";
import type { Graph, Problem } from "./types";

/** In a file made by `view --format html`, the one graph that it holds. There is no server then. */
export const offlineGraph: Graph | null = JSON.parse(document.getElementById("graph")?.textContent ?? "null");

export interface Remote<T> {
  /** While `loading`, this is the answer to the previous request. */
  data?: T;
  problem?: Problem;
  loading: boolean;
  /** The query that `data` or `problem` answers. */
  query?: string;
  reload: () => void;
}

const reloaders = new Set<() => void>();

/** Asks again for all that the page shows, so that no panel is older than the graph. */
export function reloadAll(): void {
  for (const reload of reloaders) reload();
}

/** Fetches `api/<route>?<query>`. A null query fetches nothing. */
export function useRemote<T>(route: string, query: string | null): Remote<T> {
  const [attempt, setAttempt] = useState(0);
  const [answer, setAnswer] = useState<{ query?: string; attempt?: number; data?: T; problem?: Problem }>({});
  useEffect(() => {
    if (query === null) return;
    const abort = new AbortController();
    request<T>(route, query, abort.signal).then((result) => {
      if (!abort.signal.aborted) setAnswer({ ...result, query, attempt });
    });
    return () => abort.abort();
  }, [route, query, attempt]);
  const reload = () => setAttempt((count) => count + 1);
  useEffect(() => {
    reloaders.add(reload);
    return () => void reloaders.delete(reload);
  }, []);
  if (query === null) return { loading: false, reload };
  const loading = answer.query !== query || answer.attempt !== attempt;
  return { ...answer, problem: loading ? undefined : answer.problem, loading, reload };
}

export function queryOf(base: string, more: Record<string, string | null | undefined>): string {
  const query = new URLSearchParams(base);
  for (const [name, value] of Object.entries(more)) if (value) query.set(name, value);
  return query.toString();
}

async function request<T>(route: string, query: string, signal: AbortSignal) {
  try {
    const reply = await fetch(`../api/${route}?${queryOf(query, { dag_id: dagId })}`, { signal });
    const body = await reply.json().catch(() => null);
    if (reply.ok && body) return { data: body as T };
    const message = typeof body?.detail === "string" ? body.detail : `The server answered ${reply.status}.`;
    return {
      problem: { status: reply.status, code: `HTTP_${reply.status}`, message, ...body?.error } as Problem,
    };
  } catch {
    return { problem: { status: 0, code: "NO_ANSWER", message: "The server did not answer." } as Problem };
  }
}
