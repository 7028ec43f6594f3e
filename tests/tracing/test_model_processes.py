"""Model clients, where what matters is how the process starts."""

from pathlib import Path

import pytest

from hajer.receiver.ports import listen
from hajer.receiver.server import Receiver
from hajer.receiver.store import TraceStore
from model_servers import model_server
from sdk_fixtures import received

CALLS = """
        ask = {"model": "small", "messages": [{"role": "user", "content": "Where is my parcel?"}]}
        one.chat.completions.create(**ask)
        list(one.responses.create(model="small", input="Where is my parcel?", stream=True))
        other.messages.create(**ask, max_tokens=9)
"""


@pytest.fixture
def server():
    with model_server() as server:
        yield server


def test_instrument_imports_neither_library_and_traces_both_once_the_app_does(app, platform, server):
    done = app(
        """
        import sys, hajer
        hajer.instrument()
        assert not {"openai", "anthropic", "opentelemetry"} & set(sys.modules)
        import anthropic, openai
        one, other = openai.OpenAI(), anthropic.Anthropic()"""
        + CALLS,
        **server.env,
    )
    assert done.stderr == ""
    assert [span.attributes["gen_ai.provider.name"] for span in received(platform)] == ["openai", "openai", "anthropic"]


def test_under_eval_each_call_is_one_span_of_the_test_and_the_trace_stays_in_the_process(app, server):
    receiver = Receiver(listener := listen(0), TraceStore(0))
    done = app(
        """
        import anthropic, openai, hajer
        hajer.instrument()
        one, other = hajer.wrap(openai.OpenAI()), hajer.wrap(anthropic.Anthropic())
        block = hajer.evals.bind({"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})
        block.__enter__()"""
        + CALLS
        + """
        block.__exit__(None, None, None)""",
        **server.env,
        HAJER_EVAL_RUN_ID="evalrun_1",
        HAJER_OTLP_ENDPOINT=f"http://127.0.0.1:{listener.getsockname()[1]}",
    )
    receiver.close()
    trace = receiver.traces.begin("a" * 32)
    assert (done.stderr, trace.problem, [report.propagations for report in trace.reports]) == ("", None, [0])
    assert [span.parent_span_id for span in trace.spans.values()] == ["b" * 16] * 3
    assert all("parcel" in span.attributes["gen_ai.input.messages"] for span in trace.spans.values())


def test_the_apps_own_openai_instrumentor_does_not_double_the_span(app, platform, server):
    app(
        """
        import openai, hajer
        from opentelemetry import trace
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
        from opentelemetry.sdk.trace import TracerProvider
        trace.set_tracer_provider(TracerProvider())
        OpenAIInstrumentor().instrument()
        client = hajer.wrap(openai.OpenAI())
        client.chat.completions.create(model="small", messages=[])
        list(client.responses.create(model="small", input="Hello", stream=True))
        with client.responses.stream(model="small", input="Hello") as stream:
            stream.until_done()
        """,
        **server.env,
    )
    assert [span.attributes["gen_ai.usage.output_tokens"] for span in received(platform)] == [5, 5, 5]


def test_a_missing_extra_is_named(app, server):
    done = app(
        """
        import sys
        sys.modules["opentelemetry.instrumentation"] = None
        import hajer
        hajer.instrument()
        import openai
        print(openai.OpenAI().chat.completions.create(model="small", messages=[]).choices[0].message.content)
        try:
            hajer.wrap(openai.OpenAI())
        except ImportError as error:
            print(error)
        """,
        **server.env,
    )
    message = (
        "tracing openai calls needs opentelemetry-instrumentation-genai-openai; install Hajer with its `openai` extra\n"
    )
    assert (done.stdout, done.stderr) == (f"Hello there.\n{message}", f"hajer: {message}")


def test_the_example_in_the_docs_runs(app, platform, server):
    page = (Path(__file__).parents[2] / "docs" / "sdk.md").read_text(encoding="utf-8")
    assert app(page.split("```python\n")[1].split("```")[0], **server.env).stdout == "Hello there.\n"
    spans = sorted(received(platform), key=lambda span: span.end_ns)
    assert [(span.name, span.attributes["user.id"]) for span in spans] == [
        (name, "cust_7") for name in ("execute_tool track_parcel", "chat gpt-5-mini", "workflow wf_where_is_it")
    ]
