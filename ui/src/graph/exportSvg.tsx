import { render } from "preact";
import { Drawing, type DrawingProps } from "./Drawing";

const NOTE_CHARACTER = 6.6;

/** The whole graph, wherever the screen is zoomed to, with its cards, highlights and colours as they are now. */
export function exportSvg(props: DrawingProps): string {
  const { graph } = props;
  const { bounds } = props.arrangement;
  const width = Math.max(bounds.right - bounds.left, 480) + 64;
  const line = new RegExp(`\\S.{0,${Math.floor((width - 128) / NOTE_CHARACTER)}}(?=\\s|$)|\\S+`, "g");
  const notes = graph.warnings.flatMap(({ code, message }) => `${code}: ${message}`.match(line) ?? []);
  const [left, top] = [bounds.left - 32, bounds.top - 48];
  const height = bounds.bottom - top + 20 + notes.length * 17;
  const colours = getComputedStyle(document.documentElement);
  const style = GRAPH_STYLE.replace(/var\((--[\w-]+)\)/g, (_, name) => colours.getPropertyValue(name));

  const holder = document.createElement("div");
  render(
    <svg class="lineage" width={width} height={height} viewBox={`${left} ${top} ${width} ${height}`}>
      <title>{graph.title}</title>
      <style>{fontFaces() + style}</style>
      <rect class="paper" x={left} y={top} width={width} height={height} />
      <text class="heading" x={-12} y={top + 30}>
        {graph.title}
        <tspan class="note" dx={12}>
          {graph.source}
        </tspan>
      </text>
      <Drawing {...props} />
      {notes.map((note, index) => (
        <text key={note} class="note" x={-12} y={bounds.bottom + 25 + index * 17}>
          {note}
        </text>
      ))}
    </svg>,
    holder,
  );
  for (const element of holder.querySelectorAll(".screen-only")) element.remove();
  const svg = new XMLSerializer().serializeToString(holder.firstElementChild as Element);
  return svg.replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, "\ufffd");
}

/** The font goes along, as it is part of the page's style sheet. */
function fontFaces(): string {
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
  return rules.map((rule) => (rule instanceof CSSFontFaceRule ? rule.cssText : "")).join("");
}
