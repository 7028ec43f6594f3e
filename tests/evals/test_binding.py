import asyncio
import inspect

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry import trace

import hajer
from hajer.evals.engine_context import attributes_of, parent_of
from sdk_fixtures import received

TRACE, PARENT = "a" * 32, "b" * 16
CONTEXT = {
    "traceparent": f"00-{TRACE}-{PARENT}-01",
    "testCaseId": "late-parcel",
    "test": {"metadata": {"hajer": {"workflowId": "wf_track", "obligationIds": ["obl_a", "obl_b"]}}},
}


@hajer.workflow("w")
def handle(prompt):
    with hajer.tool("t"):
        return {"output": prompt}


@hajer.evals.provider
def call_api(prompt, options=None, context=None):
    return handle(prompt)


@hajer.evals.provider
async def call_async(prompt, options, context):
    await asyncio.sleep(0)
    return handle(prompt)


class Agent:
    def plain(self, prompt, options, context):
        return handle(prompt)

    decorated = hajer.evals.provider(plain)


def with_block(prompt):
    with hajer.evals.bind(CONTEXT):
        return handle(prompt)


@pytest.mark.parametrize(
    "call",
    [
        lambda prompt: call_api(prompt, {}, CONTEXT),
        lambda prompt: call_api(prompt, context=CONTEXT),
        lambda prompt: asyncio.run(call_async(prompt, {}, CONTEXT)),
        lambda prompt: Agent().decorated(prompt, {}, CONTEXT),
        lambda prompt: hajer.evals.provider(Agent().plain)(prompt, {}, CONTEXT),
        lambda prompt: call_api(prompt, {}, CONTEXT | {"traceparent": f"00-{TRACE}-{PARENT}-00"}),
        with_block,
    ],
    ids=["positional", "keyword", "async", "method", "bound method", "unsampled", "block"],
)
def test_spans_have_reached_the_tests_trace_when_the_provider_returns(platform, monkeypatch, call):
    monkeypatch.setenv("HAJER_OTLP_ENDPOINT", platform.url)
    assert call("hello") == {"output": "hello"}
    tool, workflow = received(platform)
    assert (workflow.parent_span_id, tool.parent_span_id) == (PARENT, workflow.span_id)
    for span in (tool, workflow):
        assert span.trace_id == TRACE
        assert {key: value for key, value in span.attributes.items() if key.startswith("hajer.eval.")} == {
            "hajer.eval.test_case.id": "late-parcel",
            "hajer.eval.workflow.id": "wf_track",
            "hajer.eval.obligation.ids": ["obl_a", "obl_b"],
        }


def test_the_decorator_keeps_the_name_signature_and_kind():
    assert (call_api.__name__, str(inspect.signature(call_api))) == ("call_api", "(prompt, options=None, context=None)")
    assert inspect.iscoroutinefunction(call_async) and not inspect.iscoroutinefunction(call_api)


def test_only_the_block_belongs_to_the_test_and_the_apps_own_spans_do_too(spans, monkeypatch):
    monkeypatch.setenv("HAJER_EVAL_RUN_ID", "evalrun_1")
    call_api("no context")
    with hajer.evals.bind(CONTEXT):
        trace.get_tracer("app").start_span("own").end()
    handle("after")
    facts = [(span.context.trace_id == int(TRACE, 16), span.attributes.get("hajer.eval.run.id")) for span in spans()]
    assert facts == [(False, None)] * 2 + [(True, "evalrun_1")] + [(False, None)] * 2


def test_concurrent_tests_keep_their_own_traces(spans):
    async def both():
        contexts = [{"traceparent": f"00-{n:032x}-{PARENT}-01", "testCaseId": str(n)} for n in (1, 2)]
        await asyncio.gather(*(call_async("", {}, context) for context in contexts))

    asyncio.run(both())
    facts = [(span.context.trace_id, span.attributes["hajer.eval.test_case.id"]) for span in spans()]
    assert facts == [(1, "1"), (1, "1"), (2, "2"), (2, "2")]


def test_a_provider_that_raises_still_flushes(platform):
    with pytest.raises(KeyError), hajer.evals.bind(CONTEXT), hajer.tool("t"):
        raise KeyError
    assert [span.status_code for span in received(platform)] == [2]


def test_a_receiver_that_fails_does_not_fail_the_provider(platform, monkeypatch):
    monkeypatch.setenv("HAJER_TRACE_FLUSH_TIMEOUT_MS", "50")
    platform.script = [503]
    assert call_api("hello", {}, CONTEXT) == {"output": "hello"}


@pytest.mark.parametrize(
    "context",
    [
        "text",
        {"traceparent": 7, "testCaseId": ["a"], "test": "text"},
        {"traceparent": f"00-{'0' * 32}-{PARENT}-01", "test": {"metadata": {"hajer": None}}},
        {"traceparent": f"ff-{TRACE}-{PARENT}-01", "test": {"metadata": {"hajer": {"obligationIds": "obl_a"}}}},
        {"traceparent": "nonsense", "test": {"metadata": {"hajer": {"workflowId": 1, "obligationIds": [1]}}}},
    ],
)
def test_a_mistyped_field_is_absent(spans, caplog, context):
    assert call_api("hello", {}, context) == {"output": "hello"}
    assert (spans()[1].parent, dict(spans()[1].attributes)) == (None, {"hajer.workflow.id": "w"})
    assert not caplog.records


def test_a_context_that_raises_does_not_fail_the_provider(spans):
    class Broken(dict):
        def get(self, key):
            raise OSError

    assert call_api("hello", {}, Broken()) == {"output": "hello"}


_KEYS = st.sampled_from(["traceparent", "testCaseId", "test", "metadata", "hajer", "workflowId", "obligationIds"])


@given(
    st.recursive(
        st.none() | st.integers() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner),
        max_leaves=9,
    )
)
def test_any_context_gives_only_text_attributes(context):
    assert parent_of(context) is None
    for value in attributes_of(context).values():
        assert value and all(isinstance(item, str) for item in value)
