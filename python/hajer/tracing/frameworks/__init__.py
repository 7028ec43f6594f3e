"""The agent frameworks that Hajer traces. Each has a module here, which is loaded only once the framework is.

A seam is the point at which a framework runs a tool. It traces a tool that is declared, and every tool after
`hajer.instrument()` or under `hajer eval`.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from hajer.tracing.imports import is_of, when_imported
from hajer.tracing.internals import ADK_CALLER
from hajer.tracing.tool_call import Declared, mark

# By a framework's module, the function here that patches it.
_TOOLS = {
    "agents": "openai_agents.patch",
    "langchain_core.tools.base": "langchain.patch_tools",
    "pydantic_ai.tool_manager": "pydantic_ai.patch_manager",
    "pydantic_ai.toolsets.function": "pydantic_ai.patch_functions",
    "google.adk.tools.base_tool": "adk.patch_tools",
    "anthropic.lib.tools": "anthropic_runner.patch",
}
_OTHERS = {
    "langchain_core.language_models.chat_models": "langchain.patch_models",
    "pydantic_ai.models": "pydantic_ai.patch_models",
    "google.adk.agents.llm_agent": "adk.patch_agents",
    ADK_CALLER: "adk.patch_gates",
    "google.adk.models.base_llm": "adk.patch_models",
    "google.adk.models.llm_request": "adk.patch_requests",
    "mcp.client.session": "mcp.patch",
    "litellm": "litellm.patch",
}
# The classes of their tools, by package and name.
_TOOL_CLASSES = {
    *(("agents", "FunctionTool"), ("langchain_core", "BaseTool"), ("pydantic_ai", "Tool")),
    *(("google", "BaseTool"), ("anthropic", "BaseFunctionTool")),
}


def patch_on_import() -> None:
    for name, patch in (_TOOLS | _OTHERS).items():
        when_imported(name, _once(patch))


def is_tool(value: object) -> bool:
    return is_of(value, _TOOL_CLASSES)


def declare(value: object, declared: Declared) -> bool:
    """Whether `value` is a framework's tool, which is then declared. A function may be in one, now or later."""
    for name, patch in _TOOLS.items():
        if name in sys.modules:
            when_imported(name, _once(patch))
    if found := is_tool(value):
        mark(value, declared)
    return found


@functools.cache
def _once(reference: str) -> Callable[[ModuleType], None]:
    @functools.cache
    def patch(module: ModuleType) -> None:
        own, function = reference.split(".")
        getattr(importlib.import_module(f"{__name__}.{own}"), function)(module)

    return patch
