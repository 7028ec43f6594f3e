/** One call of the provider under test. */

/** @import { Runner } from "./protocol.d.ts" */
/** @import { Loose } from "./run.mjs" */

import path from "node:path";

import { digest, ownDescription } from "./attach.mjs";
import { ask, tell } from "./channel.mjs";
import { conversations } from "./conversations.mjs";
import { inCall } from "./replay.mjs";
import { run } from "./run.mjs";
import { wrapperIds } from "./store.mjs";
import { misnamedVar } from "./templates.mjs";

/**
 * @typedef {object} Call
 * @property {string | null} traceId
 * @property {Loose} test As the suite's beforeEach hooks left it.
 * @property {string} key `<testIdx>-<promptIdx>`
 * @property {boolean} isCorrelated
 * @property {Loose} provider
 * @property {AbortSignal} [abortSignal]
 * @property {Loose} [response] Kept because a broken assertion or transform drops it from the row.
 * @property {Runner} [runner] Set by the worker that served it.
 * @property {PromiseWithResolvers<void>} [graded] Set for a worker that must live until then.
 * @property {() => void} [onWatched] Called when its watch is over.
 * @property {number} [latencyMs]
 * @property {import("./conversations.mjs").Conversation} [conversation]
 * @property {Promise<import("./protocol.d.ts").Graded>} [reading] Its trace, once an assertion has asked for it.
 * @property {import("./protocol.d.ts").Sight} [sight]
 * @property {string | null} [problem] Why its trace may not be graded.
 * @property {boolean} [hasStubs]
 * @property {boolean} [hasEnded]
 * @property {boolean} [hasRulings] Whether rules or stubs bear on it or on a later turn.
 * @property {boolean} [isRuled]
 * @property {string} [refusal] Why one of its assertions could not be decided.
 * @property {{reason: string, trace: Loose}} [contest] Its trace with the tool calls that may be another test's.
 */

/** @type {Map<string, Call>} Each by its trace id and by its key, until its row is out. */
export const calls = new Map();

/** @type {Map<number, import("./plan.mjs").PlannedTest>} By testIdx, which no filter or shard changes. */
export const testsByIndex = new Map();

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
  const key = step.vars.__evalStepId.replace(/^test-(\d+)-prompt-(\d+).*/, "$1-$2");
  const hajer = testsByIndex.get(testIdx)?.hajer;
  const isCorrelated = Boolean(hajer);
  /** @type {Call} */
  const record = { traceId, test, key, isCorrelated, provider: activeProvider(test, step.provider), abortSignal };
  record.conversation = conversations.get(key);
  // For an application that keeps its memory outside the process.
  if (record.conversation) step.vars.__conversationId = record.conversation.id;
  const turns = record.conversation?.turns ?? [{ testIdx }];
  record.hasRulings = Boolean(traceId) && turns.some((turn) => hasRules(testsByIndex.get(turn.testIdx)?.hajer));
  calls.set(key, record);
  if (traceId) {
    calls.set(traceId, record);
    tell({
      kind: "begin",
      trace: traceId,
      workflow: hajer?.workflowId ?? null,
      conversation: record.conversation?.id ?? null,
    });
  }
  const named = record.conversation?.isNamed ? record.conversation : undefined;
  const isLost = named?.lacksATurn;
  try {
    if (isLost) throw new Error("this conversation's memory is lost: an earlier turn timed out");
    if (named) named.lacksATurn = true;
    if (JSON.stringify(test.metadata?.hajer?.stubs) !== testsByIndex.get(testIdx)?.stubs) {
      throw new Error("[E_STUB_INVALID] a beforeEach hook changed the test's stubs; set them in a beforeAll hook");
    }
    // Otherwise the plan was checked.
    const misnamed =
      (run.hasTestHooks || run.interleaves) && misnamedVar({ test, prompt: step.promptForRender }, step.vars);
    if (misnamed) throw new Error(`[E_VAR_MISNAMED] ${misnamed}`);
    if (traceId && Object.keys(hajer?.stubs ?? {}).length) await stub(record, traceId, hajer?.stubs, step.vars);
    const result = await inCall(record, () => call(step));
    record.response = result.response;
    // The worker's own clock leaves out waiting for a worker and starting one.
    return { ...result, latencyMs: record.latencyMs ?? result.latencyMs };
  } finally {
    if (named && !isLost) named.lacksATurn = abortSignal?.aborted;
    endCall(record, abortSignal?.aborted);
  }
}

/** The engine makes a row for a call that has timed out without waiting for it. @param {Call} call @param {boolean} [wasStopped] */
export function endCall(call, wasStopped) {
  if (call.hasEnded || !call.traceId) return;
  call.hasEnded = true;
  const tools = toolsRunByEngine(call.provider);
  const runner = wasStopped
    ? "stopped"
    : (call.runner ?? (call.response?.cached ? "cache" : tools.length ? "engine" : "service"));
  tell({
    kind: "end",
    trace: call.traceId,
    runner,
    tools,
    fetches: Boolean(run.config.tracing?.provider),
    parents: wrapperIds(call.traceId),
  });
}

/** @param {Loose | null | undefined} hajer A test's metadata. */
export function hasRules(hajer) {
  return Boolean(hajer && Object.hasOwn(run.options.ruled, hajer.workflowId));
}

/** @param {Call} call @param {string} trace @param {Loose} stubs @param {Loose} vars */
async function stub(call, trace, stubs, vars) {
  if (!("executePythonScript" in call.provider)) {
    throw new Error(
      "[E_STUB_UNKNOWN] only the tools of a Python provider can be stubbed; call the application from one",
    );
  }
  await ask({ kind: "stub", trace, answers: run.render(stubs, vars) });
  call.hasStubs = call.hasRulings = true;
}

/** @param {Loose} provider */
function toolsRunByEngine(provider) {
  if (isUsers(provider)) return [];
  const served = provider.mcpClient?.getAllTools().map((/** @type {Loose} */ { name }) => name) ?? [];
  return [...Object.keys(provider.config?.functionToolCallbacks ?? {}), ...served];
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

/** What names a row's recording. No filter, shard or reordering changes it. @param {Loose} step */
export function describeStep({ testIdx, promptIdx, test, prompt, provider, repeatIndex }) {
  const planned = /** @type {import("./plan.mjs").PlannedTest} */ (testsByIndex.get(testIdx));
  const { id, label } = describeProvider(activeProvider(test, provider));
  const varied = planned.varied.toSorted().map((name) => [name, test.vars[name]]);
  return {
    row: `${testIdx}-${promptIdx}`,
    test: planned.key,
    title: planned.id ?? ownDescription(planned.description) ?? "",
    conversation: conversations.get(`${testIdx}-${promptIdx}`)?.id ?? null,
    identity: {
      variant: varied.length ? digest(varied) : null,
      provider: label ?? id,
      prompt: String(prompt.label)
        .replaceAll(run.config.basePath + path.sep, "")
        .replaceAll("\r\n", "\n"),
      repeat: repeatIndex + 1,
    },
  };
}

/** @type {Set<Function>} */
const usersClasses = new Set();

/** @template {object} T @param {T} providerClass */
export function usersCode(providerClass) {
  if (typeof providerClass === "function") usersClasses.add(providerClass);
  return providerClass;
}

/**
 * The engine calls a provider again when its error merely mentions a timeout, the network or a rate limit.
 * For the user's own code that repeats side effects and mixes attempts in one trace.
 * @param {Loose} provider
 */
export function forbidRetries(provider) {
  if (isUsers(provider) && provider.config?.maxRetries === undefined && !("handlesOwnRetries" in provider)) {
    Reflect.set(provider, "handlesOwnRetries", true);
  }
}

/** @param {Loose} provider */
function isUsers(provider) {
  const isPlain = Object.getPrototypeOf(provider) === Object.prototype;
  return isPlain || "scriptPath" in provider || [...usersClasses].some((kind) => provider instanceof kind);
}
