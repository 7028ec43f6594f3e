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
  "declare it with @hajer.tool in a module that the provider imports at its top, or, if its spans come from another service or a `with` block, list it under `tools:` in hajer.yaml";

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
    (type === "trace-span-count" && whyMisnamed(value.pattern, known, spans, engine)) ||
    patterns.map((pattern) => whyUnknown(pattern, known, type, engine)).find(Boolean);
  const blindness =
    patterns.length || type !== "trace-span-count" || value.pattern.startsWith("*")
      ? whyBlind(call, !patterns.length)
      : undefined;
  if (blindness || cause) return blindness ?? UNKNOWN + cause;
  if (type !== "trajectory:tool-args-match") return undefined;
  const tools = known.map(({ tool }) => tool).filter((tool) => answersTo(tool, patterns[0] ?? "", engine));
  return whyArgumentsAreUnproven(value, tools, spans, call, engine);
}

/**
 * Any claim that a tool did not run is void once the model has asked for one that nothing traces.
 * @param {Call} call @param {boolean} isAboutAny Whether the claim may be about any tool, as a script's is.
 */
export function whyBlind({ sight }, isAboutAny) {
  const unseen = sight?.unseen ?? [];
  if (unseen.length) {
    return `${UNKNOWN}the model asked for ${unseen.join(", ")}, and Hajer cannot see whether that ran; declare it with @hajer.tool, as a decorator. If it is only the model's way to give a structured answer, list it under \`answers:\` in hajer.yaml.`;
  }
  const doubted = isAboutAny && sight?.tools.find(({ doubt }) => doubt);
  return doubted ? UNKNOWN + mayHaveRun(doubted) : undefined;
}

/** @param {KnownTool} known */
function mayHaveRun({ tool, doubt }) {
  return `${tool.name} may have run unseen: ${doubt}`;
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
      return value.pattern.toLowerCase().startsWith(SPAN.trim()) ? [value.pattern] : [];
    default:
      return undefined;
  }
}

/** @param {string} pattern @param {KnownTool[]} known @param {string} type @param {Engine} engine */
function whyUnknown(pattern, known, type, engine) {
  const named = known.filter(({ tool }) => answersTo(tool, pattern, engine));
  const isEvery = /^(execute_tool ?)?\*$/.test(pattern);
  const doubted = named.find(({ doubt }) => doubt);
  if (doubted) return mayHaveRun(doubted);
  if (named.length) return undefined;
  if (isEvery) return `Hajer knows no tool of this application, so it would see no call; for each tool, ${FIX}`;
  const wanted = pattern.replace(SPAN, "");
  const byId = known.find(({ tool }) => tool.id && engine.matches(tool.id, wanted))?.tool;
  if (byId) return `${wanted} is a tool's id, and assertions go by its name; write ${byId.name}`;
  const names = known.flatMap(({ tool }) => [tool.name, ...tool.aliases]);
  const nearest = names.length
    ? `The nearest: ${nearestOf(wanted, names, engine).join(", ")}`
    : "It knows no tool of this application";
  const retype = type === "trajectory:step-count" ? " If the step is no tool, give its `type`, such as `span`." : "";
  return `Hajer would not see a call of ${wanted}. ${nearest}. Correct the name, ${FIX}.${retype}`;
}

/**
 * A tool's span is named for one of the call's names, after a prefix.
 * @param {string} pattern @param {KnownTool[]} known @param {Loose[]} spans @param {Engine} engine
 */
function whyMisnamed(pattern, known, spans, engine) {
  const ran = spans
    .filter(({ tool }) => tool)
    .map((span) => ({ name: span.tool, aliases: aliasesOf(span), title: span.name }));
  const tools = [...ran, ...known.map(({ tool }) => ({ ...tool, title: SPAN + tool.name }))];
  const wanted = pattern.replace(SPAN, "");
  const missed = tools.find((tool) => answersTo(tool, wanted, engine) && !engine.matches(tool.title, pattern));
  // A pattern such as `chat *` or `db*` may be about other spans.
  return (
    missed &&
    !/[*?]/.test(pattern) &&
    `the span of that tool is named ${missed.title}; use trajectory:tool-used, which takes any of its names`
  );
}
