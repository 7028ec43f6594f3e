"""Whether a span is a tool call, and with which arguments. Assertions, payloads and reports all ask here.

Every span that promptfoo takes for a tool is one, unless it says that it is something else.
"""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

from hajer.conventions import ARGUMENTS, ECHO_OF, SKIPPED, TOOL_ID, TOOL_NAME

_NAME_KEYS = (
    *(TOOL_NAME, "tool.name", "tool_name", "tool", "function.name", "function_name", "ai.toolCall.name"),
    *("agent.tool_name", "agent.tool", "agent.toolName", "codex.mcp.tool"),
)
_ARGUMENT_KEYS = (
    *(ARGUMENTS, "gen_ai.tool.call.args"),
    *(
        f"{family}{joint}{word}"
        for family in ("tool", "function", "ai.toolCall", "gen_ai.tool", "agent.tool", "codex.mcp")
        for joint in "._"
        for word in ("args", "arguments", "input")
    ),
    *("args", "arguments", "input", "input.value"),
)
_LIKE_NAME = re.compile(r"(?i).*(tool|function).?name")
# promptfoo takes the text under any such key for a tool's name, although it may be a query or a password.
_ABOUT_A_TOOL = re.compile(r"(?i)(?!hajer[.]|.*(result|output|definition))(.*[._])?tool($|[._])")
_LIKE_ARGUMENTS = re.compile(r"(?i)(?!.*(result|output|error|status))(.*[._])?(arguments|args|input)($|[._])")
MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "embeddings")
# ADK's span around the results of parallel calls.
_MERGED = "(merged tools)"


def tool_name(span_name: str, attributes: Mapping[str, Any]) -> str | None:
    operation, kind = attributes.get("gen_ai.operation.name"), attributes.get("openinference.span.kind")
    if operation in MODEL_OPERATIONS or (kind in ("LLM", "EMBEDDING") and operation != "execute_tool"):
        return None
    if ECHO_OF in attributes or SKIPPED in attributes or attributes.get(TOOL_NAME) == _MERGED:
        return None
    if attributes.get("pydantic_ai.tool.failure_stage") == "validation":  # It never reached the tool.
        return None
    # A library may write its own name for a declared tool when it ends the span.
    if TOOL_ID in attributes and span_name.startswith("execute_tool "):
        return span_name.removeprefix("execute_tool ")
    for key in _NAME_KEYS:
        if key in attributes and (name := _text(attributes[key])):
            return name
    if operation == "execute_tool" or kind == "TOOL":
        return span_name.removeprefix("execute_tool ")
    # A model's, an agent's or a chain's span names the tools that were offered or asked for.
    if operation or kind or "gen_ai.request.model" in attributes:
        return None
    for key in _keys_like_a_name(tuple(attributes)):
        if (name := _text(attributes[key])) and not isinstance(_parsed(name), dict | list):
            return name
    return _text(span_name.rpartition("/")[2]) if span_name.startswith("mcp ") and "/" in span_name else None


def shown_tool_name(span_name: str, attributes: Mapping[str, Any]) -> str | None:
    """For what leaves the machine: a tool call with no attribute that is meant for its name goes by the span's."""
    name = tool_name(span_name, attributes)
    if name is None or name == attributes.get(TOOL_NAME) or TOOL_ID in attributes:
        return name
    named = {key: value for key, value in attributes.items() if key in _NAME_KEYS or _LIKE_NAME.match(key[:256])}
    return tool_name(span_name, named) or span_name.removeprefix("execute_tool ")


def arguments_key(attributes: Mapping[str, Any]) -> str | None:
    """The attribute that holds a tool call's arguments, as a value or as JSON text."""
    for key in _argument_keys(tuple(attributes)):
        if (value := attributes[key]) is not None and (not isinstance(value, str) or value.strip()):
            return key
    return None


@functools.lru_cache(maxsize=256)
def _keys_like_a_name(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if _LIKE_NAME.match(key[:256]) or _ABOUT_A_TOOL.match(key[:256])]


@functools.lru_cache(maxsize=256)
def _argument_keys(keys: tuple[str, ...]) -> list[str]:
    return [key for key in _ARGUMENT_KEYS if key in keys] + [key for key in keys if _LIKE_ARGUMENTS.match(key[:256])]


def _text(value: object) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def _parsed(text: str) -> object:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except (ValueError, RecursionError):
        return text
