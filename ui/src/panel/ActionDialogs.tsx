import { useEffect, useRef } from "preact/hooks";
import { adjust } from "../address";
import { useRemote } from "../api";
import { Code, CopyButton, Dialog, Loading } from "../controls";
import { counted } from "../format";
import { outerWindow } from "../frame";
import { Warnings } from "../Trouble";
import type { Definition, Rows } from "../types";

const close = () => adjust({ show: null });

export function DefinitionDialog({ title, query }: { title: string; query: string }) {
  const { data, problem, loading } = useRemote<Definition>("node/definition", query);
  const mark = useRef<HTMLElement>(null);
  useEffect(() => {
    if (data) mark.current?.scrollIntoView({ block: "start" });
  }, [data]);
  const [from, to] = data?.focus ?? [0, 0];
  const text = (start: number, end?: number) =>
    data?.lines
      .slice(start, end)
      .map((line) => `${line}\n`)
      .join("");
  return (
    <Dialog wide title={data?.title ?? title} onClose={close}>
      {loading && <Loading what="Reading the definition" />}
      {problem && <Warnings warnings={[problem]} />}
      {data && (
        <>
          <div class="buttons">
            <span class="muted spacer">{data.file}, read-only</span>
            {data.url && <GitLink url={data.url} />}
          </div>
          <Code label="Definition">
            {text(0, from)}
            {data.focus && <mark ref={mark}>{text(from, to)}</mark>}
            {text(to)}
          </Code>
        </>
      )}
    </Dialog>
  );
}

/** Airflow's frame may not open other sites, so there the address is shown to copy. */
function GitLink({ url }: { url: string }) {
  return outerWindow ? (
    <>
      <input
        readOnly
        aria-label="The file in git"
        value={url}
        onFocus={(event) => event.currentTarget.select()}
      />
      <CopyButton label="Copy git link" text={() => url} />
    </>
  ) : (
    <a class="button" href={url} target="_blank" rel="noreferrer">
      Open in git
    </a>
  );
}

export function RowsDialog({ name, query }: { name: string; query: string }) {
  const { data, problem, loading } = useRemote<Rows>("node/rows", query);
  return (
    <Dialog wide title={`Rows of ${name}`} onClose={close}>
      {loading && <Loading what="Reading the rows" />}
      {problem && <Warnings warnings={[problem]} />}
      {data && (
        <>
          <p class="muted">
            {counted(data.rows.length, "row")}
            {data.rows.length === data.limit && ", the most that a preview shows"}, in no set order.
          </p>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
          <section class="code" tabIndex={0} aria-label="Rows">
            <table>
              <thead>
                <tr>
                  {data.columns.map((column) => (
                    <th key={column}>{column}</th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {data.rows.map((row, line) => (
                  <tr key={line}>
                    {row.map((value, cell) => (
                      <td key={cell}>{value ?? <small>NULL</small>}</td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </section>
        </>
      )}
    </Dialog>
  );
}
