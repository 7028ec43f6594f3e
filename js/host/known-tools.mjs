/** The tools that a test's trace could have shown. */

/** @import { Engine } from "./assertions.mjs" */
/** @import { Call } from "./calls.mjs" */
/** @import { KnownTool } from "./protocol.d.ts" */

export const UNKNOWN = "[E_TOOL_UNKNOWN] ";
/** How a tool call's span name begins. */
export const SPAN = "execute_tool ";

/** @param {Call} call @returns {KnownTool[]} */
export function knownTools({ sight }) {
  return sight?.tools ?? [];
}

/** @param {{name: string, aliases: string[]}} tool @param {string} pattern @param {Engine} engine */
export function answersTo({ name, aliases }, pattern, { matches }) {
  return [name, ...aliases, SPAN + name].some((each) => matches(each, pattern));
}

/** @param {string} wanted @param {string[]} names @param {Engine} engine */
export function nearestOf(wanted, names, { distance }) {
  const away = (/** @type {string} */ name) => distance(name.toLowerCase(), wanted.toLowerCase());
  return [...new Set(names)].sort((left, right) => away(left) - away(right)).slice(0, 3);
}
