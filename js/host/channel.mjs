/** The line to `hajer eval`: JSON messages over a loopback socket. The engine's output is never parsed. */

/** @import { Notice, Question } from "./protocol.d.ts" */

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import net from "node:net";

import { portable } from "./frames.mjs";
import { onLines } from "./lines.mjs";
import { run } from "./run.mjs";

/** @type {net.Socket | undefined} Undefined when the engine only prints its help or warms its cache. */
let socket;
/** @type {Map<number, (reply: any) => void>} */
const waiting = new Map();
let questions = 0;
let greeting = Promise.resolve();

export function connect() {
  const [port, token] = (process.env.HAJER_EVAL_HOOK_REPORT ?? "").split(":");
  delete process.env.HAJER_EVAL_HOOK_REPORT;
  if (!token) return;
  run.options = JSON.parse(readFileSync(0, "utf8"));
  socket = net.connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
  socket.on("error", abandon).on("end", abandon);
  onLines(socket, (line) => {
    const { id, reply } = JSON.parse(line);
    waiting.get(id)?.(reply);
    waiting.delete(id);
    if (!waiting.size) socket?.unref();
  });
  socket.write(`${token}\n`);
  greeting = ask({ kind: "hello", nodeVersion: process.versions.node });
  socket.uncork();
  process.on("exit", () => socket?.uncork());
  // Ahead of the engine's handlers, which would report the tests in flight as errors and exit with 0.
  process.on("SIGINT", () => process.exit(130)).on("SIGTERM", () => process.exit(143));
}

/** Resolves once the command has read git. */
export function greeted() {
  return greeting;
}

/** @param {Notice | Question} message */
export function tell(message) {
  if (!socket?.writable) return;
  // Each write wakes the command, which costs more than the message does.
  if (!socket.writableCorked) {
    socket.cork();
    setImmediate(() => socket?.uncork());
  }
  socket.write(`${JSON.stringify(message)}\n`);
}

/** @template T @typedef {T extends unknown ? Omit<T, "id"> : never} WithoutId */

/** @param {WithoutId<Question>} question @returns {Promise<any>} */
export function ask(question) {
  return new Promise((resolve) => {
    waiting.set(++questions, resolve);
    socket?.ref();
    tell({ ...question, id: questions });
  });
}

/** Stops for what the user gave. @param {string} message */
export function refuse(message) {
  return stop(message, true);
}

/** Ends the run for a cause that is no single test's. @param {string} message @returns {Promise<never>} */
export async function stop(message, isBadInput = false) {
  if (socket) await ask({ kind: "stopped", message: portable(message), isBadInput });
  else console.error(message);
  process.exit(1);
}

/** The command was killed, so nobody else will end the engine and its workers. */
function abandon() {
  if (process.platform === "win32") spawnSync("taskkill", ["/t", "/f", "/pid", String(process.pid)]);
  else process.kill(-process.pid, "SIGKILL");
}
