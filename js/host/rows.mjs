/** Handing each graded row to the command, with only what the payload needs. */

/** @import { Loose } from "./run.mjs" */

import { hookReference } from "./attach.mjs";
import { calls, describeProvider, endCall, testsByIndex } from "./calls.mjs";
import { tell } from "./channel.mjs";
import { keyOf } from "./conversations.mjs";
import { portable } from "./frames.mjs";
import { withRulings } from "./grading.mjs";
import { replaysOf } from "./replay.mjs";
import { run } from "./run.mjs";
import { refresh, traces } from "./store.mjs";
import { explainTemplateError } from "./templates.mjs";

/** @type {Map<string, Loose>} Rows whose verdict waits for a comparison with the other providers' rows. */
const held = new Map();

/** The engine's store keeps only the rows that something will read. @param {Loose} store @param {Loose} suite @param {Loose[]} steps */
export function takeRows(store, suite, steps) {
  if (steps.some(({ test }) => isCompared(test))) suite.extensions.unshift(hookReference("./rows.mjs", "afterAll"));
  // At `maxEvalTimeMs` the engine adds a second row for a test that it has just stopped.
  const taken = new Set();
  const append = store.appendResult.bind(store);
  store.appendResult = async (/** @type {Loose} */ row) => {
    if (taken.size === taken.add(keyOf(row)).size) return;
    const call = calls.get(keyOf(row));
    if (call) endCall(call, true);
    // An errored row was not graded, and what its tools did still counts.
    if (call?.hasRulings && !call.isRuled)
      row.gradingResult = await withRulings(call, row.gradingResult ?? { pass: false, score: 0, reason: row.error });
    call?.graded?.resolve();
    const error = run.keepsRows && (await replaysOf(keyOf(row))).miss;
    if (error) Object.assign(row, { success: false, score: 0, failureReason: 2, error });
    if (run.keepsRows && row.traceId) await refresh(row.traceId);
    if (isCompared(row.testCase)) held.set(keyOf(row), row);
    else send(row);
    // The engine looks through its rows for a provider that refused it.
    if (run.keepsRows || isCompared(row.testCase) || row.response?.metadata?.http?.status >= 400) await append(row);
  };
}

/** @param {Loose} test */
function isCompared({ assert }) {
  return assert?.some((/** @type {Loose} */ { type }) => type === "select-best" || type === "max-score");
}

/** A hook. @param {{results: Loose[]}} context The engine's own copies of the rows, which the comparisons changed. */
export function afterAll({ results }) {
  for (const result of results) {
    const { success, score, error, gradingResult } = result;
    const row = held.get(keyOf(result));
    if (row) send({ ...row, success, score, error, gradingResult });
  }
}

/** @param {Loose} row */
function send(row) {
  const call = calls.get(keyOf(row));
  const response = row.response ?? call?.response;
  const hasOutput = response?.output !== undefined && response.output !== null;
  const traceId = row.traceId ?? call?.traceId ?? null;
  tell({
    kind: "row",
    position: /** @type {{position: number}} */ (testsByIndex.get(row.testIdx)).position,
    testIdx: row.testIdx,
    promptIdx: row.promptIdx,
    provider: describeProvider(call?.provider ?? row.provider),
    prompt: row.prompt?.label ?? null,
    vars: writable(row.testCase.vars ?? {}),
    outcome: row.success ? "passed" : hasOutput && !response.error ? "failed" : "errored",
    score: row.score,
    error: row.error
      ? portable(
          typeof row.error === "string"
            ? explainTemplateError(row.error, row.testCase, row.prompt)
            : JSON.stringify(writable(row.error)),
        )
      : null,
    assertions: assertionsOf(row.gradingResult?.componentResults ?? []),
    latencyMs: row.response ? row.latencyMs : (call?.latencyMs ?? row.latencyMs),
    tokenUsage: writable(response?.tokenUsage),
    cost: row.cost ?? response?.cost,
    trace: traceId,
    output: hasOutput ? writable(response.output) : null,
  });
  calls.delete(keyOf(row));
  calls.delete(traceId);
  if (!run.keepsRows) traces.delete(traceId);
}

/** The engine lists a set's children after the set, and inside it. @param {Loose[]} results */
function assertionsOf(results) {
  let membersLeft = 0;
  return results.filter(Boolean).map((result) => {
    const { assertion, metadata, pass, score, reason, componentResults } = result;
    const { type, metric, weight } = assertion ?? metadata?.assertionSet ?? {};
    const isMember = membersLeft > 0;
    membersLeft = isMember ? membersLeft - 1 : (componentResults?.filter(Boolean).length ?? 0);
    const verdict = { passed: Boolean(pass), score, reason: portable(String(reason ?? "")) };
    return { type, metric, weight, ...verdict, isMember, checked: pass ? checkedBy(result) : undefined };
  });
}

/** An assertion's value and threshold. The reasons of those on the trace already give it. @param {Loose} result */
function checkedBy({ assertion, metadata }) {
  const { type, value, threshold } = assertion ?? {};
  if (/^(not-)?(trajectory:|trace-)/.test(type)) return undefined;
  // Text that must not be in the output, and a file's content, are not put in the payload by a pass.
  const isKeptAsWritten = /^not-/.test(type) || (typeof value === "string" && value.startsWith("file://"));
  const given = isKeptAsWritten ? value : (metadata?.renderedAssertionValue ?? value);
  const shown = ["string", "function"].includes(typeof given) ? portable(String(given)) : given;
  return writable(threshold === undefined ? shown : { value: shown, threshold });
}

/** A JavaScript provider can return what JSON cannot hold. @param {any} value */
function writable(value) {
  if (typeof value === "bigint") return String(value);
  try {
    if (typeof value === "object") JSON.stringify(value);
    return value;
  } catch {
    return "[a value that JSON cannot hold]";
  }
}
