/** Everything that the adapted engine calls. bundle/adaptations.mjs shows where. */

import { ask, refuse } from "./channel.mjs";
import { dismissSpare } from "./spare.mjs";

export { callProvider, usersCode } from "./calls.mjs";
export { refuse } from "./channel.mjs";
export { adoptTracingBlock, configsRead, optionsResolved } from "./configs.mjs";
export { withEarlierTurns } from "./conversations.mjs";
export { database, mayLoad, readVariable, shouldLog } from "./environment.mjs";
export { globLiterally } from "./globs.mjs";
export { loadTrace, notGraded, runAssertion, runAssertions } from "./grading.mjs";
export { openVars } from "./literals.mjs";
export { compileOnce } from "./nunjucks.mjs";
export { select } from "./plan.mjs";
export { pythonPool } from "./pool.mjs";
export { comparing, forChild, replayBedrock } from "./replay.mjs";
export { run } from "./run.mjs";
export { runScript } from "./scripts.mjs";
export { executeSteps } from "./slots.mjs";
export { argumentsOf, toolSteps, trajectory } from "./steps.mjs";
export { dateText } from "./values.mjs";
export { tracerOptions, traceStore } from "./store.mjs";

/**
 * The suite's afterAll hooks have run and its output files are written.
 * @param {number | undefined} refusal The HTTP status for which the engine gave up on the provider.
 */
export function finished(refusal) {
  dismissSpare();
  const problem = `the provider answered HTTP ${refusal}, so promptfoo stopped; check its URL and credentials`;
  return ask({ kind: "finished", problem: refusal ? problem : null });
}

/** @param {unknown} question */
export function refuseQuestion(question) {
  return refuse(
    `promptfoo asked "${question}", and a run takes no answers; remove what asks, or settle it in the config`,
  );
}
