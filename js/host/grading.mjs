/** Handing a test's trace to its assertions, and refusing a pass that rests on spans that may be missing. */

/** @import { Call } from "./calls.mjs" */
/** @import { Grade, Graded } from "./protocol.d.ts" */
/** @import { Loose } from "./run.mjs" */

import { whyBlind } from "./absence.mjs";
import { calls } from "./calls.mjs";
import { ask } from "./channel.mjs";
import { run } from "./run.mjs";
import { whileWatched } from "./slots.mjs";
import { keepSpans, traces } from "./store.mjs";
import { COUNTS_STEPS, NEVER, PERHAPS, readsCost, SURELY, traceUse } from "./trace-use.mjs";

const NOT_GRADED = "[E_NOT_GRADED] not graded, since the grader gave no verdict: ";

/** @param {unknown} cause */
export function notGraded(cause) {
  return NOT_GRADED + String(cause).replace(NOT_GRADED, "");
}

/** @param {string} traceId */
export async function loadTrace(traceId) {
  const call = calls.get(traceId);
  const trace = traces.get(traceId);
  const use = traceUse(call?.test.assert, run.config.basePath);
  if (!call || !trace || use === NEVER) return null;
  // On plain promptfoo a script in an untraced suite has no trace to wait for.
  const isTraced = call.isCorrelated || run.config.tracing?.enabled || readsCost(call.test.assert);
  const { spans, sight, problem, contested, contest } = await graded(
    call,
    use === SURELY ? "surely" : isTraced ? "perhaps" : "untraced",
  );

  call.sight = sight;
  keepSpans(
    traceId,
    spans.filter(({ spanId }) => !contested.includes(spanId)),
  );
  const certain = [...trace.spans.values()];
  if (call.isCorrelated && contest) {
    const others = spans.filter(({ spanId }) => contested.includes(spanId));
    call.contest = { reason: contest, trace: { ...trace, spans: [...certain, ...others] } };
  }
  const broken = call.isCorrelated && problem;
  if (broken && use === SURELY) call.problem = problem;
  return { ...trace, spans: broken ? tripwire(certain, () => (call.problem = problem)) : certain };
}

/** The trace, once its watch is over. @param {Call} call @param {Grade["need"]} need */
export function graded(call, need) {
  const polls = run.setting("PROMPTFOO_TRACE_FETCH_STABLE_POLLS", 2) - 1;
  const leastMs = polls * run.setting("PROMPTFOO_TRACE_FETCH_RETRY_DELAY_MS", 250);
  /** @param {boolean} waits @returns {Promise<Graded>} */
  const grade = (waits) =>
    ask({ kind: "grade", trace: String(call.traceId), waits, need: call.hasRulings ? "surely" : need, leastMs });
  const watch = () => whileWatched(call, grade(true)).finally(call.onWatched);
  return (call.reading ??= grade(false).then((reading) => reading ?? watch()));
}

/**
 * A script may reach a broken trace through a helper that we cannot see. JavaScript that touches the spans fails its
 * test; any other language is handed something that is not a list.
 * @param {Loose[]} spans @param {() => void} touched
 */
function tripwire(spans, touched) {
  return new Proxy(spans, {
    get(target, key) {
      if (key === "toJSON") return () => true;
      touched();
      return Reflect.get(target, key);
    },
  });
}

/**
 * Where a tool call may be this test's or another's, an assertion stands only if it says the same either way.
 * @param {(options: Loose) => Promise<Loose>} assert @param {Loose} options
 */
export async function runAssertion(assert, options) {
  const call = calls.get(options.traceId);
  // What a script or a judge finds in a trace may rest on a tool's absence.
  const blindness = call?.isCorrelated && !COUNTS_STEPS.test(options.assertion.type) && whyBlind(call, true);
  const use = call?.problem || call?.contest || blindness ? traceUse([options.assertion], run.config.basePath) : NEVER;
  if (call?.problem && use === SURELY) return refusal(call, call.problem, options.assertion);
  let hasRead = use === SURELY;
  const { traceData } = options;
  const isWired = blindness && use === PERHAPS && traceData;
  const result = await assert(
    isWired
      ? { ...options, traceData: { ...traceData, spans: tripwire(traceData.spans, () => (hasRead = true)) } }
      : options,
  );
  if (result.metadata?.graderError || String(result.reason).includes(NOT_GRADED))
    result.reason = notGraded(result.reason);
  if (blindness && hasRead && result.pass) return refusal(call, blindness, options.assertion);
  if (!call?.contest || use === NEVER) return result;
  const { pass, score } = await assert({ ...options, traceData: call.contest.trace });
  return pass === result.pass && score === result.score
    ? result
    : refusal(call, call.contest.reason, options.assertion);
}

/**
 * No threshold, weight or scoring function may carry a broken trace to a pass. After a watch, the time limit starts anew.
 * @param {(options: Loose) => Promise<Loose>} assertAll @param {Loose} options
 */
export async function runAssertions(assertAll, options) {
  const call = calls.get(options.traceId);
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  const result = await new Promise((resolve, reject) => {
    const timeOut = () => reject(new Error(`Evaluation timed out after ${run.timeoutMs}ms`));
    if (call && run.timeoutMs > 0) call.onWatched = () => (timer = setTimeout(timeOut, run.timeoutMs));
    assertAll(options)
      .then((own) => withRulings(call, own))
      .then(resolve, reject);
  }).finally(() => clearTimeout(timer));
  const problem = call?.problem ?? call?.refusal;
  return problem ? { ...result, pass: false, score: 0, reason: problem } : result;
}

/**
 * Adds what the command finds of the rules and stubs, which nothing outweighs either.
 * @param {Call | undefined} call @param {Loose} result The test's grading result. @returns {Promise<Loose>}
 */
export async function withRulings(call, result) {
  if (!call?.hasRulings || call.isRuled) return result;
  call.isRuled = true;
  const { rulings } = await graded(call, "surely");
  const components = rulings.map(({ type, metric, passed, reason }) => {
    return { pass: passed, score: Number(passed), reason, assertion: { type, metric: metric ?? undefined } };
  });
  const failed = components.find(({ pass }) => !pass);
  const componentResults = [...(result.componentResults ?? []), ...components];
  return { ...result, ...(failed && { pass: false, score: 0, reason: failed.reason }), componentResults };
}

/** @param {Call} call @param {string} reason @param {Loose} assertion */
export function refusal(call, reason, assertion) {
  call.refusal ??= reason;
  return { pass: false, score: 0, reason, assertion };
}
