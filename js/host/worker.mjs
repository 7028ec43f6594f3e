/** One Python process that serves a provider's calls, one at a time. Its other half is hajer/evals/worker.py. */

/** @typedef {import("./protocol.d.ts").Reply & {crash?: string}} Reply */

import { spawn } from "node:child_process";

import { onLines } from "./lines.mjs";
import { run } from "./run.mjs";

// Whatever an interpreter prints before the worker takes its output over lacks this mark.
const MARK = "\x1ehajer ";

export class Worker {
  /** @param {string} python */
  constructor(python) {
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
    this.environment = { ...process.env };
    this.process = spawn(python, [run.options.worker], {
      stdio: ["pipe", "pipe", "inherit"],
      windowsHide: true,
    });
    this.process.stdin.on("error", () => {}); // The exit says more.
    onLines(this.process.stdout, (line) => {
      if (line.startsWith(MARK)) this.answer(JSON.parse(line.slice(MARK.length)));
    });
    /** @type {Promise<void>} */
    this.ended = new Promise((resolve) => {
      /** @param {string} end */
      const finish = (end) => {
        this.answer({ crash: (this.end ??= end) });
        resolve();
      };
      this.process.on("error", (error) => finish(`could not start: ${error.message}`));
      // Not "close": the app's own children may keep the pipe open. The wait lets a last reply be read.
      this.process.on("exit", (code, signal) => {
        this.end ??= `crashed (${signal ? `signal ${signal}` : `exit code ${code}`})`;
        setTimeout(() => finish(""), this.waiting ? 50 : 0);
      });
    });
  }

  /** How the engine's variables have changed since the process started. Null stands for one that is gone. */
  environmentChanges() {
    const names = Object.keys({ ...this.environment, ...process.env });
    const changed = names.filter((name) => this.environment[name] !== process.env[name]);
    return Object.fromEntries(changed.map((name) => [name, process.env[name] ?? null]));
  }

  /** @param {Reply} reply */
  answer(reply) {
    if (reply.waiting) return void this.timeLimit?.refresh();
    const waiting = this.waiting;
    this.waiting = undefined;
    waiting?.(reply);
  }

  /** Resolves with the reply, or with `crash` set. @param {string} request @param {number} timeout @returns {Promise<Reply>} */
  async ask(request, timeout) {
    if (this.end) return { crash: this.end };
    this.timeLimit = setTimeout(
      () => this.kill(`timed out after ${timeout}ms; raise the provider's config.timeout if it needs longer`),
      timeout,
    );
    this.process.stdin.write(`${request}\n`);
    try {
      return await new Promise((resolve) => (this.waiting = resolve));
    } finally {
      clearTimeout(this.timeLimit);
    }
  }

  /** @param {string} why */
  kill(why) {
    this.end ??= why;
    this.process.kill("SIGKILL");
  }

  /** Lets the app's exit handlers run, but not for ever. */
  async retire() {
    this.end ??= "was shut down";
    const timer = setTimeout(() => this.process.kill("SIGKILL"), 5000);
    this.process.stdin.end();
    await this.ended;
    clearTimeout(timer);
    this.process.stdout.destroy();
  }
}
