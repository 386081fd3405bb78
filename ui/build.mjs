// Builds the page into the Python package, or into the folder given.
import { readFileSync } from "node:fs";
import { build } from "esbuild";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

/** The licences of the packages that `pattern` names, each text once. */
function notices(pattern) {
  const licences = new Map();
  for (const path of Object.keys(JSON.parse(read("package-lock.json")).packages)) {
    const name = path.replace("node_modules/", "");
    if (!pattern.test(name)) continue;
    const text = read(`${path}/LICENSE`).trim();
    licences.set(text, [...(licences.get(text) ?? []), name]);
  }
  const texts = [...licences].map(([text, names]) => `${names.join(", ")}:\n${text}`);
  return `/*! Built from ui/. It includes:\n\n${texts.join("\n\n")}\n*/`;
}

await build({
  entryPoints: { page: "src/main.tsx" },
  outdir: process.argv[2] ?? "../hop_lineage_provider/render/page",
  bundle: true,
  minify: true,
  loader: { ".woff2": "dataurl" },
  target: "es2022",
  define: { GRAPH_STYLE: JSON.stringify(read("../hop_lineage_provider/render/assets/graph.css")) },
  footer: { js: notices(/^(preact|d3-[a-z]+)$/), css: notices(/^@fontsource-variable\/inter$/) },
  logLevel: "warning",
});
