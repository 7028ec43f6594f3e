"""A tool call, as one layer sees it. A call may pass through several: a framework, an MCP session, a declaration."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from hajer.tracing.tool_scope import ToolScope

# functools.wraps copies it, so it shows through other decorators.
_MARK = "__hajer_tool__"


class Declared(NamedTuple):
    id: str
    name: str


class Stub(Protocol):
    """Each method returns the tool's result or raises its exception."""

    def give(self) -> Any: ...
    async def give_later(self) -> Any: ...


class ToolCall(NamedTuple):
    layer: str
    name: str
    arguments: Callable[[], object] | None
    declared: Declared | None = None
    # A name that another layer may know it by.
    hint: str | None = None
    # Whether it is the given open call, passed on under any name or through this layer again.
    continues: Callable[["ToolCall"], bool] | None = None
    # For `continues`: what the framework knows this very call by, and whether the tool has no function of its own.
    token: object = None
    is_proxy: bool = False
    aliases: tuple[str, ...] = ()
    # Whether its arguments are only the outer layer's, validated.
    repeats_arguments: bool = False
    # For a stub: the tool's function, whose annotation says what it returns, and whether one can answer here.
    function: object = None
    can_stub: bool = True
    # Whether the next layer will surely see the call, and is the better place for a stub.
    is_passed_on: bool = False
    # Gives what to run in place of the layer's function, where that must not simply be left out.
    stand_in: "Callable[[Stub, Callable[..., Any]], Callable[..., Any]] | None" = None
    # Gets what the layer returned, and gives the tool's result. It may fail the scope.
    read_result: Callable[["ToolScope", Any], object] | None = None

    @property
    def names(self) -> dict[str, None]:
        """In order, the declared one first."""
        names = {self.declared.name: None, self.name: None} if self.declared else {self.name: None}
        return names | dict.fromkeys(self.aliases) if self.aliases else names


def mark(holder: object, declared: Declared) -> None:
    with suppress(TypeError):
        vars(holder)[_MARK] = declared


def declared_on(*holders: object) -> Declared | None:
    """`holders` are a framework's tool and its functions."""
    for holder in holders:
        # A bound method shows its function's attributes.
        if found := getattr(holder, "__dict__", {}).get(_MARK):
            return found  # type: ignore[no-any-return]
    return None
