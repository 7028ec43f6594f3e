/** Where Hajer's assertions differ from the engine's. Apart from `cost`, that is on correlated tests only. */

/** @import { Call } from "./calls.mjs" */
/** @import { Loose } from "./run.mjs" */

import { whyAbsenceIsUnproven } from "./absence.mjs";
import { withEveryReading } from "./arguments.mjs";
import { calls, traceIdOf } from "./calls.mjs";
import { ask } from "./channel.mjs";
import { graded, refusal } from "./grading.mjs";

/**
 * @typedef {object} Engine The engine's own parts.
 * @property {Loose} handlers By assertion type.
 * @property {(name: string, pattern: string) => boolean} matches
 * @property {(left: string, right: string) => number} distance
 * @property {(filters: undefined, throwOnUndefined: boolean) => Loose} templates
 */

/** @param {Engine} engine */
export function adaptAssertions(engine) {
  const { handlers } = engine;
  const templates = engine.templates(undefined, true);
  const { cost, "trajectory:tool-used": toolUsed } = handlers;
  handlers.cost = (/** @type {Loose} */ params) => (params.cost == null ? priced(cost, params) : cost(params));
  for (const type of Object.keys(handlers).filter((each) => /^(trace-|trajectory:(?!goal))/.test(each))) {
    const handle = handlers[type];
    handlers[type] = (/** @type {Loose} */ given) => {
      const { trace, vars } = given.assertionValueContext;
      const call = calls.get(trace?.traceId);
      if (!call?.isCorrelated) return handle(given);
      let value = given.renderedValue;
      try {
        if (given.valueFromScript === undefined) value = renderedInside(value, templates, vars);
      } catch (error) {
        const reason = `[E_TEMPLATE] ${/** @type {Error} */ (error).message}`;
        return refusal(call, reason, given.assertion);
      }
      const params = { ...given, renderedValue: value, assertion: { ...given.assertion, value } };
      /** @type {Loose} */
      const result = { ...verdict(type, handle, params, call, toolUsed), assertion: given.assertion };
      const reason = result.pass && whyAbsenceIsUnproven(type, params, call, engine);
      return reason ? refusal(call, reason, given.assertion) : result;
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

/**
 * The engine renders a value that is a string or a list of strings, and none deeper. A template that is one variable
 * keeps its type.
 * @param {any} value @param {Loose} templates @param {Loose} vars @returns {any}
 */
function renderedInside(value, templates, vars) {
  /** @param {any} part @returns {any} */
  function render(part) {
    if (Array.isArray(part)) return part.map(render);
    if (part?.constructor === Object)
      return Object.fromEntries(Object.entries(part).map(([key, each]) => [key, render(each)]));
    if (typeof part !== "string" || !/\{[{%]/.test(part)) return part;
    try {
      const path = /^\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}$/.exec(part)?.[1].split(".");
      const variable = path?.reduce((found, key) => found?.[key], vars);
      return variable === undefined ? templates.renderString(part, vars) : variable;
    } catch {
      throw new Error(
        `${JSON.stringify(part)} cannot be rendered; define its variables under vars:, or put literal text in {% raw %}…{% endraw %}`,
      );
    }
  }
  if (typeof value === "string") return value;
  return Array.isArray(value) ? value.map((each) => (typeof each === "string" ? each : render(each))) : render(value);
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
