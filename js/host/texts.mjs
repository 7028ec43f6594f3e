/** The files that the engine reads as text. */

import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import module from "node:module";

import { refuse } from "./channel.mjs";

/** Node decodes any bytes, and a test would then compare replacement characters. @param {string} bundle The engine's folder. */
export function requireUtf8(bundle) {
  const { readFileSync, promises } = fs;
  const { readFile } = promises;
  /** @template T @param {any} file @param {T} text @param {{stack?: string}} caller */
  function checked(file, text, caller) {
    // Python has its own rules for source, and the user's JavaScript may read what it likes.
    if (typeof text !== "string" || !text.includes("\ufffd") || typeof file !== "string" || file.endsWith(".py"))
      return text;
    if (!caller.stack?.split("\n")[1]?.includes(bundle) || isUtf8(readFileSync(file))) return text;
    const problem = `${file} is not UTF-8 text; save it as UTF-8, which in Excel is "CSV UTF-8"`;
    void refuse(problem);
    throw new Error(problem);
  }
  /** @param {Function} reader */
  function callerOf(reader) {
    const caller = {};
    Error.captureStackTrace(caller, reader);
    return caller;
  }
  Object.assign(fs, {
    readFileSync: function read(/** @type {any} */ file, /** @type {any} */ options) {
      const text = /** @type {string | Buffer} */ (readFileSync(file, options));
      return typeof text === "string" && text.includes("\ufffd") ? checked(file, text, callerOf(read)) : text;
    },
  });
  Object.assign(promises, {
    readFile: async function read(/** @type {any} */ file, /** @type {any} */ options) {
      const caller = callerOf(read);
      return checked(file, await readFile(file, options), caller);
    },
  });
  module.syncBuiltinESMExports();
}
