/** What this process knows about the run. */

/** @import { Options } from "./protocol.d.ts" */

/** @typedef {import("../extension/metadata.mjs").Loose} Loose */

export const run = {
  packages: "",
  /** Empty when the engine only prints its help or warms its cache. */
  options: /** @type {Options} */ ({}),
  /** @type {Loose} The engine's resolved config. */
  config: {},
  /** Whether any config names tests, even if it then has none. */
  namesTests: false,
  /** Whether an output file or a user's hook will read the engine's own copy of every row. */
  keepsRows: false,
  /** @type {string[]} The engine's filters that are in force. */
  filters: [],
  /** @type {string[]} Coded lines. Any of them stops the run before its first provider call. */
  errors: [],
  /** @type {(name: string, fallback: number) => number} Reads a variable as the engine does. */
  setting: (_, fallback) => fallback,
  /** @type {(value: any, vars: Loose) => any} Renders the templates anywhere in a value. */
  render: (value) => value,
  /** @type {(template: string) => string[]} */
  variablesOf: () => [],
  /** @type {(template: string, variable: string) => {parsed: boolean}} */
  parse: () => ({ parsed: true }),
  /** Whether a hook may change a test just before it runs. */
  hasTestHooks: false,
  hasStubs: false,
  repeat: 1,
  concurrency: 4,
  timeoutMs: 0,
  /** Whether the turns of conversations keep their places among the other tests. */
  interleaves: false,
  /** Whether any test may read its trace. */
  readsTraces: true,
  /** @type {Record<string, string>} Set once the engine has read the same variables for itself. */
  appEnvironment: {},
};
