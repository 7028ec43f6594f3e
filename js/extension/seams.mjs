/** Everything that the adapted engine calls. bundle/adaptations.mjs shows where. */

import { ask, greeted } from "./channel.mjs";
import { run } from "./run.mjs";
import { dismissSpare } from "./spare.mjs";

export { beforeAll } from "./before-all.mjs";
export { callProvider, usersCode } from "./calls.mjs";
export { adoptTracingBlock, configsRead, optionsResolved } from "./configs.mjs";
export { database, isFixed, lendPromptfoo, shouldLog } from "./environment.mjs";
export { isModelSpan, loadTrace, refuseAssertion, refuseTest, refuseUnseenArguments, toolSteps } from "./grading.mjs";
export { globLiterally } from "./globs.mjs";
export { select } from "./plan.mjs";
export { pythonPool } from "./pool.mjs";
export { addComparedRows, addRow } from "./rows.mjs";
export { engineSpans, traceStore } from "./store.mjs";

/** The engine has loaded ./.env, which may name another Python. */
export function start() {
  process.env.PROMPTFOO_PYTHON ||= process.env.HAJER_EVAL_PYTHON ?? "";
  return greeted();
}

export function isCheck() {
  return Boolean(run.options.check);
}

/**
 * The suite's afterAll hooks have run and its output files are written. The reply shows that every row was read.
 * @param {number | undefined} refusal The HTTP status for which the engine gave up on the provider.
 */
export function finished(refusal) {
  dismissSpare();
  const problem =
    refusal && `the provider answered HTTP ${refusal}, so promptfoo stopped; check its URL and credentials`;
  return ask("finished", { problem });
}
