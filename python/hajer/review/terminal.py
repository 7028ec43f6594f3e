"""Laying users' text out on a terminal."""

import json
import os
import sys
from collections.abc import Sequence

import click

from hajer.payload.encode import encode
from hajer.text import one_line, plain

_COLORS = {
    **dict.fromkeys(("passed", "verified", "fixed", "pass", "ok"), "green"),
    **dict.fromkeys(("failed", "failing", "errored", "aborted", "regressed", "fail", "lost", "error"), "red"),
    **dict.fromkeys(("flaky", "not graded", "untested", "noise", "removed", "changed"), "yellow"),
}


def use_color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def json_text(document: object) -> str:
    """ASCII, so that a terminal acts on none of it, and indented only for a terminal."""
    indent = 2 if sys.stdout.isatty() else None
    try:
        text = json.dumps(document, indent=indent, allow_nan=False, check_circular=False)
    except ValueError:
        text = json.dumps(json.loads(encode(document)), indent=indent)
    # CI runners obey these anywhere in a line. JSON readers undo the escape.
    return text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[")


def paint(word: str, color: bool) -> str:
    """A status word in its colour. It may be padded or in capitals."""
    shade = _COLORS.get(word.strip().lower()) if color else None
    return click.style(word, fg=shade, bold=True) if shade else word


def indented(text: str, prefix: str) -> list[str]:
    return [(prefix + line).rstrip() for line in plain(text).strip("\n").split("\n")]


def excerpt(text: str, prefix: str) -> list[str]:
    """The start and end of a long message, which is where a traceback names its cause."""
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) > 7:
        lines = [*lines[:3], f"… {len(lines) - 6:,} more lines …", *lines[-3:]]
    return [prefix + ("  " if number else "") + one_line(line, 600) for number, line in enumerate(lines)]


def table(rows: Sequence[Sequence[str]], color: bool, status_column: int = 0) -> list[str]:
    """Aligned columns. One very long cell does not widen its column."""
    cells = [[one_line(cell, 300) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width]
        if color:
            padded[status_column] = paint(padded[status_column], color)
        lines.append("  ".join(padded).rstrip())
    return lines
