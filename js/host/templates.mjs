/** Mistakes in a test's templates that the engine would pass over, or not explain. */

/** @import { Loose } from "./run.mjs" */

import { run } from "./run.mjs";

/** @param {string} name */
const loosely = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

/** @type {Map<string, string[]>} */
const roots = new Map();

/** A missing var renders as nothing. If the test has one of nearly that name, it was meant. @param {Loose} step */
export function misnamedVar({ test, prompt }, vars = test.vars ?? {}) {
  const given = new Map(Object.keys(vars).map((name) => [loosely(name), name]));
  for (const [, text] of templatesOf(test, vars, prompt)) {
    if (!roots.has(text))
      roots.set(
        text,
        run.variablesOf(text).map((each) => each.split(/[.[(]/)[0]),
      );
    const missing = roots.get(text)?.find((name) => !(name in vars) && given.has(loosely(name)));
    if (missing) {
      return `a template uses {{${missing}}}, which would be empty, and the test has ${JSON.stringify(given.get(loosely(missing)))}; give the var or column the same name`;
    }
  }
  return undefined;
}

/** The engine's error names no template. @param {string} error @param {Loose} test @param {Loose} prompt */
export function explainTemplateError(error, test, prompt) {
  if (!error.startsWith("Template render error")) return error;
  const cause = error.split("\n")[1]?.trim();
  const place = templatesOf(test, test.vars ?? {}, prompt).find(([, text]) => !run.parse(text, "{").parsed)?.[0];
  const fix = "correct it, or if it is plain text, put it between {% raw %} and {% endraw %}";
  return place ? `[E_TEMPLATE] ${place} is not a valid template (${cause}); ${fix}` : error;
}

/** @param {Loose} test @param {Loose} vars @param {Loose} prompt @returns {[string, string][]} Each with its place. */
function templatesOf(test, vars, prompt) {
  const assertions = (test.assert ?? []).flatMap((/** @type {Loose} */ each) => each.assert ?? each);
  return [
    ...Object.entries(vars).map(([name, value]) => [`the var ${JSON.stringify(name)}`, value]),
    ["the prompt", prompt?.function ? "" : prompt?.raw],
    ...assertions.flatMap((/** @type {Loose} */ { type, value }) =>
      [value].flat().map((each) => [`the value of the ${type} assertion`, each]),
    ),
  ].filter(/** @returns {pair is [string, string]} */ (pair) => typeof pair[1] === "string" && pair[1].includes("{"));
}
