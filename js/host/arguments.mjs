/** A tool call's arguments, for `trajectory:tool-args-match`. */

/** @import { Engine } from "./assertions.mjs" */
/** @import { Call } from "./calls.mjs" */
/** @import { TracedTool } from "./protocol.d.ts" */
/** @import { Loose } from "./run.mjs" */

import { answersTo, knownTools, nearestOf, UNKNOWN } from "./known-tools.mjs";
import { aliasesOf, argumentsOf, parsed } from "./steps.mjs";

const INNER = "gen_ai.tool.call.arguments.inner";
const BROKEN = "[E_TRACE_BROKEN] the trace cannot be graded: ";

/**
 * Each tool span once for each true reading of its arguments: as they were sent, with the tool's defaults, and as the
 * tool passed them on.
 * @param {Loose[]} spans @param {Call} call @returns {Loose[]}
 */
export function withEveryReading(spans, call) {
  const known = knownTools(call).map(({ tool }) => tool);
  return spans.flatMap((span) => {
    if (!span.tool) return [];
    const sent = argumentsOf(span);
    const names = [span.tool, ...aliasesOf(span)];
    const tools = hasParts(sent) ? known.filter(({ name }) => names.includes(name)) : [];
    const inner = Object.entries(span.attributes).filter(([key]) => key.startsWith(INNER));
    const readings = [
      ...tools.map(({ defaults }) => ({ ...defaults, ...sent })),
      ...inner.map(([, text]) => parsed(text)),
    ];
    return [
      span,
      ...readings.map((each) => ({ ...span, attributes: { ...span.attributes, [INNER]: each }, argumentsKey: INNER })),
    ];
  });
}

/**
 * @param {Loose} value The assertion's, which forbids arguments and has passed. @param {TracedTool[]} tools Those it names.
 * @param {Loose[]} spans @param {Call} call @param {Engine} engine
 */
export function whyArgumentsAreUnproven(value, tools, spans, call, engine) {
  const forbidden = value.args ?? value.arguments;
  const isNamed = (/** @type {Loose} */ span) =>
    answersTo({ name: span.tool, aliases: [...aliasesOf(span), span.name] }, value.pattern || value.name, engine);
  const own = spans.filter((span) => span.tool && isNamed(span));
  const everyReading = withEveryReading(own, call);
  const hidden = everyReading.find((span) => isUnseen(argumentsOf(span), forbidden));
  if (hidden) {
    return hidden.argumentsKey
      ? `${BROKEN}the arguments of ${hidden.tool} hold an object, or a hidden, redacted or clipped value, where the assertion looks; pass plain values, dataclasses or Pydantic models, by name and unredacted`
      : `${BROKEN}the arguments of ${hidden.tool} were not recorded; record them (in a service that uses Hajer, set HAJER_CAPTURE_CONTENT=1 and HAJER_REDACT_CLIENT=0)`;
  }
  const readings = everyReading.map(argumentsOf);
  const cause =
    whyNoSuchArguments(value, tools, readings, engine) ??
    readings.map((each) => nearMiss(each, forbidden)).find(Boolean);
  return cause && UNKNOWN + cause;
}

/** @param {Loose} value @param {TracedTool[]} tools @param {unknown[]} readings @param {Engine} engine */
function whyNoSuchArguments(value, tools, readings, engine) {
  const forbidden = value.args ?? value.arguments;
  const shapes = tools.map(({ parameters }) => parameters);
  if (!hasParts(forbidden) && shapes.every(Boolean))
    return `${tools[0].name} takes its arguments by name; write args: {${Object.keys(shapes[0] ?? {})[0] ?? "name"}: …}`;
  const ignored = [value.ignore ?? []].flat().filter((name) => !/[*?]/.test(name));
  const named = {
    ...Object.fromEntries(ignored.map((name) => [name, null])),
    ...value.defaults,
    .../** @type {Loose} */ (forbidden),
  };
  const unknown = unknownName(named, shapes, readings);
  if (!unknown) return undefined;
  const nearest = unknown.names.length
    ? `The nearest: ${nearestOf(unknown.name, unknown.names, engine).join(", ")}`
    : "It has none";
  return `${tools[0].name} has no argument ${unknown.name}. ${nearest}. Correct the name.`;
}

/**
 * @param {unknown} wanted @param {(Loose | null)[]} shapes The names that it can have, by each tool.
 * @param {unknown[]} seen What calls had in its place.
 * @returns {{name: string, names: string[]} | undefined}
 */
function unknownName(wanted, shapes, seen) {
  if (!hasParts(wanted) || !shapes.length || !shapes.every(hasParts)) return undefined;
  if (Array.isArray(wanted)) return wanted.map((each) => unknownName(each, shapes, seen.flat())).find(Boolean);
  const objects = seen.filter(hasParts);
  const names = [...shapes, ...objects].flatMap((each) => Object.keys(each));
  return Object.entries(wanted)
    .map(([name, inner]) => {
      if (!names.includes(name)) return { name, names };
      const own = shapes.filter((shape) => Object.hasOwn(shape, name));
      return unknownName(
        inner,
        own.map((shape) => shape[name]),
        objects.map((each) => each[name]),
      );
    })
    .find(Boolean);
}

/** The call had the forbidden arguments but for a name's spelling or a value's type. @param {unknown} seen @param {unknown} forbidden */
function nearMiss(seen, forbidden) {
  const pairs = leaves(loosely(seen), loosely(forbidden));
  if (!pairs.length || !pairs.every(([value, wanted]) => value === wanted)) return undefined;
  if (leaves(seen, forbidden).every(([value, wanted]) => value === wanted)) return undefined;
  return `the call had ${JSON.stringify(seen)}, which differs from the forbidden ${JSON.stringify(forbidden)} only in a name's spelling or a value's type; write it as the call has it`;
}

/** @param {unknown} value @returns {unknown} */
function loosely(value) {
  if (typeof value === "string" && /^-?(0|[1-9]\d{0,14})\.\d+$/.test(value)) return String(Number(value));
  if (!hasParts(value)) return String(value).replace(/^(true|false)$/i, (word) => word.toLowerCase());
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [key.replace(/[_-]/g, "").toLowerCase(), loosely(each)]),
  );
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
