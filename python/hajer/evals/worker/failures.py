"""What the user is told when their code raises, or stops at a breakpoint that has no terminal."""

from __future__ import annotations

import os
import sys

from .libraries import HAJER, STANDARD

_NEEDS_A_TERMINAL = "a breakpoint needs the terminal; run `hajer eval --debug`"
_HIDDEN = tuple(f'  File "{place}' for place in (HAJER, "<frozen ", os.path.join(STANDARD, "asyncio")))
_breakpoints: list[str] = []


def describe(error: BaseException) -> str:
    """The cause first, then the frames of the user's own code."""
    import traceback

    parts = traceback.format_exception(type(error), error, error.__traceback__)
    kept = [part for part in parts if not part.startswith(_HIDDEN) and "persistent_wrapper.py" not in part]
    if isinstance(error, SyntaxError):
        return "".join(kept[1:]).strip()
    had_no_terminal = type(error).__name__ == "BdbQuit" and sys.breakpointhook is not sys.__breakpointhook__
    cause = f"BdbQuit: {_NEEDS_A_TERMINAL}\n" if had_no_terminal else kept[-1]
    return cause + "".join(kept[:-1]).rstrip()


def refuse_breakpoints() -> None:
    def refuse(*_: object, **__: object) -> None:
        if os.environ.get("PYTHONBREAKPOINT") != "0":
            import traceback

            place = traceback.extract_stack(limit=2)[0]
            _breakpoints.append(f"{os.path.basename(place.filename)}:{place.lineno}: {_NEEDS_A_TERMINAL}")
            raise RuntimeError(_breakpoints[-1])

    sys.breakpointhook = refuse


def check_breakpoints() -> None:
    """A framework gives a tool's exception to the model, and the call would go on to pass."""
    if _breakpoints:
        raise RuntimeError(_breakpoints[0])


def forget_breakpoints() -> None:
    _breakpoints.clear()
