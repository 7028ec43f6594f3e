/** Usage: node launch.mjs BUNDLE ARGUMENTS... Runs the adapted engine with the host around it. */

import module from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

import { ATTACH } from "./attach.mjs";
import { connect, stop } from "./channel.mjs";
import { lendPromptfoo, silenceVendor } from "./environment.mjs";
import { replayFetch } from "./replay.mjs";
import { run } from "./run.mjs";
import * as seams from "./seams.mjs";
import { startSpare } from "./spare.mjs";
import { requireUtf8 } from "./texts.mjs";

const [bundle] = process.argv.splice(2, 1);
run.packages = path.dirname(bundle);
Object.assign(globalThis, { __hajer: seams });
silenceVendor();
connect();
if (run.options.replay) replayFetch();
startSpare(process.argv);
// Right after `eval`, so that it runs before any extension of the user's.
process.argv.splice(3, 0, "--extension", ATTACH);
lendPromptfoo();
requireUtf8(path.basename(bundle));
module.enableCompileCache(path.join(bundle, "compiled"));

// The engine runs its command only when it finds itself the main module.
process.argv[1] = path.join(run.packages, "node_modules", "promptfoo", "dist", "src", "main.js");
try {
  await import(pathToFileURL(path.join(bundle, "main.mjs")).href);
} catch (error) {
  await stop(`promptfoo stopped: ${error instanceof Error ? error.message : String(error)}`);
}
