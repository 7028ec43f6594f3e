import path from "node:path";

import { run } from "./run.mjs";

const ENGINE_FRAME = /\n +at .*(\bpackages-[0-9a-f]{6}[\\/]|\bnode:|<anonymous>|js[\\/](host|extension)).*/g;
// The file of a Python frame, or of a JavaScript one.
const FRAME_FILE =
  /(?<=^ *File ")[^"\n]+(?=", line \d)|(?<=^ +at (?:[^(\n]{1,200} \()?)(?:file:\/\/|\/)[^()\n]+?(?=:\d+:\d+\)?$)/gm;
const INSTALLED = /^.*[\\/](?:site-packages|dist-packages|node_modules|lib(?=[\\/]python3))[\\/]/;

/** The engine writes inline Python to a new file for each call. @param {string} file */
export const isInline = (file) => path.basename(path.dirname(file)).startsWith("promptfoo-python-code-");

/** An error's text with only the user's own stack frames, and no path that is this machine's. @param {string} text */
export function portable(text) {
  const { project } = run.options;
  const framed = text.replace(ENGINE_FRAME, "").replace(FRAME_FILE, (found) => {
    if (isInline(found)) return "<inline>";
    const file = found.replace(/^file:\/\//, "").replace(INSTALLED, "");
    return project && path.isAbsolute(file) ? path.relative(project, file) : file;
  });
  return (project && project !== path.dirname(project) ? framed.replaceAll(project + path.sep, "") : framed).trimEnd();
}
