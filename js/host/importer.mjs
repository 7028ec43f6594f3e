/** Where a provider's workers come from: forks of one process that imported the app, or else an import for each. */

/** @import { Load } from "./protocol.d.ts" */

import { statSync } from "node:fs";

import { run } from "./run.mjs";
import { takeSpare } from "./spare.mjs";
import { Worker } from "./worker.mjs";

/** @typedef {{worker: Worker, address?: string, problem?: string}} Loaded With an address, the worker is a template. */

/** @type {Map<string, Importer>} By Python and script, since each per-test provider has a pool of its own. */
const importers = new Map();

/** @param {string} python @param {string} script @param {string} wrapperFolder */
export function importerOf(python, script, wrapperFolder) {
  const key = `${python} ${script}`;
  if (!importers.has(key)) importers.set(key, new Importer(python, { script, wrapperFolder }));
  return /** @type {Importer} */ (importers.get(key));
}

class Importer {
  /** @param {string} python @param {Pick<Load, "script" | "wrapperFolder">} files */
  constructor(python, files) {
    this.python = python;
    this.files = files;
    /** @type {Promise<Loaded> | undefined} The import that tells whether the app can be forked. */
    this.first = undefined;
    this.conditions = "";
    /** @type {[string, string][]} Each file that the template's import read, with its state then. */
    this.reads = [];
    /** @type {Set<object>} The pools that may yet want a worker. */
    this.users = new Set();
  }

  /** @param {number} timeout @param {Set<Worker>} starting Holds a process while it imports. @returns {Promise<Loaded>} */
  async worker(timeout, starting) {
    // A hook or a test may have changed what the app would read on import.
    const conditions = JSON.stringify([process.cwd(), process.env]);
    if (conditions !== this.conditions || this.reads.some(([file, state]) => stateOf(file) !== state)) this.dismiss();
    const isFirst = !this.first;
    if (!this.first) [this.first, this.conditions] = [this.load(timeout, starting), conditions];
    const first = this.first;
    const { worker, address, problem } = await first;
    if (!address) return isFirst || problem ? first : this.load(timeout, starting, false);
    if (!worker.end) return { worker: worker.fork(address) };
    if (this.first === first) this.first = undefined;
    return this.worker(timeout, starting);
  }

  /** @param {number} timeout @param {Set<Worker>} starting @returns {Promise<Loaded>} */
  async load(timeout, starting, mayFork = true) {
    const worker = takeSpare(this.python) ?? Worker.spawn(this.python);
    /** @type {Load} */
    const load = {
      ...this.files,
      forksFor: mayFork && run.options.forks ? process.pid : null,
      changes: { ...worker.environmentChanges(), ...(run.hasStubs && { HAJER_EVAL_STUBS: "1" }) },
    };
    starting.add(worker);
    const { crash, error, reports, address, reads, obstacle } = await worker.ask(
      JSON.stringify(load),
      Math.max(timeout, 30_000),
    );
    starting.delete(worker);
    worker.reports = Boolean(reports);
    if (reads) this.reads = reads.map((file) => [file, stateOf(file)]);
    if (obstacle && mayFork && run.options.verbose)
      console.error(`each worker imports ${load.script} itself: ${obstacle}`);
    return { worker, address, problem: error ?? (crash && `Python ${crash}`) };
  }

  /** @param {object} pool */
  release(pool) {
    if (this.users.delete(pool) && !this.users.size) this.dismiss();
  }

  /** A template ends once its forks have. */
  dismiss() {
    void this.first?.then(({ worker, address }) => address && setImmediate(() => worker.retire(Infinity)));
    [this.first, this.reads] = [undefined, []];
  }
}

/** @param {string} file */
function stateOf(file) {
  try {
    const { mtimeNs, size } = statSync(file, { bigint: true });
    return `${mtimeNs} ${size}`;
  } catch {
    return "";
  }
}
