"""What the binding does under `hajer eval`."""

import json

import pytest

from projects import CANCELS, TOOLS, case

OK = {"type": "contains", "value": "ok"}


@pytest.mark.parametrize("define", ["def", "async def"])
def test_the_apps_spans_land_in_the_tests_trace_and_carry_its_ids(project, define):
    project.provider(
        """
        from opentelemetry import trace
        with hajer.component("cmp"):
            cancel_order("A7")
        return context["traceparent"] + " " + format(trace.get_current_span().get_span_context().trace_id, "032x")
        """,
        define=define,
    )
    count = {"type": "trace-span-count", "value": {"pattern": "workflow *", "min": 1}}
    project.suite(case("t", CANCELS, count, hajer={"obligationIds": ["obl"], "componentIds": ["cmp"]}))
    run = project.run()
    (result,) = run.results
    assert (run.code, run.err) == (0, "")
    traceparent, trace_id = result["output"].split()
    assert traceparent.split("-")[1] == trace_id == result["traceId"]
    workflow, component, tool = result["spans"]
    assert [span["name"] for span in result["spans"]] == ["workflow wf", "component cmp", "execute_tool cancel_order"]
    parents = [traceparent.split("-")[2], workflow["spanId"], component["spanId"]]
    assert [span["parentSpanId"] for span in result["spans"]] == parents
    shared = {
        "hajer.eval.run.id": run.payload["runId"],
        "hajer.eval.test_case.id": "t",
        "hajer.eval.workflow.id": "wf",
        "hajer.eval.obligation.ids": ["obl"],
        "deployment.environment.name": "eval",
        "deployment.environment": "eval",
    }
    content = {"hajer.workflow.arguments": '{"prompt": "t"}', "hajer.workflow.result": result["output"]}
    assert workflow["attributes"] == shared | content | {"hajer.workflow.id": "wf"}
    assert component["attributes"] == shared | {"hajer.component.id": "cmp"}
    assert (
        tool["attributes"].items()
        >= (shared | {"hajer.tool.id": "tool_cancel", "gen_ai.tool.name": "cancel_order"}).items()
    )
    assert json.loads(tool["attributes"]["gen_ai.tool.call.arguments"]) == {"order_id": "A7"}
    summary = {
        "count": 3,
        "errorCount": 0,
        "toolNames": ["cancel_order"],
        "componentIds": ["cmp"],
        "workflowIds": ["wf"],
    }
    assert result["spanSummary"] == summary


def test_only_what_runs_inside_bind_belongs_to_the_test(project):
    project.write(
        "provider.py",
        TOOLS
        + """
def call_api(prompt, options, context):
    find_order()
    with hajer.evals.bind(context):
        cancel_order()
    find_order()
    return {"output": "ok"}
""",
    )
    project.suite(*(case(id, CANCELS, {"type": "not-trajectory:tool-used", "value": "find_order"}) for id in "ab"))
    run = project.run("-j", 1)
    assert [result["spanSummary"]["count"] for result in run.results] == [1, 1]
    assert run.code == 0


def test_the_apps_own_provider_keeps_getting_the_spans(project):
    project.provider(
        "cancel_order(); return ' '.join(span.name for span in seen.get_finished_spans())",
        setup="""
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        seen, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(seen))
        trace.set_tracer_provider(provider)
        """,
    )
    project.suite(case("t", CANCELS))
    (result,) = project.run().results
    assert (result["outcome"], result["output"], result["spanSummary"]["count"]) == (
        "passed",
        "execute_tool cancel_order",
        2,
    )


def test_tool_arguments_match_with_no_extra_code(project):
    project.provider(
        "cancel_order('A7'); shell('ls -l')",
        setup="""
        @hajer.tool("shell")
        def shell(command): pass
        """,
    )

    def arguments(prefix, order):
        return {
            "type": f"{prefix}trajectory:tool-args-match",
            "value": {"name": "cancel_order", "args": {"order_id": order}},
        }

    project.suite(
        case("right", arguments("", "A7"), arguments("not-", "B2")),
        case("wrong", arguments("", "B2")),
        case("forbidden", arguments("not-", "A7")),
        case("shell", {"type": "not-trajectory:tool-used", "value": "shell"}),
    )
    run = project.run(env={"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "5"})
    assert run.outcomes == {"right": "passed", "wrong": "failed", "forbidden": "failed", "shell": "failed"}


def test_a_bound_test_with_no_spans_is_graded(project):
    project.list_tools("cancel_order")
    project.write("provider.py", "import hajer.evals\ncall_api = hajer.evals.provider(lambda *_: {'output': 'ok'})")
    project.suite(case("t", {"type": "not-trajectory:tool-used", "value": "cancel_order"}))
    assert project.run().outcomes == {"t": "passed"}


def test_spans_are_capped_earliest_first_and_summed_up_whole(project):
    project.provider(
        """
        from opentelemetry import trace
        trace.get_current_span().set_attributes({"http.url": "http://127.0.0.1/x", "db.statement": "y", "code.line": 3})
        for _ in range(5):
            find_order()
        try:
            with hajer.tool("broken"):
                raise KeyError("lost")
        except KeyError:
            return "x" * 100
        """
    )
    project.suite(case("t", {"type": "contains", "value": "x" * 100}))
    (result,) = project.run(env={"HAJER_EVAL_SPANS_MAX": "2", "HAJER_EVAL_OUTPUT_MAX_CHARS": "10"}).results
    assert [span["name"] for span in result["spans"]] == ["workflow wf", "execute_tool find_order"]
    assert (result["spanSummary"]["count"], result["spanSummary"]["errorCount"]) == (7, 1)
    assert result["spanSummary"]["toolNames"] == ["find_order", "broken"]
    assert {key for key in result["spans"][0]["attributes"] if not key.startswith(("hajer.", "deployment."))} == {
        "code.line"
    }
    assert (result["outcome"], len(result["output"])) == ("passed", 10)
