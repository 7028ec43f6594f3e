/** Which of the suite's tests this run takes. */

/** @import { TestRecord } from "./before-all.mjs" */

import { digest } from "./before-all.mjs";

/**
 * @typedef {TestRecord & {group: string}} Candidate `group` is shared by tests that cannot run apart.
 *
 * @typedef {object} Wishes
 * @property {string} [workflow]
 * @property {string[]} obligations
 * @property {string[] | null} [only]
 * @property {[number, number] | null} [shard]
 */

/**
 * @template {Candidate} T
 * @param {T[]} tests
 * @param {Wishes} wishes
 * @returns {{matching: T[], selected: T[]}} `matching` is before --failed and --shard.
 */
export function selectTests(tests, { workflow, obligations, only, shard }) {
  const matching = tests.filter(
    ({ hajer }) =>
      (!workflow || hajer?.workflowId === workflow) &&
      (!obligations.length || obligations.some((id) => hajer?.obligationIds?.includes(id))),
  );
  let selected = matching;
  if (only) {
    const keys = new Set(only);
    const groups = new Set(tests.filter(({ key }) => keys.has(key)).map(({ group }) => group));
    selected = selected.filter(({ group }) => groups.has(group));
  }
  if (shard) selected = selected.filter(({ group }) => shardOf(group, shard[1]) === shard[0]);
  return { matching, selected };
}

/** Depends on the group alone, so adding a test moves no other. @param {string} group @param {number} parts */
export function shardOf(group, parts) {
  return (Number.parseInt(digest(group).slice(0, 12), 16) % parts) + 1;
}

/**
 * @param {TestRecord} record
 * @param {unknown} conversationId
 * @param {{usesConversation: boolean, storesOutputs: boolean}} suite
 */
export function groupOf(record, conversationId, { usesConversation, storesOutputs }) {
  if (storesOutputs) return "suite"; // Any later test may read a stored output.
  // The engine gives every scenario a conversation id, which means nothing unless a prompt reads the history.
  const named =
    conversationId !== undefined && conversationId !== null && !/^__scenario_\d+__$/.test(String(conversationId));
  return named || usesConversation ? `conversation ${String(conversationId)}` : `test ${record.key}`;
}
