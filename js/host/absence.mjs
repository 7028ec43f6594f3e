/** An assertion that something did not happen passes only if the trace could have shown it. */

/** @import { Engine } from "./assertions.mjs" */
/** @import { Call } from "./calls.mjs" */
/** @import { KnownTool } from "./protocol.d.ts" */
/** @import { Loose } from "./run.mjs" */

import { whyArgumentsAreUnproven } from "./arguments.mjs";
import { answersTo, knownTools, nearestOf, SPAN, UNKNOWN } from "./known-tools.mjs";
import { aliasesOf } from "./steps.mjs";

const EVERY_TOOL = "*";
const FIX =
  "declare it with @hajer.tool, or, if its spans come from another service or a `with` block, list it under `tools:` in hajer.yaml";

/**
 * @param {string} type @param {Loose} params Those of an assertion that has passed. @param {Call} call @param {Engine} engine
 * @returns {string | undefined} A coded line.
 */
export function whyAbsenceIsUnproven(type, params, call, engine) {
  const { renderedValue: value, inverse, assertionValueContext } = params;
  const { spans } = assertionValueContext.trace;
  const patterns = forbiddenTools(type, value, inverse, spans, engine);
  if (!patterns) return undefined;
  const known = knownTools(call);
  const cause =
    patterns.map((pattern) => whyUnknown(pattern, known, type, engine)).find(Boolean) ??
    (type === "trace-span-count" && whyMisnamed(value.pattern, spans, engine));
  if (cause) return UNKNOWN + cause;
  const tools = known.map(({ tool }) => tool).filter((tool) => answersTo(tool, patterns[0] ?? "", engine));
  return (
    whyBlind(call) ??
    (type === "trajectory:tool-args-match" ? whyArgumentsAreUnproven(value, tools, spans, call, engine) : undefined)
  );
}

/** Any claim that a tool did not run is void once the model has asked for one that nothing traces. @param {Call} call */
export function whyBlind({ sight, engineTools }) {
  const unseen = sight?.unseen.filter((name) => !engineTools?.includes(name)) ?? [];
  if (!unseen.length) return undefined;
  return `${UNKNOWN}the model asked for ${unseen.join(", ")}, which Hajer cannot see; declare it with @hajer.tool, or list it under \`tools:\` in hajer.yaml if it is only a structured answer, or is traced in another service or a \`with\` block`;
}

/**
 * The patterns of the tools whose absence the pass rests on, or undefined if it rests on no absence.
 * @param {string} type @param {any} value @param {boolean} inverse @param {Loose[]} spans @param {Engine} engine
 * @returns {string[] | undefined}
 */
function forbiddenTools(type, value, inverse, spans, engine) {
  const nameOf = (/** @type {any} */ each) =>
    String(typeof each === "string" ? each : each.pattern || each.name || EVERY_TOOL);
  const hasCeiling = inverse
    ? typeof value === "string" || Array.isArray(value) || value.min !== 0
    : typeof value?.max === "number";
  switch (type) {
    case "trajectory:tool-used":
      return hasCeiling ? [value].flat().map(nameOf) : undefined;
    case "trajectory:tool-args-match":
      return inverse ? [nameOf(value)] : undefined;
    case "trajectory:tool-sequence": {
      const names = inverse ? (value.steps ?? value).map(nameOf) : [];
      return value.mode === "exact" ? [...names, EVERY_TOOL] : inverse ? names : undefined;
    }
    case "trajectory:step-count": {
      const types = [value.type ?? []].flat();
      if (!hasCeiling || (types.length && !types.includes("tool"))) return undefined;
      // With no type, the pattern is not about a tool if it names another span.
      const isOther = !types.length && spans.some(({ name, tool }) => !tool && engine.matches(name, nameOf(value)));
      return isOther || types.length > 1 ? [] : [nameOf(value)];
    }
    case "trace-span-count":
      if (!hasCeiling) return undefined;
      if (value.pattern.toLowerCase().startsWith(SPAN.trim())) return [value.pattern];
      return value.pattern.startsWith("*") ? [] : undefined;
    default:
      return undefined;
  }
}

/** @param {string} pattern @param {KnownTool[]} known @param {string} type @param {Engine} engine */
function whyUnknown(pattern, known, type, engine) {
  const named = known.filter(({ tool }) => answersTo(tool, pattern, engine));
  const isEvery = /^(execute_tool ?)?\*$/.test(pattern);
  const doubted = named.find(({ doubt, mayBeAnAnswer }) => doubt && !(isEvery && mayBeAnAnswer));
  if (doubted) return `${doubted.tool.name} may have run unseen: ${doubted.doubt}`;
  if (named.length) return undefined;
  if (isEvery) return `Hajer knows no tool of this application, so it would see no call; for each tool, ${FIX}`;
  const wanted = pattern.replace(SPAN, "");
  const byId = known.find(({ tool }) => tool.id && engine.matches(tool.id, wanted))?.tool;
  if (byId) return `${wanted} is a tool's id, and assertions go by its name; write ${byId.name}`;
  const names = known.flatMap(({ tool }) => [tool.name, ...tool.aliases]);
  const nearest = names.length
    ? `The nearest: ${nearestOf(wanted, names, engine).join(", ")}`
    : "It knows no tool of this application";
  const retype = type === "trajectory:step-count" ? " If the step is no tool, give its `type`." : "";
  return `Hajer would not see a call of ${wanted}. ${nearest}. Correct the name, ${FIX}.${retype}`;
}

/** A span has one of its call's names. @param {string} pattern @param {Loose[]} spans @param {Engine} engine */
function whyMisnamed(pattern, spans, { matches }) {
  const missed = spans.find(
    (span) =>
      span.tool &&
      !matches(span.name, pattern) &&
      [span.tool, ...aliasesOf(span)].some((name) => matches(SPAN + name, pattern)),
  );
  return (
    missed &&
    `that tool ran, and its span is named ${missed.name}; use trajectory:tool-used, which takes any of its names`
  );
}
