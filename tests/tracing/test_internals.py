"""A library may drop a private name in any release. The application must not notice."""

import pytest

from model_servers import model_server
from sdk_fixtures import received

APP = """
        import anthropic, hajer, openai
        from opentelemetry import context, trace
        from opentelemetry.instrumentation.genai.openai import _raw_response, patch
        {loss}
        first, second = hajer.wrap(openai.OpenAI()), hajer.wrap(anthropic.Anthropic())
        ask = dict(model="m", messages=[{{"role": "user", "content": "hi"}}])
        with hajer.workflow("w"):
            print(first.chat.completions.create(**ask).choices[0].message.content)
            chunks = first.chat.completions.create(**ask, stream=True)
            print("".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
            print(second.messages.create(**ask, max_tokens=9).content[0].text)
"""
LOSSES = {
    "instrumentation": "del patch._set_response_properties, _raw_response.wrap_stream_result",
    "opentelemetry": "del context._SUPPRESS_INSTRUMENTATION_KEY, trace._TRACER_PROVIDER;"
    " trace.get_tracer_provider = trace.ProxyTracerProvider",
    "anthropic": "base = anthropic._base_client.BaseClient; base._tracer = None",
}


@pytest.mark.parametrize("loss", LOSSES)
def test_the_application_gets_its_answers_and_its_workflow_is_still_exported(app, platform, loss):
    with model_server("ok") as server:
        done = app(APP.format(loss=LOSSES[loss]), **server.env)
    assert done.stdout == "ok\nok\nok\n"
    assert "upgrade Hajer" in done.stderr and "Traceback" not in done.stderr
    assert "workflow w" in [span.name for span in received(platform)]
