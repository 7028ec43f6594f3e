/** Everything that the adapted engine calls. bundle/adaptations.mjs shows where. */

import { ask } from "./channel.mjs";
import { run } from "./run.mjs";
import { dismissSpare } from "./spare.mjs";

export { beforeAll } from "./before-all.mjs";
export { callProvider, usersCode } from "./calls.mjs";
export { start } from "./channel.mjs";
export { adoptTracingBlock, configsRead, optionsResolved } from "./configs.mjs";
export { database, isFixed, lendPromptfoo, shouldLog } from "./environment.mjs";
export { isModelSpan, loadTrace, refuseAssertion, refuseTest, toolSteps } from "./grading.mjs";
export { select } from "./plan.mjs";
export { WorkerPool } from "./pool.mjs";
export { addComparedRows, addRow } from "./rows.mjs";
export { engineSpans, traceStore } from "./store.mjs";

export function isCheck() {
  return Boolean(run.options.check);
}

/** The suite's afterAll hooks have run and its output files are written. The reply shows that every row was read. */
export function finished() {
  dismissSpare();
  return ask("finished", {});
}
