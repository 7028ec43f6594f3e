/** Handing a test's trace to its assertions, and refusing a pass that rests on missing spans. */

/** @import { Loose } from "./run.mjs" */

import { calls } from "./calls.mjs";
import { ask } from "./channel.mjs";
import { testsByIndex } from "./plan.mjs";
import { run } from "./run.mjs";
import { addSpans, traces } from "./store.mjs";
import { NEVER, SURELY, traceUse } from "./trace-use.mjs";

/** @param {string} traceId @param {(name: string, fallback: number) => number} setting */
export async function loadTrace(traceId, setting) {
  const call = calls.get(traceId);
  const trace = traces.get(traceId);
  const use = traceUse(call?.test.assert, run.config.basePath);
  if (!call || !trace || use === NEVER) return null;
  const correlated = Boolean(testsByIndex.get(call.testIdx)?.hajer);
  // On plain promptfoo a script in an untraced suite has no trace to wait for.
  const waits = correlated || use === SURELY || run.config.tracing?.enabled;
  const { spans, problem } = await ask("grade", {
    trace: traceId,
    required: correlated && use === SURELY,
    reads: use === SURELY,
    waits: Boolean(waits),
    polls: setting("PROMPTFOO_TRACE_FETCH_MAX_ATTEMPTS", 6),
    stablePolls: setting("PROMPTFOO_TRACE_FETCH_STABLE_POLLS", 2),
    pollMs: setting("PROMPTFOO_TRACE_FETCH_RETRY_DELAY_MS", 250),
  });
  addSpans(traceId, spans);
  const broken = correlated && problem;
  if (broken && use === SURELY) call.problem = problem;
  // A script may reach the trace through a helper that we cannot see. It must fail there, not find no spans and pass.
  const given = broken ? true : [...trace.spans.values()].map((span) => ({ ...span, byEngine: undefined }));
  return { ...trace, spans: given };
}

/** @param {{traceId?: string, assertion: Loose}} options */
export function refuseAssertion({ traceId, assertion }) {
  const problem = calls.get(traceId ?? "")?.problem;
  if (!problem || traceUse([assertion], run.config.basePath) !== SURELY) return undefined;
  return { pass: false, score: 0, reason: problem, assertion };
}

/** No threshold, weight or scoring function may carry a broken trace to a pass. @param {string | undefined} traceId @param {Loose} result */
export function refuseTest(traceId, result) {
  const problem = calls.get(traceId ?? "")?.problem;
  return problem ? { ...result, pass: false, score: 0, reason: problem } : result;
}

/** The engine takes any attribute with `tool` in its name, such as tool_choice, for a tool's name. @param {Loose} span */
export function isModelSpan({ attributes = {} }) {
  const operation = attributes["gen_ai.operation.name"];
  if (operation) return ["chat", "text_completion", "generate_content", "embeddings"].includes(operation);
  return "gen_ai.request.model" in attributes && !("gen_ai.tool.name" in attributes) && !("tool.name" in attributes);
}

/** @param {Loose[]} steps */
export function toolSteps(steps) {
  return steps.flatMap((step) => {
    if (step.type === "tool") return [step];
    return step.attributes["hajer.tool.id"]
      ? [{ ...step, type: "tool", name: step.attributes["gen_ai.tool.name"] }]
      : [];
  });
}
