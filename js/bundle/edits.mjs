/**
 * Edits to JavaScript source. An edit finds its place by a run of tokens, so that it depends neither on whitespace nor
 * on the `$1` with which a bundler tells two names apart.
 */

/**
 * @typedef {object} Edit
 * @property {string} label
 * @property {RegExp} pattern
 * @property {(found: string, ...groups: string[]) => string} put
 * @property {boolean} [repeats] Without it, the edit must fit exactly one place in the files that the command loads.
 *
 * @typedef {{name: string, edits: Edit[]}} Adaptation
 */

/** @param {string} code */
function patternOf(code) {
  const tokens = code.match(/[\w$]+|\S/g) ?? [];
  const parts = tokens.map((token) =>
    /^\w/.test(token) ? `${token.replaceAll("$", "\\$")}(?:\\$\\d+)?(?![\\w$])` : token.replace(/\W/g, "\\$&"),
  );
  return (/^\w/.test(code) ? "(?<![\\w$.])" : "") + parts.join("\\s*");
}

/** @param {string} code @param {Edit["put"]} put @returns {Edit} */
export function replace(code, put) {
  return { label: code, pattern: new RegExp(patternOf(code), "g"), put };
}

/** @param {string} code @param {Edit["put"]} put @returns {Edit} */
export function everywhere(code, put) {
  return { ...replace(code, put), repeats: true };
}

/** @param {string} code @param {string} added */
export function before(code, added) {
  return replace(code, (found) => added + found);
}

/** Has a function return `expression`, which may use `args` and the `original`. @param {string} name @param {string} expression @returns {Edit} */
export function wrap(name, expression) {
  return {
    label: `function ${name}`,
    pattern: new RegExp(`(async\\s+)?function\\s+(${patternOf(name)})\\s*\\(`, "g"),
    put: (_, async = "", alias) =>
      `${async}function ${alias}(...args) { const original = ${alias}$original; return ${expression}; }
      ${async}function ${alias}$original(`,
  };
}
