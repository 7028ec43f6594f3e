/** A Python worker started while the engine is still loading, so that the first test need not wait for one. */

import { readFileSync } from "node:fs";

import { run } from "./run.mjs";
import { Worker } from "./worker.mjs";

// What Python and the SDK read as they start. If a .env or a hook changes one of these, the spare will not do.
const READ_AT_START = /^(PYTHON|HAJER_|LD_|DYLD_|LANG|LC_|TZ$|HOME$|OTEL_(?!EXPORTER_))/;

/** @type {{worker: Worker, conditions: string} | undefined} */
let spare;

/** @param {string | undefined} python */
function conditions(python) {
  return JSON.stringify([
    python,
    process.cwd(),
    Object.entries(process.env).filter(([name]) => READ_AT_START.test(name)),
  ]);
}

/** @param {string[]} commandLine */
export function startSpare(commandLine) {
  const python = process.env.PROMPTFOO_PYTHON || run.options.python;
  const configs = commandLine.filter((_, index) => commandLine[index - 1] === "-c");
  try {
    if (run.options.worker && !run.options.check && configs.some((file) => readFileSync(file).includes(".py"))) {
      spare = { worker: Worker.spawn(python), conditions: conditions(python) };
    }
  } catch {
    // The engine will say what is wrong with the file.
  }
}

/** @param {string} python */
export function takeSpare(python) {
  if (spare?.conditions !== conditions(python) || spare.worker.end) return undefined;
  const { worker } = spare;
  spare = undefined;
  return worker;
}

export function dismissSpare() {
  spare?.worker.kill("was not needed");
}
