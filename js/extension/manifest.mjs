/** The obligations that the hajer.yaml in force declares. */

/** @import { Loose, Manifest } from "./metadata.mjs" */

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

/** `hajer eval` has read and checked the file. Without it, promptfoo's own YAML parser reads it. @returns {Promise<Manifest | null>} */
export async function readManifest() {
  const { HAJER_EVAL_MANIFEST: given, HAJER_EVAL_MANIFEST_OBLIGATIONS: declared } = process.env;
  if (declared) return given ? { path: given, obligations: new Set(JSON.parse(declared)) } : null;
  const file = findUpwards(process.cwd());
  if (!file) return null;
  const yaml = await import(pathToFileURL(createRequire(realpathSync(process.argv[1])).resolve("js-yaml")).href);
  const obligations = yaml.load(readFileSync(file, "utf8"))?.obligations ?? [];
  return { path: file, obligations: new Set(obligations.map((/** @type {Loose} */ { id }) => String(id))) };
}

/** @param {string} folder @returns {string | undefined} */
function findUpwards(folder) {
  const found = ["hajer.yaml", "hajer.yml"].map((name) => path.join(folder, name)).find(existsSync);
  return found ?? (path.dirname(folder) === folder ? undefined : findUpwards(path.dirname(folder)));
}
