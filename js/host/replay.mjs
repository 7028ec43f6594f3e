/** Record and replay inside the engine: its own model calls, and whose the calls of its processes are. */

/** @import { CallQuestion, CallReply, HttpResponse, Replays } from "./protocol.d.ts" */
/** @import { Loose } from "./run.mjs" */

import { AsyncLocalStorage } from "node:async_hooks";
import path from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

import { ask } from "./channel.mjs";
import { run } from "./run.mjs";

/** @type {AsyncLocalStorage<{row: string, isTheApp?: boolean}>} */
const current = new AsyncLocalStorage();

/**
 * Has the model calls of a row's hooks, provider and graders go to its recording.
 * @template T @param {Omit<import("./protocol.d.ts").Step, "id" | "kind">} step @param {() => Promise<T>} work
 */
export async function inRow(step, work) {
  await ask({ kind: "step", ...step });
  return current.run({ row: step.row }, work);
}

/**
 * What an `http` provider calls is the application, which always runs, even if it looks like a model.
 * @template T @param {import("./calls.mjs").Call} call @param {() => Promise<T>} work
 */
export async function inCall({ key: row, traceId: trace, provider }, work) {
  if (!run.options.replay) return work();
  if (trace) await ask({ kind: "tie", row, trace });
  return current.run({ row, isTheApp: "sessionParser" in provider }, work);
}

let compared = "";

/** The rows of a `select-best`, in an order that does not depend on which ended first. Its grader's call is the first's. @param {Loose[]} rows */
export function comparing(rows) {
  rows.sort((left, right) => left.promptIdx - right.promptIdx);
  compared = `${rows[0]?.testIdx}-${rows[0]?.promptIdx}`;
  return rows;
}

/** @param {string} row @returns {Promise<Replays>} */
export async function replaysOf(row) {
  return run.options.replay ? ask({ kind: "replays", row }) : { isReplayed: false, miss: null };
}

/** For a process that works for the current row. @returns {Record<string, string>} */
export function rowVariables(row = current.getStore()?.row) {
  return run.options.replay ? { HAJER_EVAL_ROW: row ?? compared } : {};
}

/** Makes any Python that starts with it load hajer/evals/replay. @param {NodeJS.ProcessEnv} environment */
export function withReplay(environment) {
  if (!run.options.replay || environment.PYTHONPATH?.startsWith(run.options.replay.site)) return environment;
  const PYTHONPATH = [run.options.replay.site, environment.PYTHONPATH].filter(Boolean).join(path.delimiter);
  return { ...environment, PYTHONPATH };
}

/** For a process that the engine starts itself, such as an `exec:` provider. @param {NodeJS.ProcessEnv} environment */
export function forChild(environment) {
  return run.options.replay ? { ...withReplay(environment), ...rowVariables() } : environment;
}

/** @param {string} url @param {Record<string, string>} headers */
function mayBeModelCall(url, headers) {
  const { replay } = run.options;
  return (
    replay &&
    (new RegExp(replay.path).test(url.split("?")[0]) ||
      new RegExp(replay.sdk).test(headers["user-agent"] ?? "") ||
      `${url}${Object.values(headers)}`.includes(replay.placeholder))
  );
}

/**
 * @template T
 * @param {Pick<CallQuestion, "method" | "url" | "headers">} request @param {Uint8Array | string} content
 * @param {() => Promise<T>} send
 * @param {(live: T) => Promise<{status: number, headers: Record<string, string>, body: Buffer}>} read
 * @param {(status: number, headers: Record<string, string>, body: Buffer) => T} build
 */
async function exchange(request, content, send, read, build) {
  const body = Buffer.from(content).toString("base64");
  /** @type {CallQuestion} */
  const call = { ...request, body, row: compared, owner: "", parent: "", process: "engine", ...current.getStore() };
  /** @param {HttpResponse} given */
  const replayed = (given) =>
    build(given.status, { "content-type": given.type }, Buffer.from(given.body ?? "", "base64"));
  /** @type {CallReply} */
  const { response: recorded, ticket } = await ask({ kind: "call", call });
  if (recorded) return replayed(recorded);
  if (!ticket) return send();
  const live = await read(await send());
  const response = {
    status: live.status,
    type: live.headers["content-type"] ?? "",
    body: live.body.toString("base64"),
  };
  const environment = /** @type {Record<string, string>} */ ({ ...process.env });
  const { response: other } = await ask({ kind: "call", call: { ...call, ticket, response, environment } });
  return other ? replayed(other) : build(live.status, live.headers, live.body);
}

export function replayFetch() {
  const fetch = globalThis.fetch;
  globalThis.fetch = async (resource, init) => {
    const given = resource instanceof Request ? resource : undefined;
    const [url, headers] = [
      given?.url ?? String(resource),
      Object.fromEntries(new Headers(init?.headers ?? given?.headers)),
    ];
    if (!mayBeModelCall(url, headers)) return fetch(resource, init);
    const request = new Request(resource, init);
    const content = new Uint8Array(await request.arrayBuffer());
    const { method, signal } = request;
    return exchange(
      { method, url, headers: Object.fromEntries(request.headers) },
      content,
      () =>
        fetch(url, { ...init, method, signal, headers: request.headers, body: content.length ? content : undefined }),
      async (live) => {
        const body = Buffer.from(await live.arrayBuffer());
        return { status: live.status, headers: Object.fromEntries(live.headers), body };
      },
      (status, headers, body) => new Response(body.length ? new Uint8Array(body) : null, { status, headers }),
    );
  };
}

/** The AWS SDK does not use fetch. @param {Loose} handler */
export function replayBedrock(handler) {
  if (!run.options.replay) return handler;
  const handle = handler.handle.bind(handler);
  handler.handle = (/** @type {Loose} */ request, /** @type {Loose} */ options) =>
    exchange(
      { method: request.method, url: `${request.protocol}//host${request.path}`, headers: request.headers },
      request.body ?? "",
      () => handle(request, options),
      async (/** @type {Loose} */ { response }) => {
        return { status: response.statusCode, headers: response.headers, body: await buffer(response.body) };
      },
      (statusCode, headers, body) => ({ response: { statusCode, headers, body: Readable.from([body]) } }),
    );
  return handler;
}
