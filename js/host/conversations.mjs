/** A conversation's turns run in order, in a process of their own, while other conversations run beside it. */

/** @import { PlannedTest } from "./plan.mjs" */
/** @import { Loose } from "./run.mjs" */

import { randomUUID } from "node:crypto";

import { run } from "./run.mjs";

/**
 * One repeat of a conversation, with one prompt and one provider.
 * @typedef {object} Conversation
 * @property {string} id
 * @property {Loose[]} turns
 * @property {boolean} isNamed By a `conversationId`. Otherwise it only shares the prompts' `_conversation`.
 * @property {Map<string, import("./worker.mjs").Worker>} workers By script and Python.
 * @property {PromiseWithResolvers<void>} over Resolved after its last turn's call.
 */

/** @type {Map<string, Conversation>} By each turn's `<testIdx>-<promptIdx>`. */
export const conversations = new Map();

/** Returns the errors. @param {PlannedTest[]} tests */
export function planConversations(tests) {
  const errors = [];
  for (const [name, turns] of Map.groupBy(tests, ({ conversation }) => conversation)) {
    if (name === null) continue;
    const given = turns[0].steps[0].test.metadata?.conversationId;
    const isNamed = isNamedBy(given);
    const odd = turns.find((turn) => repeatsOf(turn) !== repeatsOf(turns[0]));
    if (odd && isNamed) {
      errors.push(
        `[E_CONVERSATION_REPEAT] ${odd.name}: it repeats ${repeatsOf(odd)} times, and the first turn of its conversation ${repeatsOf(turns[0])}; give every turn the same options.repeat`,
      );
    }
    const steps = turns.flatMap((turn) => turn.steps);
    for (const own of Map.groupBy(
      steps,
      ({ repeatIndex, promptIdx }) => `${odd ? 0 : repeatIndex}-${promptIdx}`,
    ).values()) {
      const conversation = { id: randomUUID(), turns: own, isNamed, workers: new Map(), over: Promise.withResolvers() };
      const history = {};
      for (const step of own) {
        step.conversations = history;
        conversations.set(keyOf(step), /** @type {Conversation} */ (conversation));
      }
    }
  }
  run.interleaves = tests.some(({ storesOutput }) => storesOutput);
  return errors;
}

/** The engine gives every scenario an id, which means nothing unless a prompt reads the history. @param {unknown} id */
export function isNamedBy(id) {
  return id !== undefined && id !== null && id !== "" && !/^__scenario_\d+__$/.test(String(id));
}

/** @param {PlannedTest} test */
function repeatsOf({ steps }) {
  return steps[0].evaluateOptions.repeat;
}

/** @param {Loose} step */
export function keyOf({ testIdx, promptIdx }) {
  return `${testIdx}-${promptIdx}`;
}

/**
 * Gives the engine only each conversation's first turn, whose slot then runs the others.
 * @param {Loose} evaluator @param {Loose} steps What the engine is about to run.
 */
export function runTurnsInOrder(evaluator, steps) {
  if (!conversations.size) return;
  const { processingContext: context } = steps;
  const all = [...steps.evalStepIndexMap.keys()];
  const turnsOf = (/** @type {Loose} */ step) => conversations.get(keyOf(step))?.turns ?? [step];
  // A stored output may be read by any later test, so such a suite keeps its order, one test at a time.
  const ledBy = (/** @type {Loose} */ step) => (run.interleaves ? [step] : turnsOf(step));
  const leaders = all.filter((step) => ledBy(step)[0] === step);
  const isSerial = (/** @type {Loose} */ step) => turnsOf(step).some(({ test }) => test.options?.runSerially);
  steps.serialRunEvalOptions = leaders.filter(isSerial);
  steps.concurrentRunEvalOptions = leaders.filter((step) => !isSerial(step));
  // The engine runs one test at a time where prompts read the history, which is now each conversation's own.
  if (!run.interleaves && !all.some(({ provider }) => provider.config?.persistSession))
    context.concurrency = run.concurrency;
  // Grading that is put off to the end would keep every conversation's process alive.
  steps.shouldGroupGradingByProvider = false;

  const runOne = evaluator.processEvalStepWithTimeout;
  /** @param {Loose} first @param {number} _ @param {Loose} options */
  evaluator.processEvalStepWithTimeout = async (first, _, options) => {
    for (const step of ledBy(first)) {
      steps.checkAbort();
      const index = steps.evalStepIndexMap.get(step);
      await runOne.call(evaluator, step, index, options, context);
      steps.processedIndices.add(index);
      const conversation = conversations.get(keyOf(step));
      if (conversation && step === conversation.turns.at(-1)) conversation.over.resolve();
    }
  };
}
