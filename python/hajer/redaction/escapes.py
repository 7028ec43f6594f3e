"""Text with its escapes decoded, so that `\\n` or `%40` hides no value, and the way back to the original."""

import bisect
from collections.abc import Callable

from hajer.redaction.patterns import compiled

# Escaped quotes and backslashes stay, since they tell where a quoted value ends.
_ESCAPE = (
    r"\\\\{0,15}+(?:u001[bB]\[[0-9;]{0,20}m|x1b\[[0-9;]{0,20}m|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[nrtbf/])"
    r"|%[0-9A-Fa-f]{2}|\x1b\[[0-9;]{0,20}m"
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "/": "/"}


def unescape(text: str) -> tuple[str, Callable[[int], int]] | None:
    """The decoded text and a function from its positions to the original's, or None when nothing is escaped."""
    if "\\" not in text and "%" not in text and "\x1b" not in text:
        return None
    pieces: list[str] = []
    positions, shifts, done = [], [0], 0
    for match in compiled(_ESCAPE).finditer(text):
        start, end = match.span()
        pieces += text[done:start], _decoded(match[0].lstrip("\\"))
        positions.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start - 1)
        done = end
    if not pieces:
        return None
    return "".join(pieces) + text[done:], lambda position: position + shifts[bisect.bisect_left(positions, position)]


def _decoded(escape: str) -> str:
    if escape.endswith("m"):
        return " "  # A terminal colour.
    if escape[0] == "%" and escape[1] > "7":
        return "é"  # One byte of a letter outside ASCII; which letter does not matter.
    return _LETTERS.get(escape) or chr(int(escape[1:], 16))
