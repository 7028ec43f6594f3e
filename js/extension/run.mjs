/** What this process knows about the run. The engine's own objects have no published types. */

/**
 * @typedef {Record<string, any>} Loose
 *
 * @typedef {object} Options The command's wishes, sent when the channel opens.
 * @property {boolean} [check]
 * @property {boolean} [verbose]
 * @property {[number, number] | null} [shard]
 * @property {string[] | null} [only] The keys of the tests to run again.
 * @property {string | null} [outputSuffix] Set when several suites run.
 * @property {string[]} [takenOutputs]
 * @property {number} [wantedPort]
 */

export const run = {
  packages: "",
  /** @type {Options} */
  options: {},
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
  repeat: 1,
  /** Whether any test may read its trace. */
  readsTraces: true,
  /** @type {Record<string, string>} Set once the engine has read the same variables for itself. */
  appEnvironment: {},
};
