/**
 * Hajer's promptfoo extension: it merges and validates `metadata.hajer`. It runs on promptfoo as published:
 *
 *     extensions: ["file://PATH:beforeAll"]
 */

/** @import { Loose } from "./metadata.mjs" */

import { readManifest } from "./manifest.mjs";
import { checkTests, missingIdWarning } from "./tests.mjs";

/** @typedef {{suite: Loose, isBlank: boolean, tests: import("./tests.mjs").CheckedTest[]}} Checked */

/** `hajer eval` listens for this event, to redact the errors and to run the suite's afterAll hooks before it stops. */
export const CHECKED = "hajer:checked";

/** @param {{suite: Loose}} context */
export async function beforeAll({ suite }) {
  // promptfoo runs one blank test for a suite that has none.
  const isBlank = !suite.tests?.length && !suite.scenarios;
  if (isBlank) suite.tests = [{}];
  const tests = checkTests(suite, await readManifest());
  /** @type {Checked} */
  const checked = { suite, isBlank, tests };
  if (!(/** @type {NodeJS.EventEmitter} */ (process).emit(CHECKED, checked))) {
    const errors = tests.flatMap((test) => test.errors);
    if (errors.length) await exit(errors);
    for (const warning of tests.map(missingIdWarning)) if (warning) console.error(`hajer eval: warning ${warning}`);
  }
  return { suite };
}

/** A hook that throws gets exit 1 and a stack. @param {string[]} errors */
async function exit(errors) {
  const text = errors.map((error) => `hajer eval: error ${error.replace(/[\r\n]+/g, " ")}\n`).join("");
  await new Promise((resolve) => process.stderr.write(text, resolve));
  process.exit(2);
}
