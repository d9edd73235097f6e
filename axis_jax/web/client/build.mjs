// Each .ts file directly in src/ is an entry, and each .html file is a page's title and body. All lands gzipped in
// ../static.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const sources = (pattern) => readdirSync("src").flatMap((name) => (pattern.test(name) ? [`src/${name}`] : []));
const { outputFiles } = await build({
  entryPoints: sources(/\.(ts|css)$/),
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: "es2022",
  external: ["module"], // MuJoCo imports it only under node
  outdir: "../static",
  write: false,
});
const page = (path) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="/static/icon.svg">
<link rel="stylesheet" href="/static/style.css">
<script type="module" src="/static/${basename(path, ".html")}.js"></script>
${readFileSync(path)}`;
const copied = [...sources(/\.svg$/), "node_modules/@mujoco/mujoco/mujoco.wasm"];
const licences = [
  `three.js\n\n${readFileSync("node_modules/three/LICENSE")}`,
  `MuJoCo, by Google DeepMind\n${readFileSync("../../../LICENSE")}`,
];

rmSync("../static", { recursive: true, force: true });
mkdirSync("../static");
for (const { path, contents } of [
  ...outputFiles,
  ...sources(/\.html$/).map((path) => ({ path, contents: page(path) })),
  ...copied.map((path) => ({ path, contents: readFileSync(path) })),
  { path: "licences.txt", contents: licences.join("\n\n") },
]) {
  writeFileSync(`../static/${basename(path)}.gz`, gzipSync(contents, { level: 9 }));
}
