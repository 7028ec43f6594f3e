import assert from "node:assert/strict";
import test from "node:test";

import { effectiveMetadata } from "../../js/extension/metadata.mjs";
import { conversationOf, selectTests } from "../../js/host/selection.mjs";
import { NEVER, PERHAPS, SURELY, traceUse } from "../../js/host/trace-use.mjs";

const read = (...layers) =>
  effectiveMetadata(
    layers.map((hajer) => ({ hajer })),
    null,
  );

/** A seeded generator, so that a failure can be repeated. */
function chance(seed) {
  return (choices) => choices[(seed = (seed * 48271) % 2147483647) % choices.length];
}

for (const [keys, text] of [
  [{ workflowId: null }, "workflowId is required"],
  [{ workflowId: 7 }, "workflowId must be a string, not a number"],
  [{ workflowId: true }, "workflowId must be a string, not a boolean"],
  [{ workflowId: " \t" }, "workflowId must not be empty"],
  [{ workflowId: "x".repeat(129) }, "workflowId must be at most 128 characters, not 129"],
  [{ obligationIds: "a" }, "obligationIds must be a list of strings"],
  [{ componentIds: ["a", 1] }, "componentIds[1] must be a string"],
  [{ sourceTraceIds: ["a", " a "] }, 'sourceTraceIds[1] repeats "a"'],
  [{ obligationIds: [""] }, "obligationIds[0] must not be empty"],
  [{ generatedBy: [] }, "generatedBy must be a string, not a list"],
  [{ provenance: [] }, "provenance must be an object, not a list"],
  [{ WorkflowId: "wf" }, "WorkflowId is not a known key"],
  [JSON.parse('{"__proto__": {}}'), "__proto__ is not a known key"],
]) {
  test(`refuses: ${text}`, () => {
    const { problems } = read({ workflowId: "wf", ...keys });
    assert.deepEqual(
      problems.map(({ code }) => code),
      ["E_HAJER_INVALID"],
    );
    assert.ok(problems[0].text.startsWith(`metadata.hajer.${text}`), problems[0].text);
  });
}

test("anything but an object is refused, in any layer, and null is absent", () => {
  for (const value of ["wf", "", 0, false, []]) {
    assert.equal(read(value, { workflowId: "wf" }).problems[0].code, "E_HAJER_NOT_OBJECT");
  }
  assert.deepEqual(read(null, undefined), { hajer: null, problems: [] });
});

test("the limit counts characters after trimming", () => {
  assert.deepEqual(read({ workflowId: ` ${"🙂".repeat(128)} ` }), {
    hajer: { workflowId: "🙂".repeat(128) },
    problems: [],
  });
});

test("a provenance cell holds JSON", () => {
  const { hajer } = effectiveMetadata(
    [{ "hajer.workflowId": "wf", "hajer.provenance": '{"a": 1}', "hajer.provenance.b": "2" }],
    null,
  );
  assert.deepEqual(hajer, { workflowId: "wf", provenance: { a: 1, b: "2" } });
});

test("each key comes from the last layer that sets it, and no layer is changed", () => {
  const pick = chance(1);
  for (let round = 0; round < 500; round++) {
    const layers = [0, 1, 2].map((number) => ({
      ...(number === 0 || pick([true, false]) ? { workflowId: `wf${number}` } : {}),
      ...pick([{}, { obligationIds: [] }, { obligationIds: [`obl${number}`] }]),
    }));
    const before = structuredClone(layers);
    assert.deepEqual(read(...layers), { hajer: Object.assign({}, ...layers), problems: [] });
    assert.deepEqual(layers, before);
  }
});

test("shards take every test once, keep groups whole and ignore the order", () => {
  const pick = chance(2);
  for (let parts = 1; parts < 8; parts++) {
    const tests = Array.from({ length: 60 }, (_, number) => {
      return { key: `t${number}`, conversation: conversationOf(pick([undefined, "a", "b", "__scenario_0__"]), false) };
    });
    const split = (all) =>
      Array.from(
        { length: parts },
        (_, index) => selectTests(all, { obligations: [], tests: [], shard: [index + 1, parts] }).selected,
      );
    const shards = split(tests);
    assert.deepEqual(
      shards
        .flat()
        .map(({ key }) => key)
        .sort(),
      tests.map(({ key }) => key).sort(),
    );
    assert.equal(
      shards.filter((shard) => shard.some(({ conversation }) => conversation === "conversation a")).length,
      1,
    );
    assert.deepEqual(
      split(tests.toReversed()).map((shard) => shard.toReversed()),
      shards,
    );
  }
});

for (const [type, value, use] of [
  ["not-trajectory:tool-used", "x", SURELY],
  ["trace-span-count", {}, SURELY],
  ["contains", "context.trace", NEVER],
  ["javascript", "output.includes('a stack trace') && context.vars.x", NEVER],
  ["python", "context['vars']['x'] in output and context.get('prompt')", NEVER],
  ["javascript", "context.trace?.spans.length", SURELY],
  ["javascript", "const { trace } = context;\nreturn true", SURELY],
  ["not-python", "context.get('trace')", SURELY],
  ["python", "import helper\nreturn helper.check(context)", PERHAPS],
  ["javascript", () => true, PERHAPS],
  ["equals", "file://absent.py:expected", PERHAPS],
]) {
  test(`${type} ${JSON.stringify(value)} has trace use ${use}`, () => {
    assert.equal(traceUse([{ type: "assert-set", assert: [{ type, value }] }], "."), use);
  });
}
