/** Usage: node build.mjs PACKAGES OUT. Bundles the engine installed in PACKAGES into OUT, a folder inside it. */

/** @import { Adaptation, Edit } from "./edits.mjs" */

import { realpathSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import path from "node:path";

import { OPTIONAL, REQUIRED } from "./adaptations.mjs";

// Real paths, as esbuild reports them: the bundle finds the packages by the way from one to the other.
const [packages, out] = process.argv.slice(2).map((folder) => realpathSync(folder));
const require = createRequire(path.join(packages, "package.json"));
const engine = path.join(packages, "node_modules", "promptfoo");
const main = path.join(engine, "dist", "src", "main.js");
const manifest = JSON.parse(await readFile(path.join(engine, "package.json"), "utf8"));

// Left out: what is optional or native, what finds files beside itself, and what users' code must share with the engine.
const external = [
  ...Object.keys({ ...manifest.optionalDependencies, ...manifest.peerDependencies }),
  ...["@opentelemetry/api", "libsql", "tsx", "esbuild", "bufferutil", "utf-8-validate", "fsevents"],
];

const SERVERS = /^(compression|cors|express|socket\.io|@hono\/node-server)$/;

/** @param {string} file @param {Edit[]} edits @param {Map<Edit, number>} uses */
async function adapt(file, edits, uses) {
  let source = await readFile(file, "utf8");
  for (const edit of edits) {
    source = source.replace(edit.pattern, (found, ...groups) => {
      uses.set(edit, (uses.get(edit) ?? 0) + 1);
      return edit.put(found, ...groups);
    });
  }
  // The engine finds its wrappers and migrations beside the published files.
  const published = path.relative(out, file).split(path.sep).join("/");
  return source.replace(/\bimport\.meta\.url(?=[),;])/g, `new URL(${JSON.stringify(published)}, import.meta.url).href`);
}

/** Returns the adaptations that did not fit, and says why. @param {Adaptation[]} adaptations */
async function bundle(adaptations) {
  const edits = adaptations.flatMap(({ edits }) => edits);
  /** @type {Map<Edit, number>} */
  const uses = new Map();
  const { metafile } = await require("esbuild").build({
    absWorkingDir: packages,
    entryPoints: { main },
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
    metafile: true,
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
          // The web viewer's and the MCP server's packages load at start-up, although an eval never serves anything.
          build.onResolve({ filter: SERVERS }, (/** @type {{importer: string}} */ { importer }) =>
            importer === main ? { path: "servers", namespace: "unused" } : undefined,
          );
          build.onLoad({ filter: /^servers$/, namespace: "unused" }, () => ({
            contents: "exports.Router = () => new Proxy({}, { get: () => () => {} });",
          }));
          build.onResolve({ filter: /^@inquirer\// }, () => ({ path: "questions", namespace: "unused" }));
          build.onLoad({ filter: /^questions$/, namespace: "unused" }, () => ({
            contents: `export default ({ message }) => hajer.refuseQuestion(message);
              export class Separator {} export class AbortPromptError {} export class ExitPromptError {}`,
          }));
          build.onLoad(
            { filter: /promptfoo[\\/]dist[\\/]src[\\/][^\\/]+\.js$/ },
            async (/** @type {{path: string}} */ file) => ({
              contents: await adapt(file.path, edits, uses),
            }),
          );
        },
      },
    ],
  });

  const misfits = adaptations.filter(({ name, edits }) => {
    const misfit = edits.find((edit) => uses.get(edit) !== 1 && !(edit.repeats && uses.has(edit)));
    if (misfit) {
      const places = `${uses.get(misfit) ?? 0} places in promptfoo ${manifest.version}`;
      console.error(`the adaptation "${name}" fits ${places}, not one: ${misfit.label}`);
    }
    return misfit;
  });
  if (misfits.length) await Promise.all(Object.keys(metafile.outputs).map((file) => rm(path.resolve(packages, file))));
  return misfits;
}

// esbuild has said what is wrong, and a stack would push that out of sight.
const misfits = await bundle([...REQUIRED, ...OPTIONAL]).catch((error) =>
  error.errors ? process.exit(1) : Promise.reject(error),
);
if (misfits.some((misfit) => REQUIRED.includes(misfit))) {
  process.exitCode = 1;
} else if (misfits.length) {
  console.error(`left out, at some cost in speed: ${misfits.map(({ name }) => name).join(", ")}`);
  await bundle([...REQUIRED, ...OPTIONAL.filter((each) => !misfits.includes(each))]);
}
