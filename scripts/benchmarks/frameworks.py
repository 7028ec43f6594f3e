"""The `agents` section's work on the other frameworks."""

from benchmarks.agents import instant, live
from benchmarks.measure import Figure


def run() -> list[Figure]:
    names = ("on_openai_agents", "on_pydantic_ai", "on_adk", "on_litellm")
    return [figure for name in names for figure in (*live(name), instant(name, 100, 1.5))]
