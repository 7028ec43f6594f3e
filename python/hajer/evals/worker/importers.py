"""Who makes an import, which says whether it may be made ahead of time.

What a module holds can depend on any code that ran before its import, so the user's own import statement stays where
it is unless nothing precedes it.
"""

from __future__ import annotations

import ast
import functools
import math
import os
import sys
from typing import TYPE_CHECKING

from .libraries import OWN_MODULES, STANDARD, is_users, new_modules

if TYPE_CHECKING:
    from types import CodeType, FrameType

_WORKER = os.path.dirname(__file__) + os.sep
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def callers(frame: FrameType | None) -> list[FrameType]:
    """The nearest first, without those that only import for whoever called them."""
    found = []
    while frame:
        code, is_main = frame.f_code, frame.f_globals.get("__name__") == "__main__"
        if (not is_main) if code.co_name == "<module>" else not _only_passes_on(code):
            found.append(frame)
        frame = frame.f_back
    return found


def is_nested(frames: list[FrameType]) -> bool:
    """Whether it is a part of a library's import."""
    return any(frame.f_code.co_name == "<module>" and not is_users(frame) for frame in frames)


def is_a_librarys_own(frames: list[FrameType]) -> bool:
    """Whether a library has put off importing a part of itself, or a dependency, until first use."""
    return bool(frames) and not is_users(frames[0])


def is_leading(frames: list[FrameType]) -> bool:
    """Whether the user's code has so far only imported and defined."""
    new_modules()
    reached: dict[str, float] = {sys.modules[name].__file__ or "": math.inf for name in OWN_MODULES}
    for frame in reversed([each for each in frames if is_users(each)]):
        code = frame.f_code
        if code.co_name == "<module>":
            reached[code.co_filename] = frame.f_lineno
            continue
        reached.setdefault(code.co_filename, math.inf)
        functions = [each for each in _body(code.co_filename) if isinstance(each, _FUNCTIONS)]
        function = next((each for each in functions if each.lineno == code.co_firstlineno), None)
        if not (function and _are_inert(function.body, frame.f_lineno)):
            return False
    return all(_are_inert(_body(file), line) for file, line in reached.items() if file)


def _only_passes_on(code: CodeType) -> bool:
    """The standard library, the worker, and a hook in place of `__import__`."""
    file = code.co_filename
    is_standard = file.startswith(STANDARD) and "-packages" not in file
    return is_standard or file.startswith(("<frozen", _WORKER)) or code is getattr(__import__, "__code__", None)


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _body(file: str) -> list[ast.stmt]:
    with open(file, "rb") as stream:
        return ast.parse(stream.read()).body


def _are_inert(statements: list[ast.stmt], last_line: float) -> bool:
    return all(_is_inert(each) for each in statements if each.lineno <= last_line)


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, _FUNCTIONS):
        return not (statement.decorator_list or any(isinstance(each, ast.Call) for each in ast.walk(statement.args)))
    if isinstance(statement, ast.Assign) and not all(isinstance(each, ast.Name) for each in statement.targets):
        return False
    if isinstance(statement, (ast.Assign, ast.Expr)):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, (ast.Import, ast.ImportFrom))
