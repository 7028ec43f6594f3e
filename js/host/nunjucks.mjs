/** The engine compiles every var, prompt and assertion as a template, anew for each test. */

/** @import { Loose } from "./run.mjs" */

const MOST_KEPT = 1000;
/** @type {Map<string, Loose>} */
const compiled = new Map();
let isPatched = false;

/** @param {Loose} nunjucks */
export function compileOnce({ Template: { prototype } }) {
  if (isPatched) return;
  isPatched = true;
  const compile = prototype._compile;
  prototype._compile = function () {
    const { tmplStr: text, env } = this;
    if (typeof text !== "string" || env.asyncFilters.length || env.extensionsList.length) return compile.call(this);
    if (!/\{[{%#]|#\}/.test(text)) this.tmplProps = { root: (/** @type {any[]} */ ...args) => args[4](null, text) };
    const key = !this.tmplProps && JSON.stringify(env.opts) + text;
    if (key && compiled.has(key)) return Object.assign(this, compiled.get(key));
    compile.call(this);
    if (compiled.size >= MOST_KEPT) compiled.clear();
    if (key) compiled.set(key, { blocks: this.blocks, rootRenderFunc: this.rootRenderFunc, compiled: true });
  };
}
