import { useLayoutEffect, useRef } from "preact/hooks";
import { ask, OVERRIDES, without } from "./address";
import { Toggle } from "./controls";
import { Icon } from "./Icon";
import { type Direction, type Graph, LAYERS, type Layer } from "./types";

const DIRECTIONS: [Direction, string][] = [
  ["UPSTREAM", "Upstream"],
  ["BOTH", "Both"],
  ["DOWNSTREAM", "Downstream"],
];
const flag = (on: boolean) => (on ? "1" : "0");

/** The address goes before the last answer, so that the controls move at once. */
export function QuestionBar(props: { graph: Graph; address: URLSearchParams; sources: string[] }) {
  const { graph, address, sources } = props;
  const saved = graph.question;
  const direction = address.get("direction") ?? saved.direction;
  const listed = (address.get("layers")?.split(",") as Layer[] | undefined) ?? saved.layers;
  const layers = listed.length ? listed : LAYERS;
  const hidden = graph.layers.filter((layer) => !layers.includes(layer)).length;
  const depth = address.get("depth") ?? `${saved.depth}`;
  const isOn = (name: "jobs" | "times") => (address.get(name) ?? flag(saved[name])) === "1";
  const setLayer = (layer: Layer, on: boolean) => {
    // A layer that the project lacks stays out of a filter, which Hop could otherwise not save.
    const next = graph.layers.filter((each) => (each === layer ? on : layers.includes(each)));
    if (next.length > 0) ask({ layers: (next.length < graph.layers.length ? next : LAYERS).join() });
  };
  return (
    <>
      <fieldset class="segments" aria-label="Direction">
        {DIRECTIONS.map(([value, label]) => (
          <Toggle key={value} on={direction === value} onChange={() => ask({ direction: value, open: null })}>
            {label}
          </Toggle>
        ))}
      </fieldset>
      <button
        type="button"
        class="more-options"
        popovertarget="options"
        title="Depth, layers, jobs, load times and backend"
        onClick={({ currentTarget }) =>
          document.getElementById("options")?.style.setProperty("--left", `${currentTarget.offsetLeft}px`)
        }
      >
        <Icon name="filters" />
        Depth {depth}
        {hidden > 0 && <span class="count">{hidden} hidden</span>}
      </button>
      <div id="options" popover="auto">
        <label
          for="depth"
          title="Depth counts edges, jobs included, as in Hop: one step from table to table is 2."
        >
          Depth
          <Depth value={depth} />
        </label>
        <fieldset class="segments" aria-label="Layers">
          {graph.layers.map((layer) => (
            <Toggle
              key={layer}
              class={layer}
              title={graph.layerNames[layer]}
              on={layers.includes(layer)}
              onChange={(on) => setLayer(layer, on)}
            >
              {layer.length > 2 ? graph.layerNames[layer] : layer}
            </Toggle>
          ))}
        </fieldset>
        <Toggle on={isOn("jobs")} onChange={(on) => ask({ jobs: flag(on) })}>
          Jobs
        </Toggle>
        <Toggle on={isOn("times")} onChange={(on) => ask({ times: flag(on) })}>
          Load times
        </Toggle>
        {sources.length > 1 && (
          <select
            aria-label="Backend"
            value={address.get("source") ?? ""}
            onChange={(event) => ask({ source: event.currentTarget.value || null })}
          >
            <option value="">Default backend</option>
            {sources.map((source) => (
              <option key={source} value={source}>
                {source === "models" ? "The model files" : source}
              </option>
            ))}
          </select>
        )}
        {address.has("view") && OVERRIDES.some((name) => address.has(name)) && (
          <button type="button" class="quiet" onClick={() => ask(without(OVERRIDES))}>
            Reset
          </button>
        )}
      </div>
    </>
  );
}

/** The field keeps what is being typed, also when an earlier answer arrives meanwhile. */
function Depth({ value }: { value: string }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  return (
    <input
      ref={input}
      id="depth"
      type="number"
      min={1}
      required
      onChange={({ currentTarget }) => currentTarget.reportValidity() && ask({ depth: currentTarget.value })}
    />
  );
}
