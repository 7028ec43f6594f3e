"""Patching a module when the application imports it. A model library or a framework takes a second or more to load."""

import importlib.util
import sys
import threading
from collections.abc import Callable, Container
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from hajer.tracing.guard import guarded

_Patch = Callable[[ModuleType], None]
_waiting: dict[str, _Patch] = {}
_finding: set[tuple[int, str]] = set()


def when_imported(name: str, patch: _Patch) -> None:
    if name in sys.modules:
        _apply(patch, sys.modules[name])
    else:
        _waiting[name] = patch
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)


def is_of(value: object, classes: Container[tuple[str, str]]) -> bool:
    """`isinstance` for classes that may not be imported, each given by its top package and its name."""
    kind = type(value)
    return kind.__module__ != "builtins" and any(
        (str(each.__module__).partition(".")[0], each.__name__) in classes for each in kind.__mro__
    )


def _apply(patch: _Patch, module: ModuleType) -> None:
    with guarded(f"patching {module.__name__}"):
        patch(module)


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        search = (threading.get_ident(), name)
        if name not in _waiting or search in _finding:
            return None
        _finding.add(search)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            _finding.discard(search)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, _waiting[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, patch: _Patch) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _apply(self._patch, module)


_FINDER = _Finder()
