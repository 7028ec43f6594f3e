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
 * @property {boolean} [lacksATurn] Set from the start of a turn's call until it has ended in time.
 * @property {PromiseWithResolvers<void>} over Resolved after its last turn's call.
 */

/** @type {Map<string, Conversation>} By each turn's `<testIdx>-<promptIdx>`. */
export const conversations = new Map();

/** Returns the errors. @param {PlannedTest[]} tests @param {Loose} templates */
export function planConversations(tests, templates) {
  /** @type {string[]} */
  const errors = [];
  /** A template gives each of a scenario's configs, say, a conversation of its own. @param {Loose} step @param {string} name */
  const idOf = ({ test }, name) => {
    const id = String(test.metadata?.conversationId);
    try {
      return id.includes("{") ? templates.renderString(id, test.vars ?? {}) : id;
    } catch {
      errors.push(
        `[E_TEMPLATE] ${name}: its conversationId ${JSON.stringify(id)} cannot be rendered; define its variables under vars:`,
      );
      return id;
    }
  };
  const parts = tests
    .filter(({ conversation }) => conversation !== null)
    .flatMap((test) =>
      [...Map.groupBy(test.steps, (step) => idOf(step, test.name))].map(([id, steps]) => ({ ...test, id, steps })),
    );
  for (const turns of Map.groupBy(parts, ({ id }) => id).values()) {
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
  return [...new Set(errors)];
}

/** The engine gives every scenario an id, which means nothing unless a prompt reads the history. @param {unknown} id */
export function isNamedBy(id) {
  return id !== undefined && id !== null && id !== "" && !/^__scenario_\d+__$/.test(String(id));
}

/**
 * What the engine's filters kept, with the earlier turns that it needs, in the suite's order.
 * @param {Loose[]} kept @param {Loose[]} tests @param {Loose} [owner] The suite or the scenario, which may give every test an id.
 */
export function withEarlierTurns(kept, tests = [], owner = {}) {
  const shared = [owner.defaultTest, ...[owner.config ?? []].flat()]
    .map((each) => each?.metadata?.conversationId)
    .find(isNamedBy);
  const idOf = (/** @type {Loose} */ test) =>
    [test.metadata?.conversationId ?? shared].filter(isNamedBy).map(String)[0];
  if (kept === tests || !kept.some(idOf)) return kept;
  const [all, wanted, needed] = [new Set(tests), new Set(kept), new Set()];
  // A filter on earlier results gives copies, whose place is not known.
  for (const copy of kept.filter((test) => !all.has(test) && idOf(test))) {
    wanted.delete(copy);
    needed.add(idOf(copy));
  }
  const taken = tests.toReversed().filter((test) => {
    if (wanted.has(test) && idOf(test)) needed.add(idOf(test));
    return wanted.delete(test) || needed.has(idOf(test));
  });
  return [...taken.reverse(), ...wanted];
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
