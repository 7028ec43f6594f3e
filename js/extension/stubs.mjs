/** The rules of `metadata.hajer.stubs`. */

/** @import { Loose } from "./metadata.mjs" */

const KEYS = ["args", "returns", "raises", "delayMs", "lenient"];
const MOST_DELAY_MS = 600_000;
const isObject = (/** @type {any} */ value) => value !== null && typeof value === "object" && !Array.isArray(value);

/**
 * Merged tool by tool. Null takes an inherited stub away.
 * @param {unknown[]} layers The most general first. @param {(text: string) => void} invalid
 * @returns {Record<string, Loose[]>} Each tool's answers.
 */
export function readStubs(layers, invalid) {
  if (!layers.every(isObject)) {
    invalid("stubs must be an object; write it as stubs: {tool_name: {returns: ...}}");
    return {};
  }
  const merged = Object.fromEntries(layers.flatMap((layer) => Object.entries(/** @type {Loose} */ (layer))));
  const stubs = Object.entries(merged).filter(([, given]) => given !== null);
  for (const [tool, given] of stubs) {
    if (!Array.isArray(given)) checkAnswer(given, `stubs.${tool}`, invalid);
    else if (!given.length) invalid(`stubs.${tool} has no answer; add one, such as {returns: ...}`);
    else given.forEach((answer, index) => checkAnswer(answer, `stubs.${tool}[${index}]`, invalid));
  }
  return Object.fromEntries(stubs.map(([tool, given]) => [tool, [given].flat()]));
}

/** @param {any} answer @param {string} place @param {(text: string) => void} invalid */
function checkAnswer(answer, place, invalid) {
  if (!isObject(answer)) return invalid(`${place} must be an object, such as {returns: ...}`);
  const { args = {}, delayMs = 0, lenient = false } = answer;
  // As a literal, it is JSON text.
  const raises = answer.raises?.$json?.replace?.(/^"/, "") ?? answer.raises;
  for (const key of Object.keys(answer).filter((key) => !KEYS.includes(key))) {
    invalid(`${place}.${key} is not a known key; the keys are ${KEYS.join(", ")}`);
  }
  if ("returns" in answer === "raises" in answer) invalid(`${place} must have either returns or raises`);
  if ("raises" in answer && !(typeof raises === "string" && /^\s*[\p{L}_][\p{L}\d_.]*\s*(:|$)/u.test(raises))) {
    invalid(`${place}.raises must be a class and perhaps a message, in quotes, such as "TimeoutError: orders db"`);
  }
  if (!isObject(args)) invalid(`${place}.args must be an object of the arguments by name`);
  if (typeof lenient !== "boolean") invalid(`${place}.lenient must be true or false`);
  if (typeof delayMs !== "number" || !(delayMs >= 0 && delayMs <= MOST_DELAY_MS)) {
    invalid(`${place}.delayMs must be a number from 0 to ${MOST_DELAY_MS}`);
  }
}
