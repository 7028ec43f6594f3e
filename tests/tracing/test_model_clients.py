import asyncio
import gc
import inspect

import anthropic
import openai
import pytest
from opentelemetry import trace

import hajer
from model_servers import CUT_SHORT, USAGE, ToolCall, model_server
from sdk_fixtures import received, recording_provider, tree

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MESSAGES = [{"role": "user", "content": "Where is my parcel?"}]
CHAT = {"model": "small", "messages": MESSAGES}
WITH_USAGE = {"stream_options": {"include_usage": True}}
REQUESTS = {
    "chat": CHAT,
    "responses": {"model": "small", "input": MESSAGES},
    "messages": CHAT | {"max_tokens": 50},
}
each_api = pytest.mark.parametrize("api", REQUESTS)
each_mode = pytest.mark.parametrize("mode", ["sync", "async"])
each_way = pytest.mark.parametrize("way", ["create", "parse", "stream=True", "stream()", "raw", "raw stream"])


@pytest.fixture
def server():
    with model_server("On its way.") as server:
        yield server


@pytest.fixture(autouse=True)
def nothing_is_swallowed(caplog):
    yield
    assert not [record.getMessage() for record in caplog.get_records("call") if record.levelname != "INFO"]


def client_for(server, api, mode="sync", **options):
    prefix = "Async" if mode == "async" else ""
    if api == "messages":
        kind, url = getattr(anthropic, f"{prefix}Anthropic"), server.anthropic_url
    else:
        kind, url = getattr(openai, f"{prefix}OpenAI"), server.openai_url
    return kind(base_url=url, api_key="test", max_retries=0, **options)


def resource_of(client, api):
    return client.chat.completions if api == "chat" else getattr(client, api)


def ask(client, api, way="create"):
    """What the application gets, as plain data, from a sync or an async client."""
    resource, request = resource_of(client, api), REQUESTS[api]
    streamed = request | (WITH_USAGE if api == "chat" else {})

    async def settled(value):
        return await value if inspect.isawaitable(value) else value

    async def drained(stream):
        if hasattr(stream, "__aenter__"):
            async with stream as events:
                return [event.model_dump(warnings=False) async for event in events]
        with stream as events:
            return [event.model_dump(warnings=False) for event in events]

    async def call():
        if way == "stream=True":
            return await drained(await settled(resource.create(**streamed, stream=True)))
        if way == "stream()":
            return await drained(resource.stream(**streamed))
        if way == "raw stream":
            raw = await settled(resource.with_raw_response.create(**streamed, stream=True))
            return await drained(await settled(raw.parse()))
        if way == "raw":
            return (await settled((await settled(resource.with_raw_response.create(**request))).parse())).model_dump()
        return (await settled(getattr(resource, way)(**request))).model_dump(warnings=False)

    async def call_and_close():
        try:
            return await call()
        finally:
            if inspect.iscoroutinefunction(client.close):
                await client.close()

    return asyncio.run(call_and_close())


@each_api
@each_mode
@each_way
def test_a_call_gives_one_span_with_its_usage_and_the_same_result(server, spans, api, mode, way):
    untraced = client_for(server, api, mode, **({"open_telemetry": False} if api == "messages" else {}))
    expected = ask(untraced, api, way)
    assert not spans()

    with hajer.workflow("w"):
        assert ask(hajer.wrap(client_for(server, api, mode)), api, way) == expected

    model, _ = spans()
    assert tree(spans())[model.name] == "workflow w"
    assert model.status.is_ok
    assert {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.usage.input_tokens": USAGE["prompt"],
        "gen_ai.usage.output_tokens": USAGE["completion"],
        "gen_ai.usage.cache_read.input_tokens": USAGE["cached"],
    }.items() <= model.attributes.items()
    assert "parcel" not in model.to_json() and "its way" not in model.to_json()
    plain, traced = server.requests
    assert traced.body == plain.body
    assert "traceparent" not in traced.headers


@each_api
@each_mode
@pytest.mark.parametrize("way", ["create", "stream()"])
def test_messages_are_recorded_when_content_is_captured(server, spans, monkeypatch, api, mode, way):
    client = hajer.wrap(client_for(server, api, mode))
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", "1")
    ask(client, api, way)
    (span,) = spans()
    assert "Where is my parcel?" in span.attributes["gen_ai.input.messages"]
    assert "On its way." in span.attributes["gen_ai.output.messages"]


@each_api
@each_mode
@pytest.mark.parametrize(("reply", "way"), [(500, "create"), (429, "stream()"), (CUT_SHORT, "stream=True")])
def test_a_failing_call_raises_the_same_error_and_fails_its_span(server, spans, api, mode, reply, way):
    server.replies = [reply]
    with pytest.raises(Exception) as plain:
        ask(client_for(server, api, mode), api, way)
    before = len(spans())
    with pytest.raises(plain.type):
        ask(hajer.wrap(client_for(server, api, mode)), api, way)
    (span,) = spans()[before:]
    assert not span.status.is_ok and span.attributes["error.type"]
    assert len(server.requests) == 2


@each_api
@pytest.mark.parametrize(
    "traced",
    [
        lambda client: hajer.wrap(hajer.wrap(client)),
        lambda client: hajer.wrap(client).with_options(timeout=9).copy(max_retries=1),
        lambda client: hajer.wrap(hajer.wrap(client).with_options(timeout=9)),
        lambda client: hajer.instrument() or client,
        lambda client: hajer.instrument() or hajer.instrument() or hajer.wrap(client),
    ],
    ids=["twice", "copies", "a wrapped copy", "instrument", "instrument and wrap"],
)
def test_every_way_of_tracing_a_client_exports_one_span(server, platform, api, traced):
    ask(traced(client_for(server, api)), api)
    assert hajer.flush()
    assert [span.attributes["gen_ai.usage.output_tokens"] for span in received(platform)] == [USAGE["completion"]]


@each_api
def test_wrapping_one_client_leaves_the_others_alone(server, platform, api):
    client = client_for(server, api)
    assert hajer.wrap(client) is client
    ask(client_for(server, api).with_options(timeout=9), api)
    assert hajer.flush()
    assert not platform.requests


@each_api
def test_a_client_follows_a_provider_that_is_set_after_it_was_used(server, platform, api):
    client = hajer.wrap(client_for(server, api))
    ask(client, api)
    provider, ended = recording_provider()
    trace.set_tracer_provider(provider)
    ask(client, api)
    assert hajer.flush()
    assert (len(ended()), len(received(platform))) == (1, 2)


@each_api
@each_mode
def test_a_wrapped_client_works_when_spans_have_nowhere_to_go(server, api, mode):
    assert ask(hajer.wrap(client_for(server, api, mode)), api) == ask(client_for(server, api, mode), api)


@each_api
def test_a_stream_left_early_ends_its_span_without_an_error(server, spans, api):
    for _ in resource_of(hajer.wrap(client_for(server, api)), api).create(**REQUESTS[api], stream=True):
        with hajer.tool("between_chunks"):
            break
    gc.collect()
    tool, model = spans()
    assert tool.parent is None
    assert model.status.is_ok


@each_api
@each_mode
def test_a_stream_helper_left_early_ends_its_span_on_the_spot(server, spans, api, mode):
    client = hajer.wrap(client_for(server, api, mode))
    helper = resource_of(client, api).stream(**REQUESTS[api])

    async def leave():
        if mode == "sync":
            with helper as stream:
                next(iter(stream))
            return list(spans())
        async with client:
            async with helper as stream:
                await anext(aiter(stream))
            return list(spans())

    assert [span.status.is_ok for span in asyncio.run(leave())] == [True]


def test_an_azure_client_and_its_copies_are_traced(server, spans):
    client = openai.AzureOpenAI(azure_endpoint=server.anthropic_url, api_key="test", api_version="1")
    ask(hajer.wrap(client).with_options(timeout=9), "chat")
    assert [span.name for span in spans()] == ["chat small"]


def test_generators_in_a_request_still_reach_the_model(server, spans, monkeypatch):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", "1")
    tools = [{"type": "function", "function": {"name": "track"}}]
    calls = [{"id": "1", "type": "function", "function": {"name": "track", "arguments": "{}"}}]
    messages = iter([*MESSAGES, {"role": "assistant", "tool_calls": iter(calls)}])
    hajer.wrap(client_for(server, "chat")).chat.completions.create(model="small", messages=messages, tools=iter(tools))
    assert server.requests[0].body["messages"] == [*MESSAGES, {"role": "assistant", "tool_calls": calls}]
    assert server.requests[0].body["tools"] == tools
    assert "parcel" in spans()[0].attributes["gen_ai.input.messages"]


def test_an_answer_that_the_instrumentation_cannot_read_still_reaches_the_application(server, spans, caplog):
    server.replies = [ToolCall("track", {})]
    # Some compatible servers give a tool call no index.
    create = hajer.wrap(client_for(server, "chat")).chat.completions.create
    chunks = list(create(**CHAT, **WITH_USAGE, stream=True, metadata={"delta": {}}))
    assert chunks[1].choices[0].delta.tool_calls[0].function.name == "track"
    (span,) = spans()
    assert span.status.is_ok and span.attributes["gen_ai.usage.input_tokens"] == USAGE["prompt"]
    assert "recording an OpenAI call failed" in caplog.text
    caplog.clear()


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_body_of_a_streaming_response_is_left_for_the_application(server, spans, api):
    async def call():
        async with hajer.wrap(client_for(server, api, "async")) as client:
            create = resource_of(client, api).with_streaming_response.create
            async with create(**REQUESTS[api]) as response:
                return response.is_closed, await response.text()

    closed, body = asyncio.run(call())
    assert not closed and "On its way." in body
    assert len(spans()) == 1


def test_a_cancelled_call_ends_its_span_without_an_error(server, spans):
    async def call():
        loop = asyncio.get_running_loop()
        async with hajer.wrap(client_for(server, "chat", "async")) as client:
            task = asyncio.create_task(client.chat.completions.create(**CHAT))
            server.replies = [lambda _: loop.call_soon_threadsafe(task.cancel) and "Too late."]
            await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(call())
    assert [span.status.is_ok for span in spans()] == [True]


def test_a_declared_tool_counts_once_under_anthropics_tool_runner(server, spans):
    @anthropic.beta_tool
    @hajer.tool("tool_track", name="track")
    def track(parcel: int) -> str:
        return "in Leeds"

    server.replies = [ToolCall("track", {"parcel": 7}), "It is in Leeds."]
    runner = hajer.wrap(client_for(server, "messages")).beta.messages.tool_runner(**REQUESTS["messages"], tools=[track])
    assert runner.until_done().content[0].text == "It is in Leeds."
    tools = [span for span in spans() if "gen_ai.tool.name" in span.attributes]
    assert [(span.name, span.attributes["hajer.tool.id"]) for span in tools] == [("execute_tool track", "tool_track")]


def test_an_anthropic_client_keeps_the_provider_it_was_given(server, platform):
    provider, ended = recording_provider()
    ask(hajer.wrap(client_for(server, "messages", open_telemetry={"tracer_provider": provider})), "messages")
    assert hajer.flush()
    assert (len(ended()), len(received(platform))) == (1, 1)


@pytest.mark.parametrize(
    ("given", "named"),
    [(object(), "not object;"), (openai, "not the module openai;"), (openai.OpenAI, "the class OpenAI")],
)
def test_anything_but_a_supported_client_is_refused_by_name(given, named):
    with pytest.raises(TypeError, match=f"takes an OpenAI or Anthropic client.*{named}.*hajer.instrument"):
        hajer.wrap(given)
