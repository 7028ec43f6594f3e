"""Which files are a library's, and not the application's. It is told by where they lie."""

from __future__ import annotations

import importlib.machinery
import os
import site
import sys
from typing import Any

HAJER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
STANDARD = os.path.dirname(os.__file__) + os.sep
LIBRARIES = (STANDARD, *site.getsitepackages(), site.getusersitepackages(), HAJER, "<frozen")


def is_library(module: object) -> bool:
    names = getattr(module, "__dict__", {})
    places = [names["__file__"]] if names.get("__file__") else names.get("__path__", ())
    return all(str(place).startswith(LIBRARIES) for place in places)


def compile_only_libraries() -> None:
    """The user's tree gets no `__pycache__`. A library that its installer left uncompiled is compiled once."""
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def set_data(own: Any, *args: Any, **kwargs: Any) -> None:
        if own.path.startswith(LIBRARIES):
            write(own, *args, **kwargs)

    loader.set_data, sys.dont_write_bytecode = set_data, False
