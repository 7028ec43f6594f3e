/** Python assertions, transforms, prompts and hooks. hajer/evals/worker/script.py says how they are served. */

/** @import { Prepare, RunScript } from "./protocol.d.ts" */

import { readFileSync } from "node:fs";
import path from "node:path";

import { isInline } from "./frames.mjs";
import { rowVariables } from "./replay.mjs";
import { run } from "./run.mjs";
import { Worker } from "./worker.mjs";

const MOST_TEMPLATES = 32;

/** @type {Promise<unknown>} */
let previous = Promise.resolve();

/** @typedef {{worker: Worker, address?: string}} Template Without an address it cannot fork. */
/** @type {Map<string, Promise<Template>>} By Python, environment and kind of script, the latest in use last. */
const templates = new Map();

/**
 * @param {{python: string, environment: NodeJS.ProcessEnv, stringify: (value: unknown) => string}} engine
 * @param {string} file @param {string} name @param {unknown[]} args @param {{abortSignal?: AbortSignal}} [options]
 * @returns {Promise<unknown>}
 */
export function runScript(engine, file, name, args, options) {
  const call = () => callScript(engine, file, name, args, options);
  // Under --debug each has the terminal to itself.
  return run.options.terminal ? (previous = previous.then(call, call)) : call();
}

/** @type {typeof runScript} */
async function callScript({ python, environment: given, stringify }, file, name, args, { abortSignal } = {}) {
  const environment = { ...given, ...rowVariables("") };
  abortSignal?.throwIfAborted();
  /** @type {RunScript} */
  const request = { script: path.resolve(file), name, args, variables: rowVariables() };
  const key = JSON.stringify([python, process.cwd(), environment, kindOf(request.script), name]);
  const template = await templateFor(key, () => start(python, environment));
  const worker =
    template.address && !template.worker.end
      ? template.worker.fork(template.address)
      : (await start(python, environment, false)).worker;
  const abort = () => worker.kill("was stopped");
  abortSignal?.addEventListener("abort", abort);
  const { crash, error, data } = await worker.ask(stringify(request));
  await worker.retire(Infinity);
  abortSignal?.removeEventListener("abort", abort);
  abortSignal?.throwIfAborted();
  if (crash || error) throw new Error(`Error running Python script: ${error ?? `Python ${crash}`}`);
  return data;
}

/** Scripts of one kind are the same up to their last import. @param {string} script */
function kindOf(script) {
  return isInline(script) ? String(readFileSync(script, "utf8").match(/^[^]*import\b.*/)) : script;
}

/** @param {string} key @param {() => Promise<Template>} make */
function templateFor(key, make) {
  const template = templates.get(key) ?? make();
  templates.delete(key);
  templates.set(key, template);
  for (const [old, unused] of [...templates].slice(0, -MOST_TEMPLATES)) {
    templates.delete(old);
    void unused.then(({ worker }) => setImmediate(() => worker.retire(Infinity)));
  }
  return template;
}

/** @param {string} python @param {NodeJS.ProcessEnv} environment @returns {Promise<Template>} */
async function start(python, environment, mayFork = true) {
  const worker = Worker.spawn(python, ["--scripts"], environment);
  /** @type {Prepare} */
  const prepare = { forksFor: mayFork && run.options.forks ? process.pid : null };
  const { address, error } = await worker.ask(JSON.stringify(prepare));
  if (error) throw new Error(`Error running Python script: ${error}`);
  if (mayFork && !address) void worker.retire();
  return { worker, address };
}
