/** Whether an assertion reads the trace. */

/** @import { Loose } from "./run.mjs" */

import { readFileSync } from "node:fs";
import path from "node:path";

export const NEVER = 0;
export const PERHAPS = 1;
export const SURELY = 2;
/** The trace assertions that need no model. */
export const COUNTS_STEPS = /^(not-)?(trace-|trajectory:(?!goal))/;

const MENTIONS_TRACE = /[.'"]trace\b|[{,]\s*trace\s*[,:}=]/;
// Reading one other field, such as context.vars or context["prompt"], does not reach the trace.
const OTHER_FIELD = /\bcontext(\??\.(?!get\b|fetch\b|dig\b|items\b|values\b)\w+|(\[|\.get\()\s*(['"])\w+\3)/g;

/** @type {Map<string, string>} */
const sources = new Map();

/** The surest use among a list of assertions. @param {Loose[] | undefined} assertions @param {string} basePath @returns {number} */
export function traceUse(assertions, basePath) {
  return (assertions ?? []).reduce((surest, assertion) => Math.max(surest, useOf(assertion, basePath)), NEVER);
}

/** A `cost` that the provider does not give comes from the trace. @param {Loose[] | undefined} assertions @returns {boolean} */
export function readsCost(assertions) {
  return (assertions ?? []).some(({ type, assert }) => /^(not-)?cost$/.test(type) || readsCost(assert));
}

/** @param {Loose} assertion @param {string} basePath */
function useOf({ type, value, assert }, basePath) {
  if (type === "assert-set") return traceUse(assert, basePath);
  if (/^(not-)?(trace-|trajectory:)/.test(type)) return SURELY;
  if (/^(not-)?promptfoo:redteam:coding-agent:/.test(type)) return PERHAPS;
  const script = typeof value === "string" ? /^file:\/\/(.+?\.(?:[cm]?[jt]s|py|rb))(?::.*)?$/i.exec(value) : null;
  if (script) {
    const file = path.resolve(basePath, script[1]);
    return MENTIONS_TRACE.test(read(file)) || pythonHelpersReadTrace(read(file), path.dirname(file)) ? SURELY : PERHAPS;
  }
  if (typeof value === "string" && value.startsWith("package:")) return PERHAPS;
  if (!/^(not-)?(javascript|python|ruby)$/.test(type)) return NEVER;
  const source = String(value);
  if (MENTIONS_TRACE.test(source)) return SURELY;
  const opaque =
    typeof value !== "string" || /\b(context|arguments|locals)\b|\{\{|^file:/.test(source.replace(OTHER_FIELD, ""));
  return opaque ? PERHAPS : NEVER;
}

/** Follows imports of modules beside the script. @param {string} source @param {string} folder @returns {boolean} */
function pythonHelpersReadTrace(source, folder, seen = new Set()) {
  const imports = [...source.matchAll(/^\s*(?:from +\.?([\w.]+) +)?import +([\w., ]+)/gm)];
  const modules = imports.flatMap(([, from, names]) =>
    names.split(/[, ]+/).flatMap((name) => (from ? [from, `${from}.${name}`] : [name])),
  );
  const files = modules
    .map((name) => path.join(folder, ...name.split(".")))
    .flatMap((base) => [`${base}.py`, path.join(base, "__init__.py")]);
  return files.some((file) => {
    if (seen.has(file)) return false;
    seen.add(file);
    return /(\[|\.get\()\s*["']trace["']/.test(read(file)) || pythonHelpersReadTrace(read(file), folder, seen);
  });
}

/** A file that cannot be read fails its assertion anyway. @param {string} file */
function read(file) {
  if (!sources.has(file)) {
    try {
      sources.set(file, readFileSync(file, "utf8"));
    } catch {
      sources.set(file, "");
    }
  }
  return sources.get(file) ?? "";
}
