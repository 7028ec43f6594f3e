"""Text with its escapes decoded, so that `\\n` or `%40` hides no value, and the way back to the original."""

import bisect
import re
from collections.abc import Callable

from hajer.redaction.patterns import compiled

# Escaped quotes and backslashes stay, since they tell where a quoted value ends.
# Each starts with its own literal, which `re` finds far sooner than any one of several.
_ESCAPES = (
    r"\\\\{0,15}+(?:u001[bB]\[[0-9;]{0,20}m|x1b\[[0-9;]{0,20}m|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[nrtbf/.@+_() \t-])",
    r"&(?:#[0-9]{2,3}|#[xX][0-9A-Fa-f]{2}|quot|apos|amp|nbsp);",
    r"%(?:25){0,3}[0-9A-Fa-f]{2}",
    r"\x1b\[[0-9;]{0,20}m",
)
_FIRSTS = "\\&%\x1b"
_ENTITIES = {"&quot;": '"', "&apos;": "'", "&amp;": "&", "&nbsp;": " "}
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}


def unescape(text: str) -> tuple[str, Callable[[int], int]] | None:
    """The decoded text and a function from its positions to the original's, or None when nothing is escaped."""
    pieces: list[str] = []
    positions, shifts, done = [], [0], 0
    matches = [
        match
        for first, pattern in zip(_FIRSTS, _ESCAPES, strict=True)
        if first in text
        for match in compiled(pattern).finditer(text)
    ]
    for match in sorted(matches, key=re.Match.start):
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
    if len(escape) == 1:  # Regular expressions and Markdown escape punctuation.
        return _LETTERS.get(escape, escape)
    if escape[0] == "&":
        return _ENTITIES.get(escape) or chr(int(escape[3:-1], 16) if escape[2] in "xX" else int(escape[2:-1]))
    if escape[0] == "%":
        # Past 7F it is one byte of a letter outside ASCII; which letter does not matter.
        return "é" if escape[-2] > "7" else chr(int(escape[-2:], 16))
    return chr(int(escape[1:], 16))
