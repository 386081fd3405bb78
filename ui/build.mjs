// Builds the page into the Python package, or into the folder given.
import { readFileSync } from "node:fs";
import { build } from "esbuild";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const bundled = Object.keys(JSON.parse(read("package-lock.json")).packages).filter((path) =>
  /^node_modules\/(preact|d3-[a-z]+|@fontsource-variable\/inter)$/.test(path),
);
const licences = new Map();
for (const path of bundled) {
  const text = read(`${path}/LICENSE`).trim();
  licences.set(text, [...(licences.get(text) ?? []), path.replace("node_modules/", "")]);
}
const notices = [...licences].map(([text, names]) => `${names.join(", ")}:\n${text}`).join("\n\n");

await build({
  entryPoints: { page: "src/main.tsx" },
  outdir: process.argv[2] ?? "../hop_lineage_provider/render/page",
  bundle: true,
  minify: true,
  loader: { ".woff2": "dataurl" },
  target: "es2022",
  define: { GRAPH_STYLE: JSON.stringify(read("../hop_lineage_provider/render/assets/graph.css")) },
  footer: { js: `/*! Built from ui/. It includes:\n\n${notices}\n*/` },
  logLevel: "warning",
});
