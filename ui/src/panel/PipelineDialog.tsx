/** The inside of the pipelines behind a node: transforms and hops where Hop drew them. */
import { useEffect, useRef, useState } from "preact/hooks";
import { useRemote } from "../api";
import { Dialog, Link, Loading } from "../controls";
import { Warnings } from "../Trouble";
import type { Pipeline } from "../types";
import { LoadingTasks } from "./LoadingTasks";

const BOX = { width: 136, height: 52, gap: 22, margin: 12 };
const MOST_STRETCH = 3;
/** A chart shrinks this far to fit, and beyond that it scrolls. */
const LEAST_ZOOM = 0.85;

interface Props {
  name: string;
  query: string;
  source?: string | null;
  column?: string | null;
  onClose: () => void;
}

export function PipelineDialog({ name, query, source, column, onClose }: Props) {
  const { data, problem, loading } = useRemote<{ pipelines: Pipeline[] }>("node/pipelines", query);
  return (
    <Dialog wide title={`Inside the load of ${name}`} onClose={onClose}>
      {loading && <Loading what="Reading the pipeline" />}
      {problem && <Warnings warnings={[problem]} />}
      {data?.pipelines.length === 0 && (
        <p class="muted">Its file is not known here. If the project is published, export it again.</p>
      )}
      {data?.pipelines.map((pipeline) => (
        <Inside key={pipeline.id} {...{ pipeline, source, column }} />
      ))}
      <LoadingTasks query={query} />
    </Dialog>
  );
}

function Inside({ pipeline, source, column }: Pick<Props, "source" | "column"> & { pipeline: Pipeline }) {
  const several = new Set(pipeline.ways.map(([table]) => table)).size > 1;
  const nameOf = ([table, name]: Pipeline["ways"][number]) => (several ? `${table}.${name}` : name);
  const [chosen, setChosen] = useState(column ?? "");
  const own = pipeline.ways.filter((way) => nameOf(way) === chosen);
  // A constant has no value that flows, only what decides it.
  const ways = own.some(([, , direct]) => direct) ? own.filter(([, , direct]) => direct) : own;
  // A way also names the transforms inside a sub-pipeline, which is one box here.
  const drawn = new Set(pipeline.boxes.map(([name]) => name));
  return (
    <section class="inside" aria-label={pipeline.name}>
      <div class="buttons">
        <h3 class="spacer">{pipeline.name}</h3>
        {pipeline.ways.length > 0 && (
          <select
            aria-label="Column to follow"
            value={own.length ? chosen : ""}
            onChange={(event) => setChosen(event.currentTarget.value)}
          >
            <option value="">Follow a column</option>
            {[...new Set(pipeline.ways.map(nameOf))].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </div>
      <Chart pipeline={pipeline} ways={ways.map((way) => way[3].filter((name) => drawn.has(name)))} />
      {ways.length > 0 && (
        <small>Filled transforms read, change or write {chosen}. Outlined ones pass it on.</small>
      )}
      <p class="muted">
        {pipeline.runBy.length ? "Run by " : "No workflow that was read runs it"}
        {pipeline.runBy.map(([file, action], index) => (
          <span key={`${file} ${action}`}>
            {index > 0 && ", "}
            <Link to={{ file, source }}>{file.split("/").at(-1)}</Link> ({action})
          </span>
        ))}
        .
      </p>
    </section>
  );
}

function Chart({ pipeline, ways }: { pipeline: Pipeline; ways: string[][] }) {
  const places = placesOf(pipeline.boxes);
  const [working, passed] = [new Set(ways.flat()), passedOn(pipeline.hops, ways)];
  const size = (axis: 0 | 1, box: number) =>
    Math.max(0, ...[...places.values()].map((place) => place[axis])) + box + BOX.margin;
  const [width, height] = [size(0, BOX.width), size(1, BOX.height)];
  const frame = useRef<HTMLElement>(null);
  const [room, setRoom] = useState(Infinity);
  useEffect(() => {
    const resizes = new ResizeObserver(([entry]) => setRoom(entry?.contentRect.width ?? Infinity));
    if (frame.current) resizes.observe(frame.current);
    return () => resizes.disconnect();
  }, []);
  const zoom = Math.min(Math.max(Math.floor(room) / width, LEAST_ZOOM), 1);
  useEffect(() => {
    if (ways.length)
      frame.current?.querySelector(".working")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [ways.flat().join()]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section ref={frame} class="chart" tabIndex={0} aria-label="Transforms and hops">
      <div style={{ width: `${width}px`, height: `${height}px`, zoom: `${zoom}` }}>
        <svg width={width} height={height} aria-hidden="true">
          {pipeline.hops.map(([from, to, enabled]) => {
            const lit = enabled && passed.has(from) && passed.has(to);
            return (
              <path
                key={`${from} ${to} ${enabled}`}
                class={lit ? "lit" : enabled ? undefined : "disabled"}
                d={arrow(places.get(from) ?? [0, 0], places.get(to) ?? [0, 0])}
              />
            );
          })}
        </svg>
        {pipeline.boxes.map(([name, type]) => {
          const [left, top] = places.get(name) ?? [0, 0];
          return (
            <div
              key={name}
              class={`transform ${working.has(name) ? "working" : passed.has(name) ? "passing" : ""}`}
              title={`${name} (${type})`}
              style={{
                left: `${left}px`,
                top: `${top}px`,
                width: `${BOX.width}px`,
                height: `${BOX.height}px`,
              }}
            >
              <strong>{name}</strong>
              <small>{type}</small>
            </div>
          );
        })}
      </div>
    </section>
  );
}

type Place = [x: number, y: number];

/** Hop's places, scaled until the boxes, which are larger than its icons, just clear each other. */
function placesOf(boxes: Pipeline["boxes"]): Map<string, Place> {
  const [wide, high] = [BOX.width + BOX.gap, BOX.height + BOX.gap];
  let scale = 0.5;
  boxes.forEach(([, , x, y], index) => {
    for (const [, , otherX, otherY] of boxes.slice(0, index)) {
      const needed = Math.min(wide / Math.abs(x - otherX), high / Math.abs(y - otherY));
      if (needed <= MOST_STRETCH) scale = Math.max(scale, needed);
    }
  });
  const [left, top] = [Math.min(...boxes.map((box) => box[2])), Math.min(...boxes.map((box) => box[3]))];
  const places = new Map<string, Place>();
  for (const [name, , x, y] of boxes) {
    const place: Place = [(x - left) * scale + BOX.margin, (y - top) * scale + BOX.margin];
    const covers = (other: Place) =>
      Math.abs(other[0] - place[0]) < BOX.width && Math.abs(other[1] - place[1]) < BOX.height;
    // A generated file may put all its boxes in one spot.
    while ([...places.values()].some(covers)) place[0] += wide;
    places.set(name, place);
  }
  return places;
}

/** The transforms of the ways, and those that the rows pass between one of them and the next. */
function passedOn(hops: Pipeline["hops"], ways: string[][]): Set<string> {
  const reached = (start: string, near: 0 | 1, far: 0 | 1) => {
    const found = new Set([start]);
    for (const name of found) for (const hop of hops) if (hop[2] && hop[near] === name) found.add(hop[far]);
    return found;
  };
  const passed = new Set(ways.flat());
  for (const way of ways) {
    way.slice(1).forEach((end, index) => {
      const before = reached(end, 1, 0);
      for (const name of reached(way[index] ?? end, 0, 1)) if (before.has(name)) passed.add(name);
    });
  }
  return passed;
}

/** From the rim of one box to the rim of the other, with a head. */
function arrow(from: Place, to: Place): string {
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
  if (!dx && !dy) return "";
  const inside = Math.min(BOX.width / 2 / Math.abs(dx), BOX.height / 2 / Math.abs(dy));
  const along = (share: number) =>
    `${from[0] + BOX.width / 2 + dx * share} ${from[1] + BOX.height / 2 + dy * share}`;
  const barb = (turn: number) => {
    const angle = Math.atan2(dy, dx) + turn;
    return `M${along(1 - inside)}l${-8 * Math.cos(angle)} ${-8 * Math.sin(angle)}`;
  };
  return `M${along(inside)}L${along(1 - inside)}${barb(0.5)}${barb(-0.5)}`;
}
