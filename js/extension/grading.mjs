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
  const given = [...trace.spans.values()].map((span) => ({ ...span, byEngine: undefined }));
  return { ...trace, spans: broken ? tripwire(given, () => (call.problem = problem)) : given };
}

/**
 * A script may reach a broken trace through a helper that we cannot see. JavaScript that touches the spans fails its
 * test; any other language is handed something that is not a list.
 * @param {Loose[]} spans @param {() => void} touched
 */
function tripwire(spans, touched) {
  return new Proxy(spans, {
    get(target, key) {
      if (key === "toJSON") return () => true;
      touched();
      return Reflect.get(target, key);
    },
  });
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

/**
 * "Never called with these arguments" cannot be shown of a call whose arguments are not in the trace.
 * @param {Loose} params @param {Loose[]} steps @param {unknown} forbidden
 */
export function refuseUnseenArguments({ inverse, assertion, assertionValueContext }, steps, forbidden) {
  const call = calls.get(assertionValueContext.trace.traceId);
  const step =
    inverse && call && testsByIndex.get(call.testIdx)?.hajer && steps.find(({ args }) => isUnseen(args, forbidden));
  if (!step) return undefined;
  const fix =
    step.args === undefined
      ? "were not recorded; record them (in a service that uses Hajer, set HAJER_CAPTURE_CONTENT=1 and HAJER_REDACT_CLIENT=0)"
      : "hold an object or a redacted value where the assertion looks; pass plain values, dataclasses or Pydantic models, unredacted";
  call.problem = `[E_TRACE_BROKEN] the trace cannot be graded: the arguments of ${step.name} ${fix}`;
  return { pass: false, score: 0, reason: call.problem, assertion };
}

/** Whether arguments hide something, and what they do show fits the forbidden ones. @param {unknown} seen @param {unknown} forbidden */
function isUnseen(seen, forbidden) {
  const pairs = leaves(seen, forbidden);
  const isHidden = (/** @type {unknown} */ value) =>
    typeof value === "string" && /^<[A-Za-z_]\w*>$|\[redacted:/.test(value);
  return (
    seen === undefined ||
    (pairs.some(([value]) => isHidden(value)) && pairs.every(([value, wanted]) => isHidden(value) || value === wanted))
  );
}

/** @param {any} seen @param {any} wanted @returns {[unknown, unknown][]} */
function leaves(seen, wanted) {
  const bothHaveParts = [seen, wanted].every((value) => value && typeof value === "object");
  return bothHaveParts ? Object.keys(wanted).flatMap((key) => leaves(seen[key], wanted[key])) : [[seen, wanted]];
}

/** The engine takes any attribute with `tool` in its name, such as tool_choice, for a tool's name. @param {Loose} span */
export function isModelSpan({ attributes = {} }) {
  // OpenInference also puts the names and ids of requested tools on its chain and agent spans.
  const kind = attributes["openinference.span.kind"];
  if (kind) return kind !== "TOOL" && !("hajer.tool.id" in attributes);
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
