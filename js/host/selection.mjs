/** Which of the suite's tests this run takes. */

/** @import { TestRecord } from "./attach.mjs" */

import { digest } from "./attach.mjs";
import { isNamedBy } from "./conversations.mjs";

/**
 * @typedef {TestRecord & {conversation: string | null, storesOutput: boolean}} Candidate
 *
 * @typedef {Pick<import("./protocol.d.ts").Options, "workflow" | "obligations" | "ruled" | "tests" | "only" | "shard">} Wishes
 */

/**
 * @template {Candidate} T
 * @param {T[]} tests
 * @param {Wishes} wishes
 * @returns {{matching: T[], selected: T[]}} `matching` is before --failed and --shard.
 */
export function selectTests(tests, { workflow, obligations, ruled, tests: named, only, shard }) {
  const matching = withPredecessors(
    tests,
    ({ hajer, id, description }) =>
      (!named.length || named.some((name) => name === id || name === description)) &&
      (!workflow || hajer?.workflowId === workflow) &&
      (!obligations.length ||
        obligations.some((id) => hajer?.obligationIds?.includes(id) || isRuledBy(id, hajer?.workflowId, ruled))),
  );
  let selected = matching;
  if (only) {
    const [wanted, present] = [new Set(only), new Set(tests.map(({ key }) => key))];
    // A test with no id is known by its content. If a failed one was edited, it may be any of them now.
    const edited = only.some((key) => key.startsWith("#") && !present.has(key));
    selected = withPredecessors(matching, ({ key, id }) => wanted.has(key) || (edited && id === null));
  }
  if (shard) {
    // Any later test may read a stored output, so such a suite cannot be split.
    const whole = tests.some(({ storesOutput }) => storesOutput) ? "suite" : null;
    selected = selected.filter(
      ({ conversation, key }) => shardOf(whole ?? conversation ?? `test ${key}`, shard[1]) === shard[0],
    );
  }
  return { matching, selected };
}

/** @param {string} obligation @param {string} workflow @param {Wishes["ruled"]} ruled */
function isRuledBy(obligation, workflow, ruled) {
  return Object.hasOwn(ruled, workflow) && ruled[workflow].includes(obligation);
}

/**
 * The wanted tests, and the earlier ones without which their verdicts would change.
 * @template {Candidate} T @param {T[]} tests @param {(test: T) => boolean | undefined} isWanted
 */
function withPredecessors(tests, isWanted) {
  /** @type {T[]} */
  const taken = [];
  const conversations = new Set();
  for (const test of tests.toReversed()) {
    if (!(isWanted(test) || conversations.has(test.conversation) || (taken.length && test.storesOutput))) continue;
    taken.push(test);
    if (test.conversation) conversations.add(test.conversation);
  }
  return taken.reverse();
}

/** Depends on the group alone, so adding a test moves no other. @param {string} group @param {number} parts */
function shardOf(group, parts) {
  return (Number.parseInt(digest(group).slice(0, 12), 16) % parts) + 1;
}

/** @param {unknown} id The test's `conversationId`. @param {boolean} readsHistory Whether a prompt uses `_conversation`. */
export function conversationOf(id, readsHistory) {
  return isNamedBy(id) || readsHistory ? `conversation ${String(id)}` : null;
}
