/** Everything that the adapted engine calls. bundle/adaptations.mjs shows where. */

import { ask } from "./channel.mjs";
import { dismissSpare } from "./spare.mjs";

export { callProvider, usersCode } from "./calls.mjs";
export { adoptTracingBlock, configsRead, optionsResolved } from "./configs.mjs";
export { withEarlierTurns } from "./conversations.mjs";
export { database, isFixed, readVariable, shouldLog } from "./environment.mjs";
export { globLiterally } from "./globs.mjs";
export { loadTrace, runAssertion, runAssertions } from "./grading.mjs";
export { openVars } from "./literals.mjs";
export { select } from "./plan.mjs";
export { pythonPool } from "./pool.mjs";
export { run } from "./run.mjs";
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
