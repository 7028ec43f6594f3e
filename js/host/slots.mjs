/** A test whose trace is watched gives up its concurrency slot, so that a suite pays the wait once. */

/** @import { Loose } from "./run.mjs" */

import { describeStep } from "./calls.mjs";
import { keyOf, runTurnsInOrder } from "./conversations.mjs";
import { inRow } from "./replay.mjs";
import { run } from "./run.mjs";

/** @typedef {{leave?: () => void, stopClock?: () => void, isBack?: boolean}} Slot */

/** @type {Map<string, Slot>} By `<testIdx>-<promptIdx>`. */
const slots = new Map();
/** @type {(() => void)[]} Those whose watch is over, and who wait for their turn to be graded. */
const returning = [];
let free = 0;

/** @param {(steps: Loose) => Promise<unknown>} execute @param {Loose} evaluator @param {Loose} steps */
export async function executeSteps(execute, evaluator, steps) {
  const { processEvalStep, processEvalStepWithTimeout } = evaluator;
  /** @type {Promise<unknown>[]} */
  const away = [];

  /** @param {Loose} step @param {number} index @param {Loose} options @param {Loose} context */
  evaluator.processEvalStep = (step, index, options, context) => {
    const slot = slots.get(keyOf(step));
    if (slot) slot.stopClock = options.onRowsReady;
    const process = () => processEvalStep.call(evaluator, step, index, options, context);
    return run.options.replay ? inRow(describeStep(step), process) : process();
  };
  /** @param {Loose} step @param {number} index @param {Loose} options @param {Loose} context */
  evaluator.processEvalStepWithTimeout = (step, index, options, context) =>
    new Promise((resolve, reject) => {
      /** @type {Slot} */
      const slot = {};
      slots.set(keyOf(step), slot);
      const done = processEvalStepWithTimeout.call(evaluator, step, index, options, context).finally(() => {
        slots.delete(keyOf(step));
        if (slot.isBack) (returning.shift() ?? (() => free++))();
      });
      done.then(resolve, reject);
      if (!options.deferGrading && mayOverlap(step.test, context.concurrency, context.testSuite.extensions)) {
        slot.leave = () => (away.push(done), resolve(undefined));
      }
    });
  // Grading that is put off to the end would not know its row.
  if (run.options.replay || run.options.terminal) steps.shouldGroupGradingByProvider = false;
  runTurnsInOrder(evaluator, steps);
  free = steps.processingContext.concurrency;
  const outcome = await execute(steps);
  await Promise.all(away);
  return outcome;
}

/**
 * The engine's time limit for the test is stopped here. grading.mjs starts it again.
 * @template T @param {import("./calls.mjs").Call} call @param {Promise<T>} watch
 */
export async function whileWatched({ key, response }, watch) {
  const slot = slots.get(key);
  slot?.stopClock?.();
  // The engine gives up on a provider that refuses it, but only once it has the row.
  if (!slot?.leave || [401, 403, 404, 501].includes(response?.metadata?.http?.status)) return watch;
  slot.leave();
  slot.leave = undefined;
  const result = await watch;
  if (!slots.has(key)) return result;
  if (free) free--;
  else await new Promise((resolve) => returning.push(() => resolve(undefined)));
  slot.isBack = true;
  return result;
}

/**
 * Where tests run one at a time, the user's hooks and scripts may count on the next not having begun.
 * @param {Loose} test @param {number} concurrency @param {string[]} extensions
 */
function mayOverlap({ options, assert = [], assertScoringFunction }, concurrency, extensions) {
  if (options?.storeOutputAs || run.options.terminal) return false;
  if (concurrency > 1 && !options?.runSerially) return true;
  const hasTestHooks = extensions.some((each) => !/:(beforeAll|afterAll)$/.test(each));
  return !(hasTestHooks || assertScoringFunction || assert.some(runsUsersCode));
}

/** @param {Loose} assertion @returns {boolean} */
function runsUsersCode({ type, value, transform, contextTransform, provider, assert }) {
  if (assert) return assert.some(runsUsersCode);
  const isScript = /javascript|python|ruby|webhook/.test(type) || /^(file|package):/.test(String(value));
  return Boolean(isScript || transform || contextTransform || provider);
}
