/** Usage: node build.mjs PACKAGES OUT. Bundles the engine installed in PACKAGES into OUT, a folder inside it. */

import { realpathSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import path from "node:path";

import { ADAPTATIONS } from "./adaptations.mjs";

// Real paths, as esbuild reports them: the bundle finds the packages by the way from one to the other.
const [packages, out] = process.argv.slice(2).map((folder) => realpathSync(folder));
const require = createRequire(path.join(packages, "package.json"));
const engine = path.join(packages, "node_modules", "promptfoo");
const manifest = JSON.parse(await readFile(path.join(engine, "package.json"), "utf8"));

// Left out: what is optional or native, what finds files beside itself, and what users' code must share with the engine.
const external = [
  ...Object.keys({ ...manifest.optionalDependencies, ...manifest.peerDependencies }),
  ...["@opentelemetry/api", "libsql", "tsx", "esbuild", "bufferutil", "utf-8-validate", "fsevents"],
];

/** @type {Map<string, number>} */
const uses = new Map();

/** @param {string} file */
async function adapt(file) {
  let source = await readFile(file, "utf8");
  for (const { name, find, put } of ADAPTATIONS) {
    const count =
      typeof find === "string" ? source.split(find).length - 1 : [...source.matchAll(new RegExp(find, "g"))].length;
    if (count) {
      uses.set(name, (uses.get(name) ?? 0) + count);
      source = source.replace(find, put);
    }
  }
  // The engine finds its wrappers and migrations beside the published files.
  const published = path.relative(out, file).split(path.sep).join("/");
  return source.replace(/\bimport\.meta\.url(?=[),;])/g, `new URL(${JSON.stringify(published)}, import.meta.url).href`);
}

await require("esbuild").build({
  absWorkingDir: packages,
  entryPoints: { main: path.join(engine, "dist", "src", "main.js") },
  outdir: out,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node22",
  minifyWhitespace: true,
  lineLimit: 400,
  legalComments: "none",
  logLevel: "error",
  external,
  define: { hajer: "globalThis.__hajer" },
  banner: {
    js: 'import { createRequire as __requireFrom } from "node:module"; const require = __requireFrom(import.meta.url);',
  },
  plugins: [
    {
      name: "adaptations",
      /** @param {any} build */
      setup(build) {
        // Importing node:http reads every export, and one of them loads Node's whole fetch client. require() does not.
        build.onResolve({ filter: /^(node:)?http$/ }, (/** @type {{kind: string}} */ { kind }) =>
          kind === "import-statement" ? { path: "http", namespace: "required" } : undefined,
        );
        build.onLoad({ filter: /^http$/, namespace: "required" }, () => ({
          contents: 'module.exports = require("node:http");',
        }));
        build.onLoad(
          { filter: /promptfoo[\\/]dist[\\/]src[\\/][^\\/]+\.js$/ },
          async (/** @type {{path: string}} */ file) => ({
            contents: await adapt(file.path),
          }),
        );
      },
    },
  ],
});

const misfits = ADAPTATIONS.filter(
  ({ name, find }) => !uses.has(name) || (uses.get(name) !== 1 && !Object(find).global),
);
for (const { name } of misfits) {
  console.error(
    `the adaptation "${name}" fits ${uses.get(name) ?? 0} places in promptfoo ${manifest.version}, not one`,
  );
}
process.exitCode = misfits.length ? 1 : 0;
