/** Once the engine has laid out every row: keep the selected ones, and tell the command what will run. */

/** @import { Loose } from "./run.mjs" */
/** @import { Candidate } from "./selection.mjs" */

import { existsSync } from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";

import { missingIdWarning } from "../extension/tests.mjs";
import { adaptAssertions } from "./assertions.mjs";
import { detach, digest, RECORD } from "./attach.mjs";
import { activeProvider, describeProvider, forbidRetries, hasRules, testsByIndex } from "./calls.mjs";
import { tell } from "./channel.mjs";
import { planConversations } from "./conversations.mjs";
import { takeRows } from "./rows.mjs";
import { run } from "./run.mjs";
import { conversationOf, selectTests } from "./selection.mjs";
import { misnamedVar } from "./templates.mjs";
import { NEVER, readsCost, traceUse } from "./trace-use.mjs";
import { renderer } from "./values.mjs";

/**
 * @typedef {Candidate & {steps: Loose[], varied: string[], stubs?: string}} PlannedTest
 * `varied` names the vars that tell its variants apart. `stubs` are as they were planned, in JSON.
 */

/**
 * Leaves only the selected steps, and none for a check or a refused suite, so that the engine still runs the suite's afterAll hooks.
 * @param {Loose[]} steps One for each row.
 * @param {Loose} suite @param {Loose} store
 * @param {import("./assertions.mjs").Engine & {readsHistory: (prompt: Loose) => boolean, setting: typeof run.setting, variablesOf: typeof run.variablesOf, parse: typeof run.parse}} engine
 */
export function select(steps, suite, store, engine) {
  const { readsHistory, handlers } = engine;
  run.setting = engine.setting;
  run.errors.push(...detach(suite));
  run.render = renderer((isStrict) => engine.templates(suite.nunjucksFilters, isStrict));
  run.variablesOf = engine.variablesOf;
  run.parse = engine.parse;
  run.hasTestHooks = (suite.extensions ?? []).some(
    (/** @type {string} */ each) => !/:(beforeAll|afterEach|afterAll)$/.test(each),
  );
  adaptAssertions(engine);
  const tests = gather(steps, suite.prompts.some(readsHistory));
  const { matching, selected } = selectTests(tests, run.options);
  const kept = selected.flatMap((test) => test.steps);
  const providers = new Set(kept.map(({ test, provider }) => activeProvider(test, provider)));
  providers.forEach(forbidRetries);
  run.hasStubs = selected.some(({ hajer }) => Object.keys(hajer?.stubs ?? {}).length);
  // A beforeEach hook may yet add an assertion.
  run.readsTraces =
    run.hasStubs ||
    selected.some(({ hajer }) => hasRules(hajer)) ||
    suite.extensions?.length > 0 ||
    kept.some(({ test }) => traceUse(test.assert, run.config.basePath) !== NEVER || readsCost(test.assert));
  run.errors.push(
    ...missingScripts(providers),
    ...planConversations(selected, engine.templates(suite.nunjucksFilters, true)),
  );
  if (!run.hasTestHooks && !run.interleaves) run.errors.push(...selected.flatMap(misnamedVars));
  if (run.options.check) run.errors.push(...selected.flatMap((test) => unknownTypes(test, handlers)));
  tell({
    kind: "plan",
    evalId: store.id,
    description: run.config.description?.replace(/^(, )+$/, "") || null,
    providerIds: [...new Set([...suite.providers, ...providers].map((provider) => describeProvider(provider).id))],
    errors: run.errors,
    warnings: warningsFor(selected),
    tests: selected.map(({ position, id, key, description, hajer, steps }) => {
      return { position, id, key, description, hajer, rows: steps.length, repeat: steps[0].evaluateOptions.repeat };
    }),
    matching: matching.length,
    selection: run.options.shard ? digest(matching.map(({ key }) => key).sort()) : "",
    repeat: run.repeat,
    filters: run.filters,
    outputs: run.config.outputPath.map((/** @type {string} */ file) => path.resolve(file)),
    hiddenAttributes: suite.tracing?.otlp?.http?.redactAttributes ?? [],
  });
  takeRows(store, suite, kept);
  steps.length = 0;
  if (kept.length && !run.options.check && !run.errors.length) kept.forEach((step) => steps.push(step));
  else run.config.outputPath.length = 0;
}

/** @param {Loose[]} steps @param {boolean} usesConversation */
function gather(steps, usesConversation) {
  /** @type {Map<unknown, PlannedTest>} */
  const tests = new Map();
  for (const step of steps) {
    const record = step.test[RECORD];
    const test = tests.get(record) ?? {
      ...record,
      conversation: conversationOf(step.test.metadata?.conversationId, usesConversation),
      storesOutput: Boolean(step.test.options?.storeOutputAs),
      stubs: JSON.stringify(step.test.metadata?.hajer?.stubs),
      steps: [],
      varied: [],
    };
    test.steps.push(step);
    for (const [name, value] of Object.entries(run.options.replay ? (step.test.vars ?? {}) : {})) {
      if (!test.varied.includes(name) && !isDeepStrictEqual(value, test.steps[0].test.vars[name]))
        test.varied.push(name);
    }
    tests.set(record, test);
    testsByIndex.set(step.testIdx, test);
  }
  return [...tests.values()];
}

/** In a run, the engine fails such a test itself. @param {PlannedTest} test @param {Loose} handlers */
function unknownTypes({ name, steps }, handlers) {
  /** @type {string[]} */
  const types = steps[0].test.assert
    .flatMap((/** @type {Loose} */ each) => each.assert ?? each)
    .map((/** @type {Loose} */ { type }) => type);
  return types
    .filter(
      (type) =>
        !Object.hasOwn(handlers, type.replace(/^not-/, "")) &&
        !/^(not-)?(select-|max-score$|promptfoo:redteam:)/.test(type),
    )
    .map(
      (type) => `[E_UNKNOWN_ASSERTION] ${name}: promptfoo has no assertion type ${JSON.stringify(type)}; correct it`,
    );
}

/** @param {PlannedTest} test */
function misnamedVars({ name, steps }) {
  const problem = steps.map((step) => misnamedVar(step)).find(Boolean);
  return problem ? [`[E_VAR_MISNAMED] ${name}: ${problem}`] : [];
}

/** @param {PlannedTest[]} tests */
function warningsFor(tests) {
  const unchecked = (/** @type {PlannedTest} */ test) => !run.hasTestHooks && !test.steps[0].test.assert?.length;
  if (tests.length && tests.every((test) => !test.hajer && unchecked(test))) {
    return [
      "[W_NO_ASSERTIONS] no test has an assertion, so any output passes; add assert:, or in a CSV an __expected column",
    ];
  }
  /** @type {Map<string, PlannedTest>} */
  const firstWithId = new Map();
  return tests.flatMap((test) => {
    const first = test.id === null ? undefined : firstWithId.get(test.id);
    if (test.id !== null && !first) firstWithId.set(test.id, test);
    if (!test.hajer) return [];
    const subject = `${test.name} (workflowId=${test.hajer.workflowId})`;
    return [
      missingIdWarning(test),
      first &&
        `[W_DUPLICATE_TEST_CASE_ID] ${subject}: test #${first.position} has the same metadata.testCaseId, so their histories mix; give each its own`,
      unchecked(test) &&
        !isJudgedByRules(test.hajer) &&
        `[W_NO_ASSERTIONS] ${subject}: it has no assertions, so it passes on any output and verifies no obligation; add assert:`,
    ].filter((warning) => typeof warning === "string");
  });
}

/** Whether rules make it a real test of all that it names. @param {Loose} hajer */
function isJudgedByRules(hajer) {
  return (
    hasRules(hajer) &&
    (hajer.obligationIds ?? []).every((/** @type {string} */ id) => run.options.ruled[hajer.workflowId].includes(id))
  );
}

/** @param {Set<Loose>} providers */
function missingScripts(providers) {
  const scripts = [...providers].filter((provider) => "executePythonScript" in provider);
  const files = new Set(
    scripts.map(({ options, scriptPath }) => path.resolve(path.join(options?.config.basePath || "", scriptPath))),
  );
  return [...files]
    .filter((file) => !existsSync(file))
    .map((file) => `[E_PROVIDER_MISSING] ${file} does not exist; correct the path under providers:`);
}
