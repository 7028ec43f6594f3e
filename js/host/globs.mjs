/** The engine takes every path for a pattern, so in a folder such as `app [v2]` it finds the wrong files or none. */

import { existsSync } from "node:fs";
import path from "node:path";

/**
 * Takes as much of a pattern literally as exists, and matches only the rest.
 * @param {(pattern: any, options?: any) => any[]} glob @param {unknown} pattern @param {Record<string, any>} [options]
 */
export function globLiterally(glob, pattern, options) {
  if (typeof pattern !== "string" || !path.isAbsolute(pattern) || options?.withFileTypes) return glob(pattern, options);
  let known = pattern;
  while (!existsSync(known) && known !== path.dirname(known)) known = path.dirname(known);
  if (!/[[\]{}()*?]/.test(known)) return glob(pattern, options);
  if (known === pattern) return [path.resolve(pattern)];
  return glob(path.relative(known, pattern), { ...options, cwd: known, absolute: true });
}
