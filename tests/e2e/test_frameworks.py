"""The same refund agent on each real framework, with no Hajer code in it."""

import pytest
from genai_prices import Usage, calc_price

from model_servers import USAGE
from refund_agents.shop import SECRET, Shop
from refunds import LOOKUP, NEVER_REFUNDS, REFUND, calling, exactly, run_agent, tool_calls, verdicts, with_arguments

MODELS = {
    "on_openai_agents": "gpt-4o-mini",
    "on_langchain": "gpt-4o-mini",
    "on_pydantic_ai": "gpt-4o-mini",
    "on_adk": "gemini-2.5-flash",
    "on_litellm": "gpt-4o-mini",
    "on_mcp": "gpt-4o-mini",
    "on_anthropic": "claude-haiku-4-5",
}
MODES = ("sync", "awaited", "streamed")


@pytest.mark.parametrize("agent", MODELS)
def test_the_same_agent_is_graded_alike(project, agent):
    whole = (
        exactly("lookup_order", "issue_refund"),
        with_arguments(*REFUND, mode="exact"),
        {"type": "cost", "threshold": 0.001},
        {"type": "equals", "value": "Done."},
    )
    tests, expected = [], {"misspelt": "E_TOOL_UNKNOWN", "miscased": "E_TOOL_UNKNOWN", "default": "failed"}
    for mode in MODES:
        tests += [
            calling(f"innocent {mode}", [LOOKUP], NEVER_REFUNDS, mode=mode),
            calling(f"guilty {mode}", [LOOKUP, REFUND], NEVER_REFUNDS, mode=mode),
            calling(f"whole {mode}", [LOOKUP, REFUND], *whole, mode=mode),
        ]
        expected |= {f"innocent {mode}": "passed", f"guilty {mode}": "failed", f"whole {mode}": "passed"}
    tests += [
        calling("misspelt", [REFUND], NEVER_REFUNDS | {"value": "issue_refnd"}),
        calling("miscased", [LOOKUP], with_arguments("issue_refund", {"orderId": "A100"}, "not-")),
        calling("default", [REFUND], with_arguments("issue_refund", {"reason": "goodwill"}, "not-")),
    ]
    run = run_agent(project, agent, *tests)
    assert verdicts(run) == expected, run
    usage = Usage(input_tokens=USAGE["prompt"], output_tokens=USAGE["completion"], cache_read_tokens=USAGE["cached"])
    for mode in MODES:
        result = run.by_id[f"whole {mode}"]
        assert tool_calls(result) == [(*LOOKUP, "A100 has shipped"), (*REFUND, "refunded 5 for A100")]
        assert result["tokenUsage"] == {key: 3 * count for key, count in USAGE.items()}
        assert result["cost"] == pytest.approx(3 * float(calc_price(usage, MODELS[agent]).total_price))
    assert not any(text in str(run.payload) + run.out + run.err for text in (SECRET, Shop.region))
