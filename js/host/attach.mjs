/** The hooks through which `hajer eval` attaches js/extension, and takes what it found. */

/** @import { Checked } from "../extension/index.mjs" */
/** @import { CheckedTest } from "../extension/tests.mjs" */
/** @import { Loose } from "./run.mjs" */

import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";

import { CHECKED } from "../extension/index.mjs";
import { isObject } from "../extension/metadata.mjs";
import { greeted } from "./channel.mjs";
import { run } from "./run.mjs";

/**
 * Our own copy of a test's identity: the engine masks long ids, and a provider can overwrite a row's metadata.
 * `key` is the id, or for a test without one a digest that survives reordering.
 * @typedef {Pick<CheckedTest, "position" | "name" | "id" | "description" | "hajer"> & {key: string}} TestRecord
 */

/** The engine copies tests by spreading them, which keeps a symbol and hides it from users' code. */
export const RECORD = Symbol("hajer");

/** @param {string} file @param {string} name */
export function hookReference(file, name) {
  return `file://${fileURLToPath(new URL(file, import.meta.url))}:${name}`;
}

export const ATTACH = hookReference("./attach.mjs", "beforeAll");
const EXTENSION = hookReference("../extension/index.mjs", "beforeAll");

/** This hook runs first. The extension goes last, after any hook of the suite that adds tests. @param {{suite: Loose}} context */
export async function beforeAll({ suite }) {
  const { extensions } = suite;
  const own = extensions.filter((/** @type {string} */ each) => each !== EXTENSION);
  extensions.splice(0, extensions.length, ...own, EXTENSION);
  process.on(CHECKED, takeFindings);
  await greeted();
}

/** @type {Checked | undefined} */
let findings;

/** @param {Checked} checked */
function takeFindings(checked) {
  const { suite, isBlank, tests } = (findings = checked);
  Object.assign(process.env, run.appEnvironment);
  // The blank test is a test only where the defaults are all that the suite has.
  if (isBlank && (run.namesTests || !suite.defaultTest?.assert?.length)) {
    Object.assign(suite, { tests: [], scenarios: [] });
    tests.length = 0;
  }
  for (const { test, layers, inScenario, position, name, id, description, hajer } of tests) {
    const vars = inScenario ? Object.assign({}, ...layers.map((layer) => layer.vars)) : test.vars;
    const key = id ?? `#${digest([ownDescription(description), vars])}`;
    /** @type {Record<symbol, TestRecord>} */ (test)[RECORD] = { position, name, id, key, description, hajer };
  }
}

/** The engine describes a CSV's rows by their numbers. @param {string | null} description */
export function ownDescription(description) {
  return /^Row #\d+$/.test(description ?? "") ? null : description;
}

/** Takes our hooks off the suite, which then pays nothing for each row, and returns the errors. @param {Loose} suite */
export function detach({ extensions }) {
  extensions.splice(extensions.indexOf(ATTACH), 1);
  extensions.splice(extensions.indexOf(EXTENSION), 1);
  const { tests } = /** @type {Checked} */ (findings);
  findings = undefined;
  return [...misreadColumns(tests.flatMap(({ layers }) => layers)), ...tests.flatMap(({ errors }) => errors)];
}

/** The engine takes a column that it does not recognise for a variable, and then checks nothing. @param {Loose[]} tests */
function misreadColumns(tests) {
  const isColumnName = (/** @type {unknown} */ text) =>
    typeof text === "string" && /(^|[;\t|]) ?__(expected\d*|metadata:[\w.[\]]+) ?($|[;\t|])/i.test(text);
  const misread = tests.flatMap(({ vars }) => (isObject(vars) ? Object.entries(vars).flat() : [])).find(isColumnName);
  if (misread === undefined) return [];
  return [
    `[E_COLUMN_MISREAD] ${JSON.stringify(misread)} was read as a variable, so it checks nothing; save the file with commas, the header in its first row, and __expected and __metadata in lower case`,
  ];
}

/** The same on every machine, although the engine makes a test's file references absolute. @param {unknown} value */
export function digest(value) {
  const portable = JSON.stringify(value, (_, item) =>
    typeof item === "string" && item.startsWith("file://") ? item.split(/[\\/]/).at(-1) : item,
  );
  return createHash("sha256").update(portable).digest("hex").slice(0, 16);
}
