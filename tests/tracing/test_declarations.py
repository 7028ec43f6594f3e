import asyncio
import contextvars
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

import hajer
from hajer.tracing.arguments import arguments_json
from sdk_fixtures import recording_provider, tree


@pytest.fixture(params=["inert", "traced"])
def either_way(request, caplog):
    if request.param == "traced":
        request.getfixturevalue("spans")
    yield
    assert not caplog.get_records("call")


def mark(name):
    with hajer.tool(name):
        pass


def test_declarations_give_nested_spans_with_their_ids(spans):
    track = hajer.tool("tool_track", name="track")(lambda: "Leeds")
    assert hajer.workflow("wf")(hajer.component(" cmp ")(lambda: track()))() == "Leeds"
    assert tree(spans()) == {"execute_tool track": "component cmp", "component cmp": "workflow wf", "workflow wf": None}
    assert [dict(span.attributes) for span in spans()] == [
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "track", "hajer.tool.id": "tool_track"},
        {"hajer.component.id": "cmp"},
        {"hajer.workflow.id": "wf"},
    ]


def test_methods_and_bare_decorators_are_traced(spans):
    class Ids(enum.StrEnum):
        CLASS = "of_class"

    class Agent:
        @hajer.tool
        def plain(self):
            return self

        @hajer.tool(Ids.CLASS)
        @classmethod
        def of_class(cls):
            return cls

        @hajer.tool
        @staticmethod
        def static(value):
            return value

    agent = Agent()
    assert (agent.plain(), agent.of_class(), agent.static(3)) == (agent, Agent, 3)
    assert [span.attributes["hajer.tool.id"] for span in spans()] == ["plain", "of_class", "static"]


def test_a_function_keeps_its_kind_and_signature():
    def plain(a: int, *, b=2) -> str:
        """Doc."""

    async def coroutine(): ...

    def generator():
        yield

    async def async_generator():
        yield

    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    facts = (*kinds, inspect.signature, inspect.getdoc, lambda function: function.__name__)
    for function in (plain, coroutine, generator, async_generator):
        assert [fact(hajer.tool("t")(function)) for fact in facts] == [fact(function) for fact in facts]


def test_what_cannot_be_traced_is_returned_with_a_warning(caplog):
    assert hajer.component("c")(dict) is dict
    assert "`component c` is not traced" in caplog.text


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    code: int

    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("error", [FrozenError(1), StopIteration(), KeyboardInterrupt(), ValueError("\ud800")])
def test_an_error_passes_through_every_block_unchanged(either_way, error):
    @hajer.workflow("w")
    def fail():
        with hajer.tool("t"), hajer.session("s"), hajer.evals.bind({}):
            raise error

    try:
        fail()
    except BaseException as raised:
        assert raised is error
    else:
        pytest.fail("nothing was raised")


def test_an_error_fails_the_span_but_a_cancellation_does_not(spans):
    for error in (KeyError("k"), asyncio.CancelledError(), SystemExit(0)):
        with pytest.raises(type(error)), hajer.tool("t"):
            raise error
    assert [span.status.description for span in spans()] == ["KeyError: 'k'", None, None]
    assert spans()[0].attributes["error.type"] == "KeyError"


def test_a_generator_can_be_sent_to_thrown_into_and_return(either_way):
    @hajer.tool("t")
    def echo():
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"
        return "done"

    stream = echo()
    assert [next(stream), stream.send("sent"), stream.throw(KeyError())] == ["first", "sent", "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(stream)


def test_an_async_generator_can_be_sent_to_thrown_into_and_left_open(either_way):
    cleaned, kept = [], []

    @hajer.tool("t")
    async def echo():
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def use():
        kept.append(stream := echo())
        return [await anext(stream), await stream.asend("sent"), await stream.athrow(KeyError())]

    assert asyncio.run(use()) == ["first", "sent", "caught"]
    assert cleaned == [True]


@pytest.mark.parametrize("step", [next, lambda stream, end: contextvars.copy_context().run(next, stream, end)])
def test_a_generator_keeps_its_blocks_to_itself_wherever_each_step_runs(spans, caplog, step):
    @hajer.workflow("w")
    def stream():
        with hajer.component("c"), hajer.user("ann"):
            yield 1
            mark("inside")
        yield 2
        mark("after")

    steps = stream()
    while step(steps, None):
        mark("consumer")
    assert tree(spans()) == {
        "execute_tool consumer": None,
        "execute_tool inside": "component c",
        "component c": "workflow w",
        "execute_tool after": "workflow w",
        "workflow w": None,
    }
    assert [span.name for span in spans() if "user.id" in span.attributes] == ["execute_tool inside"]
    assert not caplog.records


def test_a_generator_closed_early_ends_its_span_without_an_error(spans):
    stream = hajer.tool("t")(lambda: (yield))()
    next(stream)
    stream.close()
    assert [span.status.is_ok for span in spans()] == [True]


def test_an_async_function_under_a_plain_decorator_is_traced_to_its_end(spans):
    async def work():
        mark("inside")
        raise KeyError

    declared = hajer.component("c")(functools.wraps(work)(lambda: work()))
    with pytest.raises(KeyError):
        asyncio.run(declared())
    assert tree(spans()) == {"execute_tool inside": "component c", "component c": None}
    assert not spans()[1].status.is_ok


def test_tasks_and_threads_that_share_a_declaration_each_get_their_own_span(spans):
    shared, together = hajer.workflow("w"), threading.Barrier(4)

    async def task(name):
        async with hajer.session(name), shared:
            together.wait(10) if name.endswith("a") else await asyncio.sleep(0.01)
            await asyncio.sleep(0)
            mark(name)

    async def tasks(number):
        await asyncio.gather(task(f"{number}b"), task(f"{number}a"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: asyncio.run(tasks(number)), range(4)))
    by_id = {span.context.span_id: span for span in spans()}
    tools = [(span, by_id[span.parent.span_id]) for span in spans() if span.parent]
    assert (len(tools), len(by_id)) == (8, 16)
    for tool, parent in tools:
        assert tool.attributes["hajer.tool.id"] == tool.attributes["session.id"] == parent.attributes["session.id"]
        assert tool.end_time <= parent.end_time


def test_a_tool_that_calls_itself_gives_a_span_for_each_call(spans):
    @hajer.tool("t")
    def count(number):
        return number and count(number - 1)

    count(2)
    assert len(spans()) == 3


def test_session_and_user_reach_every_span_inside_them_and_no_other(spans):
    mark("before")
    with hajer.session(7), hajer.user("ann"):
        with hajer.user("bob"), hajer.session(None):
            trace.get_tracer("app").start_span("the app's own").end()
        mark("outer")
    mark("after")
    ids = [(span.attributes.get("session.id"), span.attributes.get("user.id")) for span in spans()]
    assert ids == [(None, None), ("7", "bob"), ("7", "ann"), (None, None)]


def test_blocks_that_end_out_of_order_leave_no_user_behind(spans):
    def serve(name):
        with hajer.user(name):
            yield

    first, second = serve("ann"), serve("bob")
    next(first), next(second), first.close()
    mark("during")
    second.close()
    mark("after")
    assert [span.attributes.get("user.id") for span in spans()] == ["bob", None]


def test_a_provider_set_after_the_first_call_is_used():
    mark("inert")
    provider, ended = recording_provider()
    trace.set_tracer_provider(provider)
    mark("traced")
    assert [span.name for span in ended()] == ["execute_tool traced"]


def test_a_provider_that_is_not_the_sdks_is_used():
    provider, ended = recording_provider()

    class Wrapper(trace.TracerProvider):
        def get_tracer(self, *arguments):
            return provider.get_tracer(*arguments)

    trace.set_tracer_provider(Wrapper())
    mark("t")
    assert hajer.flush()
    assert [span.name for span in ended()] == ["execute_tool t"]


def test_a_broken_provider_does_not_reach_the_application(caplog):
    class Broken(RandomIdGenerator, SpanProcessor):
        def generate_span_id(self, *_):
            raise OSError("card 4111")

        force_flush = generate_span_id

    provider, _ = recording_provider(id_generator=Broken())
    provider.add_span_processor(Broken())
    trace.set_tracer_provider(provider)
    assert [hajer.tool("t")(lambda: 1)() for _ in range(2)] == [1, 1]
    assert caplog.messages == [
        "hajer: starting the span `execute_tool t` failed with OSError; the application carries on"
    ]
    assert hajer.flush() is False


def test_arguments_are_recorded_by_name_with_defaults_when_content_is_captured(spans, monkeypatch):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", "1")

    class Shop:
        @hajer.tool("t")
        def refund(self, order, reason="late", **more):
            return list(more["lines"])

    lines = iter([1, 2])
    day, amount = datetime.date(2026, 1, 2), decimal.Decimal("1.5")
    assert Shop().refund(FrozenError(7), day=day, amount=amount, lines=lines) == [1, 2]
    with hajer.tool("block", arguments={"id": 1}):
        pass
    assert [json.loads(span.attributes["gen_ai.tool.call.arguments"]) for span in spans()] == [
        {"order": {"code": 7}, "reason": "late", "day": "2026-01-02", "amount": 1.5, "lines": "<list_iterator>"},
        {"id": 1},
    ]


def test_arguments_that_all_refer_to_each_other_are_given_up_on(spans, monkeypatch):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", "1")
    nodes = [[] for _ in range(14)]
    for node in nodes:
        node += nodes[:4] * 9
    assert hajer.tool("t")(len)(nodes) == 14
    assert spans()[0].attributes["hajer.arguments.lost"] == "OverflowError"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=10,
    )
)
def test_json_arguments_are_recorded_exactly(value):
    assert json.loads(arguments_json({"value": value})) == {"value": value}


def test_a_result_is_recorded_like_the_arguments(spans, monkeypatch):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", "1")

    @dataclasses.dataclass
    class Account:
        name: str
        pin: str = dataclasses.field(repr=False)

    class Card(pydantic.BaseModel):
        pin: str = pydantic.Field(exclude=True)

    echo = hajer.tool("echo")(lambda value: value)
    for value in ("as it is", Account("A", "4711"), Card(pin="4711"), object(), None, "x" * 2_000_000):
        assert echo(value) is value
    assert list(hajer.tool("count")(lambda: (yield from (1, 2)))()) == [1, 2]
    assert [span.attributes.get("gen_ai.tool.call.result") for span in spans()] == [
        *(
            "as it is",
            '{"name": "A", "pin": "<hidden>"}',
            '{"pin": "<hidden>"}',
            "<object>",
            "null",
            "<too large>",
            "[1, 2]",
        )
    ]
    assert "4711" not in str([span.attributes for span in spans()][1])


@pytest.mark.parametrize("captured", [False, True])
def test_a_workflows_arguments_and_result_are_content(spans, monkeypatch, captured):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", str(int(captured)))

    class Desk:
        @hajer.workflow("w")
        async def answer(self, message, tier="free"):
            return {"said": message}

    @hajer.workflow("w")
    def stream(words):
        yield from words

    assert asyncio.run(Desk().answer("hi")) == {"said": "hi"}
    assert list(stream(iter("ab"))) == ["a", "b"]
    with hajer.workflow("w", arguments={"day": datetime.date(2025, 3, 1)}), hajer.workflow("w"):
        pass
    recorded = [[span.attributes.get(f"hajer.workflow.{key}") for key in ("arguments", "result")] for span in spans()]
    content = [
        ['{"message": "hi", "tier": "free"}', '{"said": "hi"}'],
        ['{"words": "<str_ascii_iterator>"}', '["a", "b"]'],
        [None, None],
        ['{"day": "2025-03-01"}', None],
    ]
    assert recorded == (content if captured else [[None, None]] * 4)
