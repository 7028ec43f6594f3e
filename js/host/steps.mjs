/** A trace's steps, by what the command says of each span. */

/** @import { Loose } from "./run.mjs" */

import { calls } from "./calls.mjs";

/** @param {Loose} span */
export function argumentsOf({ attributes, argumentsKey }) {
  return parsed(argumentsKey ? attributes[argumentsKey] : undefined);
}

/** @param {any} value */
export function parsed(value) {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value.trim();
  }
}

/** @param {Loose} span @returns {string[]} */
export function aliasesOf({ attributes }) {
  return [attributes["hajer.tool.aliases"] ?? []].flat().map(String);
}

/**
 * A call answers to all its names, and a second tracer's span of it is no step.
 * @param {Loose[]} steps The engine's. @param {Loose} trace
 */
export function trajectory(steps, { traceId, spans }) {
  const tools = new Map(spans.map((/** @type {Loose} */ { spanId, tool }) => [spanId, tool]));
  const byId = new Map(steps.map((step) => [step.spanId, step]));
  const isCorrelated = calls.get(traceId)?.isCorrelated;
  return steps.filter((step) => {
    const { attributes } = step;
    step.aliases.push(...aliasesOf(step));
    if (isCorrelated || attributes["hajer.tool.id"]) step.tool = tools.get(step.spanId);
    const call = byId.get(attributes["hajer.tool.echo_of"]);
    call?.aliases.push(step.spanName);
    return !call;
  });
}

/** A tool named `shell` is a command to the engine, and stays a tool. @param {Loose[]} steps */
export function toolSteps(steps) {
  return steps.flatMap((step) => {
    if (step.type === "tool") return [step];
    return step.tool ? [{ ...step, type: "tool", name: step.tool }] : [];
  });
}
