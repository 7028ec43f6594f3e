/** One call of the provider under test. */

/** @import { Loose } from "./run.mjs" */

import path from "node:path";

import { tell } from "./channel.mjs";
import { run } from "./run.mjs";
import { localSpans } from "./store.mjs";

/**
 * @typedef {object} Call
 * @property {string | null} traceId
 * @property {Loose} test As the suite's beforeEach hooks left it.
 * @property {number} testIdx
 * @property {Loose} provider
 * @property {AbortSignal} [abortSignal]
 * @property {Loose} [response] Kept because a broken assertion or transform drops it from the row.
 * @property {Loose[]} reports What the Python worker saw of each attempt.
 * @property {number} [latencyMs]
 * @property {string | null} [problem] Why its trace may not be graded.
 */

/** @type {Map<string, Call>} Each by its trace id and by `<testIdx>-<promptIdx>`, until its row is out. */
export const calls = new Map();

/** @param {unknown} traceparent */
export function traceIdOf(traceparent) {
  return typeof traceparent === "string" ? traceparent.split("-")[1] : null;
}

/**
 * @param {(step: Loose) => Promise<Loose>} call The engine's own.
 * @param {Loose} step
 */
export async function callProvider(call, step) {
  const { test, testIndex: testIdx, abortSignal } = step;
  const traceId = traceIdOf(step.traceContext?.traceparent);
  /** @type {Call} */
  const record = { traceId, test, testIdx, provider: activeProvider(test, step.provider), abortSignal, reports: [] };
  calls.set(step.vars.__evalStepId.replace(/^test-(\d+)-prompt-(\d+).*/, "$1-$2"), record);
  if (traceId) {
    calls.set(traceId, record);
    tell("begin", { trace: traceId });
  }
  try {
    const result = await call(step);
    record.response = result.response;
    // The worker's own clock leaves out waiting for a worker and starting one.
    return { ...result, latencyMs: record.latencyMs ?? result.latencyMs };
  } finally {
    const cached = Boolean(record.response?.cached);
    const fetched = Boolean(run.config.tracing?.provider);
    if (traceId) tell("end", { trace: traceId, reports: record.reports, cached, fetched, ...localSpans(traceId) });
  }
}

/** @param {Loose} test @param {Loose} provider @returns {Loose} */
export function activeProvider(test, provider) {
  return typeof test.provider?.callApi === "function" ? test.provider : provider;
}

/** The id is the same in every checkout, so that runs line up. @param {Loose} provider */
export function describeProvider(provider) {
  const id = String(typeof provider.id === "function" ? provider.id() : provider.id);
  return { id: id.replace(run.config.basePath + path.sep, ""), label: provider.label ? String(provider.label) : null };
}

const usersProviders = new WeakSet();

/** @template {object} T @param {T} provider */
export function usersCode(provider) {
  usersProviders.add(provider);
  return provider;
}

/**
 * The engine calls a provider again when its error merely mentions a timeout, the network or a rate limit.
 * For the user's own code that repeats side effects and mixes attempts in one trace.
 * @param {Loose} provider
 */
export function forbidRetries(provider) {
  const isUsers =
    usersProviders.has(provider) || "scriptPath" in provider || Object.getPrototypeOf(provider) === Object.prototype;
  if (isUsers && provider.config?.maxRetries === undefined && !("handlesOwnRetries" in provider)) {
    Reflect.set(provider, "handlesOwnRetries", true);
  }
}
