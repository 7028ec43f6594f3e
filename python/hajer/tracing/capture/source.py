"""What the application's own source says about a frame. Waits that are written in C leave no frame of their own."""

import ast
import functools
import itertools
import linecache
import re
import site
import sys
import sysconfig
from types import FrameType

_TAKES_NEXT_JOB = re.compile(r"\.get\(((block=)?True)?,? ?(timeout=[^)]*)?\)")
_READS_PIPE = re.compile(r"\s*(async )?for .* in .*\.std(out|err)\b")
_PAUSES = re.compile(r"\b(sleep|wait)\(")
_STOP_FLAG = re.compile(r"True|1|.*\b\w*(is_set|wait|stop|running|closed|alive|shutdown)\w*\b.*")


def is_application(frame: FrameType) -> bool:
    return is_application_code(frame.f_code.co_filename, frame.f_globals.get("__name__") or "")


def is_application_code(file: str, module: str) -> bool:
    """Outside the libraries' folders, or in an installed package that declares things with Hajer."""
    package = module.partition(".")[0]
    if package == "hajer":
        return module == "hajer.tracing.wrappers"
    return not file.startswith(_library_folders()) or package in _declaring_packages(len(sys.modules))


def is_between_jobs(frame: FrameType) -> bool:
    """Whether the frame takes its next job from a queue or pipe, or pauses between rounds of an endless loop."""
    code = frame.f_code
    line, end_line, start, end = next(itertools.islice(code.co_positions(), max(frame.f_lasti, 0) // 2, None))
    text = linecache.getline(code.co_filename, line or 0).encode()
    # Only the expression that is running counts, since a line may hold several statements.
    running = (text[start:end] if line == end_line else text).decode(errors="replace")
    if _TAKES_NEXT_JOB.search(running) or _READS_PIPE.match(text.decode()):
        return True
    ends = _ends_of_endless_loops(code.co_filename) if _PAUSES.search(running) else []
    return any(part.lineno == line and part.col_offset <= (start or 0) <= (part.end_col_offset or 0) for part in ends)


@functools.cache
def _ends_of_endless_loops(file: str) -> list[ast.expr | ast.stmt]:
    """Each such loop's condition, first statement and last statement."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    loops = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.While)
        and _STOP_FLAG.fullmatch(ast.unparse(node.test))
        and not any(isinstance(inner, ast.Break | ast.Return) for inner in ast.walk(node))
    ]
    return [part for loop in loops for part in (loop.test, loop.body[0], loop.body[-1])]


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), "<frozen")


@functools.lru_cache(maxsize=1)
def _declaring_packages(_module_count: int) -> frozenset[str]:
    hajer = sys.modules["hajer"]
    ours = {"hajer": hajer} | {name: getattr(hajer, name) for name in ("workflow", "component", "tool")}
    return frozenset(
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if type(module) is type(sys) and any(vars(module).get(key) is value for key, value in ours.items())
    )
