/** One Python process that serves calls, one at a time. Its other half is hajer/evals/worker. */

/** @typedef {import("./protocol.d.ts").Reply & {crash?: string}} Reply */

import { spawn } from "node:child_process";
import net from "node:net";

import { onLines } from "./lines.mjs";
import { withReplay } from "./replay.mjs";
import { run } from "./run.mjs";

// Whatever an interpreter prints before the worker takes its output over lacks this mark.
const MARK = "\x1ehajer ";

export class Worker {
  /** @param {import("node:stream").Writable} input @param {import("node:stream").Readable} output @param {NodeJS.ProcessEnv} environment */
  constructor(input, output, environment) {
    this.input = input.on("error", () => {}); // How it ended says more.
    this.output = output;
    this.environment = environment;
    /** @type {((reply: Reply) => void) | undefined} */
    this.waiting = undefined;
    /** @type {string | undefined} How the process ended. */
    this.end = undefined;
    /** @type {NodeJS.Timeout | undefined} */
    this.timeLimit = undefined;
    /** Whether it has Hajer, and so reports on each call. */
    this.reports = false;
    this.hasServed = false;
    /** @type {Set<Promise<void>>} One for each test that it may still be watching. */
    this.ungraded = new Set();
    /** @type {PromiseWithResolvers<number>} */
    this.pid = Promise.withResolvers();
    /** @type {PromiseWithResolvers<void>} */
    this.ended = Promise.withResolvers();
    this.isGone = false;
    onLines(output, (line) => {
      if (line.startsWith(MARK)) this.answer(JSON.parse(line.slice(MARK.length)));
    });
  }

  /** @param {string} python @param {string[]} [flags] */
  static spawn(python, flags = [], environment = process.env) {
    const { worker: script, terminal } = run.options;
    const child = spawn(python, [script, ...flags, ...(terminal ? ["--debug"] : [])], {
      stdio: ["pipe", "pipe", "inherit", ...(terminal ?? [])],
      env: withReplay(environment),
      windowsHide: true,
    });
    const worker = new Worker(/** @type {any} */ (child.stdin), /** @type {any} */ (child.stdout), { ...environment });
    if (child.pid) worker.pid.resolve(child.pid);
    child.on("error", (error) => worker.finish(`could not start: ${error.message}`));
    // Not "close": the app's own children may keep the pipe open. The wait lets a last reply be read.
    child.on("exit", (code, signal) => {
      worker.end ??= `crashed (${signal ? `signal ${signal}` : `exit code ${code}`})`;
      worker.isGone = true;
      setTimeout(() => worker.finish(""), worker.waiting ? 50 : 0);
    });
    return worker;
  }

  /** A fork of this process, which has answered with its address. @param {string} address */
  fork(address) {
    const socket = net.connect({ path: address, allowHalfOpen: true });
    const worker = new Worker(socket, socket, this.environment);
    worker.reports = this.reports;
    // Only the template could say how it ended.
    for (const event of ["end", "close"]) socket.on(event, () => worker.finish("crashed"));
    return worker;
  }

  /** How the engine's variables have changed since the process started. Null stands for one that is gone. */
  environmentChanges() {
    const names = Object.keys({ ...this.environment, ...process.env });
    const changed = names.filter((name) => this.environment[name] !== process.env[name]);
    const [before, now] = [this.environment, process.env].map((each) => withReplay(each));
    return Object.fromEntries(
      changed.filter((name) => before[name] !== now[name]).map((name) => [name, now[name] ?? null]),
    );
  }

  /** @param {Reply} reply */
  answer(reply) {
    if (reply.waiting) return void this.timeLimit?.refresh();
    if (reply.pid) return this.pid.resolve(reply.pid);
    if (reply.ended) return this.finish(reply.ended);
    const waiting = this.waiting;
    this.waiting = undefined;
    waiting?.(reply);
  }

  /** @param {string} end */
  finish(end) {
    this.isGone = true;
    this.answer({ crash: (this.end ??= end) });
    this.ended.resolve();
  }

  /** Resolves with the reply, or with `crash` set. @param {string} request @param {number} [timeout] @returns {Promise<Reply>} */
  async ask(request, timeout) {
    if (this.end) return { crash: this.end };
    const why = `timed out after ${timeout}ms; raise the provider's config.timeout if it needs longer`;
    if (timeout && !run.options.terminal) this.timeLimit = setTimeout(() => this.kill(why), timeout);
    this.input.write(`${request}\n`);
    try {
      return await new Promise((resolve) => (this.waiting = resolve));
    } finally {
      clearTimeout(this.timeLimit);
    }
  }

  /** @param {string} why */
  kill(why) {
    this.end ??= why;
    // It may have ended a moment ago.
    this.pid.promise.then((pid) => this.isGone || process.kill(pid, "SIGKILL")).catch(() => {});
  }

  /** Lets the app's exit handlers run, but not for ever. @param {number} [patience] */
  async retire(patience = 5000) {
    this.end ??= "was shut down";
    const timer = Number.isFinite(patience) ? setTimeout(() => this.kill(""), patience) : undefined;
    this.input.end();
    await this.ended.promise;
    clearTimeout(timer);
    this.output.destroy();
  }
}
