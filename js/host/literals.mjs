/**
 * `{$json: "TEXT"}` stands for the value that TEXT gives as JSON. It passes the engine's loading, expanding and
 * rendering as an object that none of them acts on, and is opened last.
 */

/** @import { Loose } from "./run.mjs" */

/** A number that JavaScript would write otherwise, such as a 64-bit id or 40.0. */
class Digits {
  /** @param {string} source */
  constructor(source) {
    this.source = source;
  }
  toString() {
    return this.source;
  }
  toJSON() {
    return /** @type {Loose} */ (JSON).rawJSON(this.source);
  }
}

/** @param {any} value */
export function isLiteral(value) {
  return typeof value?.$json === "string" && Object.keys(value).length === 1;
}

/** The value with every literal in it opened. @param {any} value @returns {any} */
export function opened(value) {
  if (Array.isArray(value)) return value.map(opened);
  if (value?.constructor !== Object) return value;
  if (!isLiteral(value)) return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, opened(each)]));
  try {
    return JSON.parse(value.$json, (_, item, /** @type {Loose} */ { source } = {}) =>
      Number.isInteger(item) && !(Number.isSafeInteger(item) && /^-?\d+$/.test(source)) ? new Digits(source) : item,
    );
  } catch {
    throw new Error(`[E_LITERAL_INVALID] a $json value is not JSON; write text as {$json: '"the text"'}`);
  }
}

/** Opens them in place, and gives the names of the vars that had any. @param {Loose} vars */
export function openVars(vars) {
  const names = Object.keys(vars).filter((name) => hasLiteral(vars[name]));
  for (const name of names) vars[name] = opened(vars[name]);
  return names;
}

/** @param {any} value @returns {boolean} */
function hasLiteral(value) {
  return (
    (Array.isArray(value) || value?.constructor === Object) &&
    (isLiteral(value) || Object.values(value).some(hasLiteral))
  );
}
