/** An assertion that something did not happen passes only if the trace could have shown it. */

/** @import { Loose } from "./run.mjs" */

import { calls } from "./calls.mjs";
import { argumentsOf, refusal } from "./grading.mjs";

const TOOL_USED = "trajectory:tool-used";
const ARGUMENTS_MATCH = "trajectory:tool-args-match";

/** @param {Loose} handlers The engine's, by assertion type. */
export function refuseUnprovenAbsence(handlers) {
  const toolUsed = handlers[TOOL_USED];
  for (const type of [TOOL_USED, ARGUMENTS_MATCH]) {
    const handle = handlers[type];
    handlers[type] = (/** @type {Loose} */ params) => {
      const result = handle(params);
      const { trace } = params.assertionValueContext;
      const call = calls.get(trace.traceId);
      const value = params.renderedValue ?? params.assertion.value;
      if (!result.pass || !call?.isCorrelated || !(params.inverse || value.max !== undefined)) return result;
      /** The engine's own matching of names. @param {string} pattern @param {Loose[]} spans */
      const names = (pattern, spans) =>
        toolUsed({
          ...params,
          inverse: false,
          renderedValue: pattern,
          assertionValueContext: { trace: { ...trace, spans } },
        }).pass;
      const patterns = [value].flat().map((each) => each.pattern || each.name || each);
      const cause =
        unseenTool(call.engineTools, trace.spans, patterns, names) ??
        (type === ARGUMENTS_MATCH && unseenArguments(trace.spans, value.args ?? value.arguments, patterns[0], names));
      return cause ? refusal(call, `[E_TRACE_BROKEN] the trace cannot be graded: ${cause}`, params.assertion) : result;
    };
  }
}

/** @typedef {(pattern: string, spans: Loose[]) => boolean} Names */

/**
 * Where the engine made every span, only the tools that it runs itself can show.
 * @param {string[] | undefined} tools @param {Loose[]} spans @param {string[]} patterns @param {Names} names
 */
function unseenTool(tools, spans, patterns, names) {
  if (!tools || !spans.every(({ attributes }) => "promptfoo.span.role" in attributes)) return undefined;
  const possible = tools.map((tool) => ({ name: `execute_tool ${tool}`, tool, attributes: {} }));
  const unseen = patterns.find((pattern) => !names(pattern, possible));
  if (!unseen) return undefined;
  return `${unseen} is none of the tools that promptfoo runs for this provider (${tools.join(", ")}); correct the name, or have the code that runs it continue the trace and export to the receiver`;
}

/** @param {Loose[]} spans @param {unknown} forbidden @param {string} pattern @param {Names} names */
function unseenArguments(spans, forbidden, pattern, names) {
  const span = spans.find((each) => each.tool && isUnseen(argumentsOf(each), forbidden) && names(pattern, [each]));
  if (!span) return undefined;
  return span.argumentsKey
    ? `the arguments of ${span.tool} hold an object, or a redacted or clipped value, where the assertion looks; pass plain values, dataclasses or Pydantic models, by name and unredacted`
    : `the arguments of ${span.tool} were not recorded; record them (in a service that uses Hajer, set HAJER_CAPTURE_CONTENT=1 and HAJER_REDACT_CLIENT=0)`;
}

/** Whether arguments hide something, and what they do show fits the forbidden ones. @param {unknown} seen @param {unknown} forbidden */
function isUnseen(seen, forbidden) {
  if (seen === undefined || (hasParts(forbidden) && !hasParts(seen))) return true;
  const pairs = leaves(seen, forbidden);
  const isHidden = (/** @type {unknown} */ value) =>
    typeof value === "string" && /^<[A-Za-z_]\w*>$|[[<]redacted/i.test(value);
  return (
    pairs.some(([value]) => isHidden(value)) && pairs.every(([value, wanted]) => isHidden(value) || value === wanted)
  );
}

/** @param {unknown} value @returns {value is Loose} */
function hasParts(value) {
  return value !== null && typeof value === "object";
}

/** @param {any} seen @param {any} wanted @returns {[unknown, unknown][]} */
function leaves(seen, wanted) {
  if (!hasParts(seen) || !hasParts(wanted)) return [[seen, wanted]];
  return Object.keys(wanted).flatMap((key) => leaves(seen[key], wanted[key]));
}
