/** The engine's trace store, in memory, with the receiver's spans behind it. */

/** @import { Loose } from "./run.mjs" */

import { ask, tell } from "./channel.mjs";
import { run } from "./run.mjs";

/** @type {Map<string, {traceId: string, evaluationId: string, testCaseId: string, metadata: Loose, spans: Map<string, Loose>}>} */
export const traces = new Map();

const ROLE = "promptfoo.span.role";
const RECORD_AND_SAMPLE = 2;
/** @type {Set<string>} The ids of the graders' open spans, under which nothing is the application's. */
const grading = new Set();

/** @param {string} traceId @param {Loose[]} spans */
export function keepSpans(traceId, spans) {
  const known = traces.get(traceId)?.spans;
  for (const span of spans) known?.set(span.spanId, span);
  return { stored: Boolean(known) };
}

/** The engine's span around a test or a provider is always there, and proves nothing about the app. @param {Loose} span */
function isWrapper({ name, attributes = {} }) {
  return name === "promptfoo.test_case" || "promptfoo.target.type" in attributes;
}

/** @param {string} traceId @returns {string[]} */
export function wrapperIds(traceId) {
  const wrappers = [...(traces.get(traceId)?.spans.values() ?? [])].filter(isWrapper);
  return wrappers.flatMap(({ spanId, parentSpanId }) => (parentSpanId ? [spanId, parentSpanId] : [spanId]));
}

/** Fetches what the receiver has now, without waiting for more. @param {string} traceId */
export async function refresh(traceId) {
  keepSpans(traceId, (await ask({ kind: "read", trace: traceId })).spans);
}

const engineSpans = {
  /** @param {Loose} span */
  onStart(span) {
    if (span.attributes[ROLE] === "grader" || grading.has(span.parentSpanContext?.spanId)) {
      grading.add(span.spanContext().spanId);
    }
  },
  /** @param {Loose} ended */
  onEnd(ended) {
    const { traceId, spanId } = ended.spanContext();
    const isGraders = grading.delete(spanId);
    if (!run.keepsRows && (isGraders || ended.attributes[ROLE] === "test_case")) return;
    const [startTime, endTime] = [ended.startTime, ended.endTime].map(
      ([seconds, nanos]) => seconds * 1e3 + nanos / 1e6,
    );
    const attributes = { ...ended.resource.attributes, ...ended.attributes };
    const { code: statusCode, message: statusMessage } = ended.status;
    const parentSpanId = ended.parentSpanContext?.spanId;
    const span = { spanId, parentSpanId, name: ended.name, startTime, endTime, attributes, statusCode, statusMessage };
    keepSpans(traceId, [span]);
    if (isGraders || isWrapper(span)) return;
    const source = ended.instrumentationScope.name === "promptfoo.providers" ? "promptfoo" : "application";
    tell({ kind: "spans", trace: traceId, source, spans: [span] });
  },
  async forceFlush() {},
  async shutdown() {},
};

/** The engine's tracer keeps every span whole, whatever OTEL_* says. @param {object[]} processors */
export function tracerOptions(processors) {
  return {
    spanProcessors: [engineSpans, ...processors],
    sampler: { shouldSample: () => ({ decision: RECORD_AND_SAMPLE }) },
    spanLimits: { attributeCountLimit: Infinity, attributeValueLengthLimit: Infinity },
  };
}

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
    /** @param {string} traceId @param {import("./protocol.d.ts").EngineSpan[]} spans */
    async addSpans(traceId, spans) {
      const known = traces.get(traceId)?.spans;
      const fetched = spans.filter(({ spanId }) => !known?.has(spanId));
      tell({ kind: "spans", trace: traceId, source: "fetched", spans: fetched });
      return keepSpans(traceId, fetched);
    },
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
