/** The `value` of a correlated test's trace assertion, as its author meant it. */

/** @import { Loose } from "./run.mjs" */

import { isLiteral, opened } from "./literals.mjs";
import { run } from "./run.mjs";

const COUNTS = ["min", "max", "max_count", "max_percentage", "percentile"];
const STEP_TYPES = ["tool", "command", "search", "reasoning", "message", "span"];
// A template with one of these has said what an undefined variable means.
const EXPECTS_UNDEFINED = /\b(default|defined|if|or)\b/;

/** What YAML read as a date was most likely meant as text. @param {Date} date */
export function dateText(date) {
  return date.toISOString().replace(/(T00:00:00)?\.000Z$/, "");
}

/** Its message is a coded line. */
export class ValueError extends Error {}

/**
 * @param {(throwOnUndefined: boolean) => Loose} newEnvironment
 * @returns {(value: any, vars: Loose) => any} Renders the templates anywhere in a value. Throws a ValueError.
 */
export function renderer(newEnvironment) {
  const [lenient, strict] = [newEnvironment(false), newEnvironment(true)];
  // Asked for every name that is no variable, also one that goes into a filter.
  strict.globals = new Proxy(strict.globals, {
    has: () => true,
    get(globals, name) {
      if (name in globals) return globals[name];
      throw new Error(`${String(name)} is undefined`);
    },
  });

  /** A template that is one variable keeps its type. @param {any} part @param {Loose} vars @returns {any} */
  function render(part, vars) {
    if (part instanceof Date) return dateText(part);
    if (isLiteral(part)) return opened(part);
    if (Array.isArray(part)) return part.map((each) => render(each, vars));
    if (part?.constructor === Object)
      return Object.fromEntries(Object.entries(part).map(([key, each]) => [key, render(each, vars)]));
    if (typeof part !== "string" || !/\{[{%]/.test(part)) return part;
    try {
      const path = /^\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}$/.exec(part)?.[1].split(".");
      const variable = path?.reduce((found, key) => found?.[key], vars);
      return variable === undefined
        ? (EXPECTS_UNDEFINED.test(part) ? lenient : strict).renderString(part, vars)
        : variable;
    } catch (error) {
      const cause = String(/** @type {Error} */ (error).message.split("\n").at(-1))
        .replace(/^\s*Error: /, "")
        .trim();
      throw new ValueError(
        `[E_TEMPLATE] ${JSON.stringify(part)} cannot be rendered (${cause}); define its variables under vars:, or put literal text in {% raw %}…{% endraw %}`,
      );
    }
  }

  return render;
}

/** Throws a ValueError. @param {Loose} params The assertion's. */
export function valueOf({
  assertion: { value: written },
  renderedValue,
  valueFromScript,
  assertionValueContext: { vars },
}) {
  // The engine has rendered the outermost strings, taking an undefined variable for nothing, and loaded files.
  const hasFiles = [written].flat().some((each) => typeof each === "string" && /^(file|package):/.test(each));
  const value = valueFromScript ?? run.render(hasFiles ? renderedValue : written, vars);
  return value?.constructor === Object ? checked(value) : value;
}

/** The engine ignores a count that is text, as every variable of a CSV is. @param {Loose} value */
function checked(value) {
  const counts = COUNTS.filter((key) => value[key] !== undefined).map((key) => {
    const count = /^(number|string)$/.test(typeof value[key]) && String(value[key]).trim() ? Number(value[key]) : NaN;
    if (Number.isNaN(count))
      throw new ValueError(`[E_ASSERTION_INVALID] ${key} is ${JSON.stringify(value[key])}; give a number`);
    return [key, count];
  });
  const type = [value.type ?? []].flat().find((each) => !STEP_TYPES.includes(each));
  if (type !== undefined)
    throw new ValueError(
      `[E_ASSERTION_INVALID] no step has the type ${JSON.stringify(type)}; the types are ${STEP_TYPES.join(", ")}`,
    );
  return { ...value, ...Object.fromEntries(counts) };
}
