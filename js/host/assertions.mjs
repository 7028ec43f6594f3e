/** Where Hajer's assertions differ from the engine's. Apart from cost and time, that is on correlated tests only. */

/** @import { Call } from "./calls.mjs" */
/** @import { Loose } from "./run.mjs" */

import { whyAbsenceIsUnproven } from "./absence.mjs";
import { withEveryReading } from "./arguments.mjs";
import { calls, traceIdOf } from "./calls.mjs";
import { ask } from "./channel.mjs";
import { graded, refusal } from "./grading.mjs";
import { replaysOf } from "./replay.mjs";
import { run } from "./run.mjs";
import { COUNTS_STEPS } from "./trace-use.mjs";
import { ValueError, valueOf } from "./values.mjs";

/**
 * @typedef {object} Engine The engine's own parts.
 * @property {Loose} handlers By assertion type.
 * @property {(name: string, pattern: string) => boolean} matches
 * @property {(left: string, right: string) => number} distance
 * @property {(filters: Loose, throwOnUndefined: boolean) => Loose} templates
 */

const UNTIMED =
  "[E_REPLAY_UNTIMED] the model's calls were replayed, so their time is unknown; move this assertion to a suite that runs live";

/** @param {Engine} engine */
export function adaptAssertions(engine) {
  const { handlers } = engine;
  const { cost, "trajectory:tool-used": toolUsed } = handlers;
  handlers.cost = (/** @type {Loose} */ params) => (params.cost == null ? priced(cost, params) : cost(params));
  for (const type of Object.keys(handlers).filter((each) => COUNTS_STEPS.test(each))) {
    const handle = handlers[type];
    handlers[type] = (/** @type {Loose} */ given) => {
      const { trace } = given.assertionValueContext;
      const call = calls.get(trace?.traceId);
      if (!call?.isCorrelated) return handle(given);
      let value;
      try {
        value = valueOf(given);
      } catch (error) {
        if (error instanceof ValueError) return refusal(call, error.message, given.assertion);
        throw error;
      }
      const params = { ...given, renderedValue: value, assertion: { ...given.assertion, value } };
      /** @type {Loose} */
      const result = { ...verdict(type, handle, params, call, toolUsed), assertion: given.assertion };
      const reason = result.pass && whyAbsenceIsUnproven(type, params, call, engine);
      return reason ? refusal(call, reason, given.assertion) : result;
    };
  }
  for (const type of run.options.replay ? ["latency", "trace-span-duration"] : []) {
    const handle = handlers[type];
    handlers[type] = async (/** @type {Loose} */ params) => {
      const call = calls.get(traceIdOf(params.providerCallContext?.traceparent) ?? "");
      return call && (await replaysOf(call.key)).isReplayed ? refusal(call, UNTIMED, params.assertion) : handle(params);
    };
  }
}

/**
 * @param {string} type @param {(params: Loose) => Loose} handle @param {Loose} params @param {Call} call
 * @param {(params: Loose) => Loose} toolUsed
 */
function verdict(type, handle, params, call, toolUsed) {
  const result = handle(params);
  const { renderedValue: value, assertionValueContext: context } = params;
  // The engine's `trace-*` types ignore `not-`.
  if (type.startsWith("trace-") && params.inverse)
    return { ...result, pass: !result.pass, score: Number(!result.pass) };
  if (type === "trajectory:tool-args-match" && result.pass === params.inverse) {
    const spans = withEveryReading(context.trace.spans, call);
    const again = handle({ ...params, assertionValueContext: { trace: { ...context.trace, spans } } });
    return again.pass === result.pass ? result : again;
  }
  if (type === "trajectory:step-count" && value.type === "tool") {
    // It counts a tool named `shell` too.
    const again = toolUsed({
      ...params,
      renderedValue: { ...value, pattern: value.pattern || value.name || "*", min: value.min ?? 0 },
    });
    return again.pass === result.pass ? result : again;
  }
  return result;
}

/** With no cost from the provider, the trace's model calls give it. @param {(params: Loose) => Loose} handle @param {Loose} params */
async function priced(handle, params) {
  const call = calls.get(traceIdOf(params.providerCallContext?.traceparent) ?? "");
  if (!call?.traceId) return handle(params);
  const { problem } = await graded(call, "perhaps");
  const cost = await ask({ kind: "price", trace: call.traceId });
  if (typeof cost === "string") return refusal(call, `[E_COST_UNKNOWN] ${cost}`, params.assertion);
  return problem ? refusal(call, problem, params.assertion) : handle({ ...params, cost });
}
