/** Every test of a suite, wherever it came from, with its effective `metadata.hajer`. */

/** @import { Loose, Manifest } from "./metadata.mjs" */

import { effectiveMetadata, isColumn, isObject } from "./metadata.mjs";

/**
 * @typedef {object} CheckedTest
 * @property {Loose} test The copy that now stands in the suite.
 * @property {Loose[]} layers What it inherits from, the most general first, and then the test as it was written.
 * @property {boolean} inScenario
 * @property {number} position
 * @property {string} name How messages refer to it.
 * @property {string | null} id
 * @property {string | null} description
 * @property {Loose | null} hajer
 * @property {string[]} errors
 */

/**
 * Changes the suite, so that promptfoo's own shallow merge gives each test the result of ours.
 * @param {Loose} suite @param {Manifest | null} manifest
 */
export function checkTests(suite, manifest) {
  const defaults = isObject(suite.defaultTest) ? suite.defaultTest : {};
  /** @type {CheckedTest[]} */
  const checked = [];
  /** @param {Loose[]} layers */
  const copyOf = (...layers) => checked[checked.push(check([defaults, ...layers], checked.length, manifest)) - 1].test;
  suite.tests = suite.tests?.map((/** @type {Loose} */ test) => copyOf(test));
  // A scenario's tests are shared by its configs, so each config becomes a scenario with copies of its own.
  suite.scenarios = suite.scenarios?.flatMap((/** @type {Loose} */ scenario) =>
    scenario.config.map((/** @type {Loose} */ config) => ({
      ...scenario,
      config: [config],
      tests: (scenario.tests || [{}]).map((/** @type {Loose} */ test) => copyOf(config, test)),
    })),
  );
  return checked;
}

/** @param {Pick<CheckedTest, "name" | "id" | "hajer">} test */
export function missingIdWarning({ name, id, hajer }) {
  if (!hajer || id !== null) return null;
  return `[W_NO_TEST_CASE_ID] ${name} (workflowId=${hajer.workflowId}): no metadata.testCaseId; correlation falls back to the test's position, which moves when tests are reordered; add metadata.testCaseId`;
}

/** @param {Loose[]} layers @param {number} position @param {Manifest | null} manifest @returns {CheckedTest} */
function check(layers, position, manifest) {
  const inScenario = layers.length > 2;
  const test = { ...layers.at(-1) };
  const merged = inScenario ? Object.assign({}, ...layers) : test;
  const metadata = layers.map((layer) => layer.metadata);
  const { hajer, problems } = effectiveMetadata(metadata, manifest);
  const given = metadata.reduce((found, layer) => layer?.testCaseId ?? found, merged.id ?? "");
  const isScalar = typeof given === "string" || typeof given === "number";
  const id = (isScalar && String(given).trim()) || null;
  const description = merged.description?.toString() ?? null;
  const label = id ?? description;
  const name = `test #${position}${label === null ? "" : ` ${JSON.stringify(label)}`}`;

  if (hajer) {
    /** @param {string} text */
    const invalid = (text) => problems.push({ code: "E_HAJER_INVALID", text });
    // YAML has already rounded such a number, or dropped its trailing zeros.
    if (!isScalar || (typeof given === "number" && !Number.isSafeInteger(given))) {
      invalid("metadata.testCaseId must be a string; put it in quotes");
    }
    for (const key of new Set(layers.flatMap(Object.keys).filter((key) => /^assert(s|ions?)?$/i.test(key)))) {
      if (key === "assert") continue;
      invalid(`\`${key}:\` is ignored by promptfoo, so nothing under it is checked; write \`assert:\``);
    }
  }
  // An invalid test stays as written, so that a second run of this hook finds the same errors.
  if (hajer && !problems.length) {
    const others = Object.entries(test.metadata ?? {}).filter(([key]) => !isColumn(key));
    test.metadata = { ...Object.fromEntries(others), hajer: { ...hajer }, ...(id && { testCaseId: id }) };
  }
  const errors = problems.map(({ code, text }) => `[${code}] ${name}: ${text}`);
  return { test, layers, inScenario, position, name, id, description, hajer, errors };
}
