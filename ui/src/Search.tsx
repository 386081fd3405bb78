import { useEffect, useRef, useState } from "preact/hooks";
import { open } from "./address";
import { queryOf, useRemote } from "./api";
import { Icon, KindTile } from "./Icon";
import { Warnings } from "./Trouble";
import type { Hit, Warning } from "./types";

const PAUSE_MS = 150;

export function Search({ project }: { project: string }) {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [sought, setSought] = useState("");
  const [active, setActive] = useState(0);
  const [focused, setFocused] = useState(false);
  const [entered, setEntered] = useState(false);
  const answer = useRemote<{ hits: Hit[]; total: number; warnings?: Warning[] }>(
    "search",
    sought ? queryOf("", { project, q: sought }) : null,
  );
  const hits = answer.data?.hits ?? [];
  const current = sought === text.trim() && !answer.loading;

  useEffect(() => {
    const timer = setTimeout(() => setSought(text.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea")) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  useEffect(() => {
    document.getElementById(`hit-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);

  const choose = (hit: Hit) => {
    setText("");
    input.current?.blur();
    open({ ...hit.target, project });
    focusAnswer();
  };
  // Enter may come before the hits do.
  useEffect(() => {
    if (!entered || !current) return;
    setEntered(false);
    if (hits[active]) choose(hits[active]);
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && current && hits[active]) choose(hits[active]);
    else if (event.key === "Enter") setEntered(true);
    else if (event.key === "Escape") setText("");
    else if (event.key === "ArrowDown") setActive(Math.min(active + 1, Math.max(hits.length - 1, 0)));
    else if (event.key === "ArrowUp") setActive(Math.max(active - 1, 0));
    else return;
    event.preventDefault();
  };
  const expanded = focused && text.trim() !== "";
  const more = (answer.data?.total ?? 0) - hits.length;
  let remark = more > 0 ? `${more.toLocaleString("en")} more. Type on to narrow them down.` : "";
  if (!hits.length)
    remark = current ? (answer.problem?.message ?? "No view, table or column matches.") : "Searching…";
  return (
    <div class="search">
      <Icon name="search" />
      <input
        ref={input}
        role="combobox"
        aria-label="Search views, tables and columns"
        aria-expanded={expanded && hits.length > 0}
        aria-controls="hits"
        aria-activedescendant={expanded && hits[active] ? `hit-${active}` : undefined}
        placeholder="Search views, tables and columns"
        autocomplete="off"
        spellcheck={false}
        value={text}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setActive(0);
          setEntered(false);
        }}
        onKeyDown={onKeyDown}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
      />
      <kbd>/</kbd>
      <div class="hits" hidden={!expanded}>
        <div id="hits" role="listbox" aria-label="Matches" aria-busy={!current} hidden={!hits.length}>
          {hits.map((hit, index) => (
            <div
              key={JSON.stringify([hit.kind, hit.name, hit.target])}
              id={`hit-${index}`}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              onMouseDown={(event) => {
                event.preventDefault();
                choose(hit);
              }}
            >
              <KindTile kind={hit.icon ?? hit.kind} layer={hit.layer} />
              <span>
                <strong>{hit.name}</strong>
                <small>{hit.note}</small>
              </span>
            </div>
          ))}
        </div>
        <p role="status">{remark}</p>
        <Warnings warnings={answer.data?.warnings ?? []} />
      </div>
    </div>
  );
}

/** Hands the focus to the graph once it is drawn, unless the user has put it elsewhere by then. */
function focusAnswer(): void {
  const observer = new MutationObserver(() => {
    const answer = document.querySelector<HTMLElement>(
      'main:not([aria-busy="true"]) :is(.canvas > svg, .notice button)',
    );
    if (!answer) return;
    observer.disconnect();
    if (document.activeElement === document.body) answer.focus();
  });
  observer.observe(document.body, { subtree: true, childList: true, attributes: true });
}
