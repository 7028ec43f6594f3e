/** Runs after the suite's own beforeAll hooks, on every test, wherever it came from. */

/** @import { Loose } from "./run.mjs" */

import { createHash } from "node:crypto";

import { effectiveMetadata, isColumn, isObject } from "./metadata.mjs";
import { run } from "./run.mjs";

/**
 * Our own copy of a test's identity: the engine masks long ids, and a provider can overwrite a row's metadata.
 * @typedef {object} TestRecord
 * @property {number} position
 * @property {string} name How messages refer to the test.
 * @property {string | null} id
 * @property {string} key The id, or for a test without one a digest that survives reordering.
 * @property {string | null} description
 * @property {Loose | null} hajer
 */

/** The engine copies tests by spreading them, which keeps a symbol and hides it from users' code. */
export const RECORD = Symbol("hajer");

/**
 * @param {Loose} suite
 * @param {(suite: Loose) => Loose[]} expand The engine's own expansion of scenarios, which merges metadata shallowly.
 */
export function beforeAll(suite, expand) {
  Object.assign(process.env, run.appEnvironment);
  const defaults = isObject(suite.defaultTest) ? suite.defaultTest : {};
  /** @type {Loose[][]} */
  const sources = (suite.tests ?? []).map((/** @type {Loose} */ test) => [defaults, test]);
  for (const scenario of suite.scenarios ?? []) {
    for (const config of scenario.config) {
      for (const test of scenario.tests || [{}]) sources.push([defaults, config, test]);
    }
  }
  // With no tests the engine makes up a blank one. That is a test only where the defaults are all the suite has.
  if (!sources.length && (run.namesTests || !defaults.assert?.length)) return [];
  const manifest = readManifest();
  refuseMisreadColumns(sources.flat());
  return expand(suite).map((test, position) => withRecord(test, position, sources[position] ?? [defaults], manifest));
}

/** The engine takes a column that it does not recognise for a variable, and then checks nothing. @param {Loose[]} tests */
function refuseMisreadColumns(tests) {
  const isColumnName = (/** @type {unknown} */ text) =>
    typeof text === "string" && /(^|[;\t|]) ?__(expected\d*|metadata:[\w.[\]]+) ?($|[;\t|])/i.test(text);
  const misread = tests.flatMap(({ vars }) => (isObject(vars) ? Object.entries(vars).flat() : [])).find(isColumnName);
  if (misread === undefined) return;
  run.errors.push(
    `[E_COLUMN_MISREAD] ${JSON.stringify(misread)} was read as a variable, so it checks nothing; save the file with commas, the header in its first row, and __expected and __metadata in lower case`,
  );
}

function readManifest() {
  const { HAJER_EVAL_MANIFEST: path, HAJER_EVAL_MANIFEST_OBLIGATIONS: obligations } = process.env;
  return path ? { path, obligations: new Set(JSON.parse(obligations ?? "[]")) } : null;
}

/** @param {Loose} test @param {number} position @param {Loose[]} layers @param {import("./metadata.mjs").Manifest | null} manifest */
function withRecord(test, position, layers, manifest) {
  const { hajer, problems } = effectiveMetadata(
    layers.map((layer) => layer.metadata),
    manifest,
  );
  const given = test.metadata?.testCaseId ?? layers[0].metadata?.testCaseId ?? test.id ?? "";
  const isScalar = typeof given === "string" || typeof given === "number";
  const id = (isScalar && String(given).trim()) || null;
  const description = test.description === undefined || test.description === null ? null : String(test.description);
  const label = id ?? description;
  const name = `test #${position}${label === null ? "" : ` ${JSON.stringify(label)}`}`;

  if (hajer) {
    // YAML has already rounded such a number, or dropped its trailing zeros.
    if (!isScalar || (typeof given === "number" && !Number.isSafeInteger(given)))
      problems.push({ code: "E_HAJER_INVALID", text: "metadata.testCaseId must be a string; put it in quotes" });
    for (const key of new Set(
      layers.flatMap(Object.keys).filter((key) => /^assert(s|ions?)?$/i.test(key) && key !== "assert"),
    )) {
      problems.push({
        code: "E_HAJER_INVALID",
        text: `\`${key}:\` is ignored by promptfoo, so nothing under it is checked; write \`assert:\``,
      });
    }
  }
  for (const { code, text } of problems) run.errors.push(`[${code}] ${name}: ${text}`);

  /** @type {TestRecord} */
  const record = { position, name, id, key: id ?? `#${digest([description, test.vars])}`, description, hajer };
  if (!hajer) return { ...test, [RECORD]: record };
  const others = Object.entries(test.metadata ?? {}).filter(([key]) => !isColumn(key));
  const metadata = { ...Object.fromEntries(others), hajer: { ...hajer }, ...(id && { testCaseId: id }) };
  return { ...test, metadata, [RECORD]: record };
}

/** The same on every machine, although the engine makes a test's file references absolute. @param {unknown} value */
export function digest(value) {
  const portable = JSON.stringify(value, (_, item) =>
    typeof item === "string" && item.startsWith("file://") ? item.split(/[\\/]/).at(-1) : item,
  );
  return createHash("sha256").update(portable).digest("hex").slice(0, 16);
}
