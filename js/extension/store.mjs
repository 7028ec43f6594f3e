/** The engine's trace store, in memory, with the receiver's spans behind it. */

/** @import { Loose } from "./run.mjs" */

import { ask } from "./channel.mjs";
import { run } from "./run.mjs";

/** @type {Map<string, {traceId: string, evaluationId: string, testCaseId: string, metadata: Loose, spans: Map<string, Loose>}>} */
export const traces = new Map();

// The engine's spans around a test, a provider or a grader are always there, and prove nothing about the app.
const ROLE = "promptfoo.span.role";

/** @param {string} traceId @param {Loose[]} spans */
export function addSpans(traceId, spans) {
  const known = traces.get(traceId)?.spans;
  for (const span of spans) if (known && !known.has(span.spanId)) known.set(span.spanId, span);
  return { stored: Boolean(known) };
}

/** The spans made or fetched inside the engine. Of those with a role, the receiver needs only ids. @param {string} traceId */
export function localSpans(traceId) {
  const all = [...(traces.get(traceId)?.spans.values() ?? [])];
  return { spans: all.filter((span) => !span.attributes?.[ROLE]), parents: all.map((span) => span.spanId) };
}

/** Fetches what the receiver has now, without waiting for more. @param {string} traceId */
export async function refresh(traceId) {
  addSpans(traceId, (await ask("spans", { trace: traceId })).spans);
}

/** A span processor for the engine's own tracer provider. */
export const engineSpans = {
  onStart() {},
  /** @param {Loose} span */
  onEnd(span) {
    if (!run.keepsRows && ["grader", "test_case"].includes(span.attributes[ROLE])) return;
    const { traceId, spanId } = span.spanContext();
    const [startTime, endTime] = [span.startTime, span.endTime].map(([seconds, nanos]) => seconds * 1e3 + nanos / 1e6);
    const attributes = { ...span.resource.attributes, ...span.attributes };
    const { code: statusCode, message: statusMessage } = span.status;
    const byEngine =
      span.instrumentationScope.name === "promptfoo.providers" &&
      !attributes["gen_ai.tool.name"] &&
      !attributes["tool.name"];
    const parentSpanId = span.parentSpanContext?.spanId;
    addSpans(traceId, [
      { spanId, parentSpanId, name: span.name, startTime, endTime, attributes, statusCode, statusMessage, byEngine },
    ]);
  },
  async forceFlush() {},
  async shutdown() {},
};

/**
 * @param {new () => object} EngineStore Its getSpans, which filters for red-team strategies, is kept.
 * @param {(span: Loose, sanitize: boolean) => Loose} serialize
 */
export function traceStore(EngineStore, serialize) {
  /** @param {Loose} trace @param {{sanitizeAttributes?: boolean}} options */
  const whole = (trace, { sanitizeAttributes = true }) => {
    return { ...trace, spans: [...trace.spans.values()].map((span) => serialize(span, sanitizeAttributes)) };
  };
  return Object.assign(new EngineStore(), {
    /** @param {Loose} trace */
    async createTrace({ traceId, evaluationId, testCaseId, metadata }) {
      if (!traces.has(traceId)) traces.set(traceId, { traceId, evaluationId, testCaseId, metadata, spans: new Map() });
    },
    addSpans: async (/** @type {string} */ traceId, /** @type {Loose[]} */ spans) => addSpans(traceId, spans),
    /** @param {string} traceId */
    async getTrace(traceId, options = {}) {
      const trace = traces.get(traceId);
      return trace ? whole(trace, options) : null;
    },
    /** @param {string} evaluationId */
    async getTracesByEvaluation(evaluationId, options = {}) {
      return [...traces.values()]
        .filter((trace) => trace.evaluationId === evaluationId)
        .map((trace) => whole(trace, options));
    },
    getTraceMetadata: async (/** @type {string} */ traceId) => traces.get(traceId)?.metadata,
    /** @param {string} traceId */
    async spanRows(traceId) {
      await refresh(traceId);
      return [...(traces.get(traceId)?.spans.values() ?? [])].sort((left, right) => left.startTime - right.startTime);
    },
  });
}
