"""An MCP client session, of version 1 or 2. Every framework's MCP support goes through one."""

import functools
from typing import TYPE_CHECKING, Any

from hajer.conventions import HIDDEN
from hajer.tracing import catalog
from hajer.tracing.arguments import result_text
from hajer.tracing.frameworks.seams import after_awaiting, trace_tools
from hajer.tracing.stand_ins import stand_in
from hajer.tracing.tool_call import ToolCall

if TYPE_CHECKING:
    from hajer.tracing.tool_scope import ToolScope

_LAYER = "mcp"


def patch(module: Any) -> None:
    trace_tools(module.ClientSession, "call_tool", _call)
    catalog.traced_layers.add(_LAYER)
    after_awaiting(module.ClientSession, "list_tools", _register)


def _call(_: object, name: str, arguments: dict[str, Any] | None = None, *__: object, **___: object) -> ToolCall:
    sent = arguments or {}

    def continues(outer: ToolCall) -> bool:
        """A framework may put the server's name before the tool's. What an interceptor adds may be a credential."""
        nonlocal sent
        if not (outer.is_proxy and f"_{outer.name}".endswith(f"_{name}")):
            return False
        if isinstance(asked := outer.arguments and outer.arguments(), dict) and asked.keys() < sent.keys():
            sent = {key: value if key in asked else HIDDEN for key, value in sent.items()}
        return True

    return ToolCall(
        _LAYER,
        name,
        lambda: sent,
        continues=continues,
        read_result=_result,
        stand_in=functools.partial(stand_in, shape=_as_a_result),
    )


def mcp_result(value: object) -> dict[str, object]:
    """As a server would send a tool's result."""
    structured = value if isinstance(value, dict) else {"result": value}
    return {"content": [{"type": "text", "text": result_text(value)}], "structuredContent": structured}


def _as_a_result(value: object) -> object:
    from mcp.types import CallToolResult

    return CallToolResult.model_validate(mcp_result(value))


def _result(scope: "ToolScope", result: Any) -> object:
    parts = [part.text if part.type == "text" else f"<{part.type}>" for part in getattr(result, "content", ())]
    if _field(result, "is_error", "isError"):
        scope.fail("tool_error", "\n".join(parts))
    # A server puts what is no object under `result`.
    if structured := _field(result, "structured_content", "structuredContent"):
        return structured["result"] if list(structured) == ["result"] else structured
    return parts[0] if len(parts) == 1 else parts


def _register(listing: Any) -> None:
    for tool in listing.tools:
        schema = _field(tool, "input_schema", "inputSchema")
        catalog.register(_LAYER, tool.name, repr(list(schema.get("properties", ()))), functools.partial(dict, schema))


def _field(model: Any, *spellings: str) -> Any:
    return next((vars(model)[name] for name in spellings if name in vars(model)), None)
