/**
 * The Python workers of one provider, in place of the engine's pool. That one passes each call through temporary
 * files, gives each async call a new event loop, counts queueing as latency and gives up after three crashes.
 */

/** @import { Conversation } from "./conversations.mjs" */
/** @import { Invoke } from "./protocol.d.ts" */
/** @import { Worker } from "./worker.mjs" */

import { calls, traceIdOf } from "./calls.mjs";
import { stop } from "./channel.mjs";
import { importerOf } from "./importer.mjs";
import { rowVariables } from "./replay.mjs";
import { run } from "./run.mjs";

// Calls may wait this long in all before a second worker is worth its start. Tiny suites then need only one.
const PATIENCE_MS = 40;

// Each per-test provider has a pool of its own. Only this many pools, the latest in use, keep their idle workers.
const MOST_POOLS = 16;
/** @type {Set<WorkerPool>} */
const recent = new Set();

/**
 * @typedef {object} Job
 * @property {string} name
 * @property {any[]} args
 * @property {Record<string, string>} variables
 * @property {import("./calls.mjs").Call} [call] A grader's job has none.
 * @property {Conversation} [conversation] The named one of which it is a turn.
 * @property {(data: unknown) => void} resolve
 * @property {(error: Error) => void} reject
 */

/**
 * Only functions, because the engine copies and serialises providers, with whatever they hold.
 * @param {ConstructorParameters<typeof WorkerPool>} settings
 */
export function pythonPool(...settings) {
  const pool = new WorkerPool(...settings);
  return { initialize: async () => {}, execute: pool.execute.bind(pool), shutdown: pool.shutdown.bind(pool) };
}

class WorkerPool {
  /**
   * @param {{wrapperFolder: string, defaultTimeout: number, stringify: (value: unknown) => string}} engine
   * @param {string} script @param {string} _function @param {number} size @param {string} python @param {number} [timeout]
   */
  constructor({ wrapperFolder, defaultTimeout, stringify }, script, _function, size, python, timeout) {
    this.script = script;
    this.importer = importerOf(python, script, wrapperFolder);
    this.stringify = stringify;
    this.size = size;
    // Whether the user or the app allows no more processes than `size`, not even for a moment.
    this.isLimited = size < run.concurrency;
    // Each turn with a provider of its own has a pool of its own, and finds its conversation's worker by this.
    this.key = `${python} ${script}`;
    this.timeout = timeout ?? defaultTimeout;
    /** @type {Set<Worker>} */
    this.workers = new Set();
    /** How many workers are on their way. */
    this.coming = 0;
    /** @type {Set<Worker>} */
    this.importing = new Set();
    this.isShutDown = false;
    /** @type {Worker[]} */
    this.idle = [];
    /** @type {Job[]} */
    this.queue = [];
    /** @type {Set<Worker>} */
    this.retiring = new Set();
    /** @type {Set<Worker>} Those of `workers` that belong to a conversation. */
    this.held = new Set();
    /** @type {Set<Worker>} Those of `workers` that will serve no more. */
    this.leaving = new Set();
    this.patience = PATIENCE_MS;
    /** @type {{since: number, timer: NodeJS.Timeout} | undefined} */
    this.wait = undefined;
  }

  /** @param {string} name @param {unknown[]} args */
  execute(name, args) {
    recent.delete(this);
    recent.add(this);
    this.importer.users.add(this);
    this.isShutDown = false;
    for (const pool of [...recent]
      .slice(0, -MOST_POOLS)
      .filter((each) => each.idle.length === each.workers.size + each.coming)) {
      recent.delete(pool);
      pool.importer.release(pool);
      for (const worker of pool.idle.splice(0)) {
        pool.workers.delete(worker);
        pool.retiring.add(worker);
        void Promise.all(worker.ungraded).then(() => worker.retire());
      }
    }
    /** @type {any} */
    const context = args[2];
    // A grader's context has no test, and its call is not the test's.
    const call = context?.test ? calls.get(traceIdOf(context.traceparent) ?? "") : undefined;
    const conversation = call?.conversation?.isNamed ? call.conversation : undefined;
    return new Promise((resolve, reject) => {
      const job = { name, args, variables: rowVariables(), call, conversation, resolve, reject };
      const own = conversation?.workers.get(this.key);
      if (own?.end)
        reject(new Error(`this conversation's memory is lost: in an earlier turn its Python worker ${own.end}`));
      else if (own) void this.serve(own, job);
      else this.queue.push(job);
      this.dispatch();
    });
  }

  dispatch() {
    for (const worker of this.workers) {
      if (worker.end && !this.leaving.has(worker) && !this.held.has(worker)) this.workers.delete(worker);
    }
    this.idle = this.idle.filter((worker) => !worker.end);
    this.queue = this.queue.filter((job) => !this.assign(job));
    this.spendPatience();
    const wantsFresh = this.queue.some(({ conversation }) => conversation);
    const size = this.patience > 0 && !wantsFresh && !this.held.size ? 1 : this.size;
    // A conversation keeps its worker between turns, so what it may be waiting for must not wait for it.
    const isAwaited =
      run.interleaves || this.queue.some(({ call, conversation }) => !call || conversation?.workers.size);
    const most = size + (isAwaited ? this.held.size : 0) + (this.isLimited ? 0 : this.leaving.size);
    while (this.queue.length > this.coming && this.workers.size + this.coming < most) void this.addWorker();
    // Only a conversation's first turn can be waiting beside an idle worker, which must make room for a fresh one.
    const needsRoom = this.queue.length > this.coming + (this.isLimited ? this.leaving.size : 0);
    if (needsRoom && this.idle.length) void this.dismiss(/** @type {Worker} */ (this.idle.pop()));
  }

  /** A conversation gets a worker that has served no one, and shares it with no one. @param {Job} job */
  assign(job) {
    const { conversation } = job;
    const index = conversation ? this.idle.findLastIndex((worker) => !worker.hasServed) : this.idle.length - 1;
    if (index < 0) return false;
    const [worker] = this.idle.splice(index, 1);
    if (conversation) {
      conversation.workers.set(this.key, worker);
      this.held.add(worker);
      void conversation.over.promise.then(() => this.dismiss(worker));
    }
    void this.serve(worker, job);
    return true;
  }

  /** @param {Worker} worker */
  async dismiss(worker) {
    this.held.delete(worker);
    this.leaving.add(worker);
    this.dispatch();
    await Promise.all(worker.ungraded);
    await worker.retire();
    this.leaving.delete(worker);
    this.dispatch();
  }

  spendPatience() {
    if (this.wait) {
      clearTimeout(this.wait.timer);
      this.patience -= performance.now() - this.wait.since;
    }
    const waits = this.patience > 0 && this.queue.length > 0;
    this.wait = waits
      ? { since: performance.now(), timer: setTimeout(() => this.dispatch(), this.patience) }
      : undefined;
  }

  async addWorker() {
    this.coming++;
    const { worker, problem } = await this.importer.worker(this.timeout, this.importing);
    this.coming--;
    if (this.isShutDown) return worker.kill("was not needed");
    if (problem) {
      worker.kill("failed to load");
      // An app that takes a port or a lock on import can have one worker only.
      [this.size, this.isLimited] = [Math.max(1, this.workers.size + this.coming), true];
      if (!this.workers.size && !this.coming) await stop(`the provider ${this.script} failed to load: ${problem}`);
    } else {
      this.workers.add(worker);
      this.idle.push(worker);
    }
    this.dispatch();
  }

  /** @param {Worker} worker @param {Job} job */
  async serve(worker, { name, args, variables, call, conversation, resolve, reject }) {
    worker.hasServed = true;
    const abort = () => worker.kill("was stopped because its test timed out");
    call?.abortSignal?.addEventListener("abort", abort);
    try {
      call?.abortSignal?.throwIfAborted();
      /** @type {Invoke} */
      const request = {
        name,
        args,
        // Its work knows its test, and what has no owner must not count as the running test's.
        variables: call && worker.reports ? rowVariables("") : variables,
        isTest: Boolean(call),
        readsTraces: run.readsTraces,
        hasStubs: Boolean(call?.hasStubs),
      };
      const reply = await worker.ask(this.stringify(request), this.timeout);
      if (call && !reply.crash) {
        call.runner = worker.reports ? "worker" : "bare worker";
        call.latencyMs = Math.round((reply.seconds ?? 0) * 1000);
        const { promise } = (call.graded ??= Promise.withResolvers());
        worker.ungraded.add(promise);
        void promise.then(() => worker.ungraded.delete(promise));
      }
      if (call && reply.crash) call.runner = "stopped";
      if (reply.crash) reject(new Error(`Python worker ${reply.crash}`));
      else if ("error" in reply) reject(new Error(`Python error: ${reply.error}`));
      else resolve(reply.data);
    } catch (error) {
      reject(/** @type {Error} */ (error));
    }
    call?.abortSignal?.removeEventListener("abort", abort);
    if (!conversation) this.idle.push(worker);
    queueMicrotask(() => this.dispatch());
  }

  async shutdown() {
    for (const { reject } of this.queue.splice(0)) reject(new Error("Python workers are shutting down"));
    this.spendPatience();
    const workers = [...this.workers, ...this.retiring];
    // One that is still importing has served no test, and waiting for it would only delay the result.
    for (const worker of this.importing) worker.kill("was not needed");
    this.isShutDown = true;
    this.importer.release(this);
    await Promise.all(workers.map((worker) => worker.retire()));
  }
}
