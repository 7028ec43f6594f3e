"""Which files are a library's, and not the application's. It is told by where they lie."""

from __future__ import annotations

import importlib.machinery
import itertools
import os
import site
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType

HAJER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
STANDARD = os.path.dirname(os.__file__) + os.sep
LIBRARIES = (STANDARD, *site.getsitepackages(), site.getusersitepackages(), HAJER, "<frozen")
# The names of the user's modules, as far as `new_modules` has seen.
OWN_MODULES: list[str] = []
_MARK = f"{__name__}.mark"


def is_library(module: object) -> bool:
    names = getattr(module, "__dict__", {})
    return are_installed([names["__file__"]] if names.get("__file__") else names.get("__path__", ()))


def are_installed(places: Iterable[object]) -> bool:
    return all(str(place).startswith(LIBRARIES) for place in places)


def is_users(frame: FrameType) -> bool:
    """An app that is installed is known by its import of Hajer."""
    return not frame.f_code.co_filename.startswith(LIBRARIES) or "hajer" in frame.f_globals


def new_modules() -> dict[str, object]:
    """Those imported since this was last asked. A fork that looked at all modules would copy a page for each."""
    names = list(itertools.takewhile(_MARK.__ne__, reversed(sys.modules)))
    sys.modules[_MARK] = sys.modules.pop(_MARK, sys.modules[__name__])
    found: dict[str, object] = {name: sys.modules.get(name) for name in reversed(names)}
    OWN_MODULES.extend(name for name, module in found.items() if not is_library(module))
    return found


def compile_only_libraries() -> None:
    """The user's tree gets no `__pycache__`. A library that its installer left uncompiled is compiled once."""
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def set_data(own: Any, *args: Any, **kwargs: Any) -> None:
        if own.path.startswith(LIBRARIES):
            write(own, *args, **kwargs)

    loader.set_data, sys.dont_write_bytecode = set_data, False
