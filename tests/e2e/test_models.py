"""Real model SDKs inside a provider, against a loopback server."""

import pytest

from model_servers import USAGE, ToolCall, model_server
from projects import case

OK = {"type": "contains", "value": "ok"}


def test_a_module_level_async_client_serves_every_test(project):
    project.provider(
        "return (await client.chat.completions.create(model='m', messages=[])).choices[0].message.content",
        setup="import openai; client = openai.AsyncOpenAI(max_retries=0)",
        define="async def",
    )
    project.suite(*(case(f"t{number}", OK) for number in range(9)))
    with model_server("ok") as server:
        run = project.run("-j", 2, env=server.env)
    assert (run.payload["stats"]["passed"], len(server.requests)) == (9, 9)


AGENTS = {
    "openai": (
        "import openai; client = hajer.wrap(openai.OpenAI(max_retries=0))",
        """
        tools = [{"type": "function", "function": {"name": "find_order"}}]
        ask = lambda choice: client.chat.completions.create(model="m", messages=[], tools=tools, tool_choice=choice)
        ask("required"); find_order(); ask("auto")
        """,
    ),
    "anthropic": (
        "hajer.instrument(); import anthropic; client = anthropic.Anthropic(max_retries=0)",
        """
        tools = [{"name": "find_order", "input_schema": {"type": "object"}}]
        ask = lambda choice: client.messages.create(model="m", max_tokens=9, messages=[], tools=tools, tool_choice=choice)
        ask({"type": "tool", "name": "find_order"}); find_order(); ask({"type": "auto"})
        """,
    ),
}


@pytest.mark.parametrize("vendor", AGENTS)
def test_model_spans_give_the_token_usage_and_never_count_as_tools(project, vendor):
    setup, body = AGENTS[vendor]
    project.provider(body, setup=setup)
    project.suite(case("t", {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["find_order"]}}))
    with model_server(ToolCall("find_order", {}), "ok") as server:
        run = project.run(env=server.env)
    (result,) = run.results
    assert (result["outcome"], result["spanSummary"]["toolNames"], len(result["spans"])) == (
        "passed",
        ["find_order"],
        4,
    )
    assert (
        result["tokenUsage"] == run.payload["stats"]["tokenUsage"] == {key: 2 * count for key, count in USAGE.items()}
    )


def test_the_providers_own_usage_and_cost_win_over_a_spans(project):
    project.write(
        "provider.py",
        """
        import hajer.evals
        from opentelemetry import trace

        @hajer.tool
        def find_order(): ...

        @hajer.evals.provider
        def call_api(prompt, options, context):
            model = {"gen_ai.operation.name": "chat", "gen_ai.request.tool_choice": "auto", "gen_ai.usage.input_tokens": 99}
            trace.get_tracer("app").start_span("chat m", attributes=model).end()
            return {"output": "ok", "cost": 0.25, "tokenUsage": {"prompt": 1, "completion": 2, "total": 3}}
        """,
    )
    project.suite(case("t", {"type": "trajectory:step-count", "value": {"type": "tool", "max": 0}}))
    (result,) = project.run().results
    assert result["tokenUsage"] == {"prompt": 1, "completion": 2, "total": 3, "cached": 0}
    assert (result["outcome"], result["cost"]) == ("passed", 0.25)


def test_llm_rubric_is_graded_by_a_loopback_grader(project):
    project.provider("return prompt")
    verdicts = lambda body: '{"pass": %s, "score": 0.5, "reason": "judged"}' % str("kindly" in str(body)).lower()  # noqa: E731, UP031
    with model_server(verdicts) as server:
        grader = {"id": "openai:chat:m", "config": {"apiBaseUrl": server.openai_url, "apiKey": "test"}}
        rubric = {"type": "llm-rubric", "value": "Is polite", "provider": grader}
        project.suite(case("kindly", rubric), case("rudely", rubric))
        for concurrency in (1, 4):  # At 1 the engine defers model grading to the end.
            run = project.run("-j", concurrency)
            assert run.outcomes == {"kindly": "passed", "rudely": "failed"}
            assert [result["assertions"][0]["reason"] for result in run.results] == ["judged"] * 2
