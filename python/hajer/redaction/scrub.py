"""Replacing what the catalog finds in a text, and then clipping it."""

from hajer.redaction.catalog import HOME, Catalog
from hajer.redaction.patterns import LOOKAHEAD, Finding, compiled, marker

_MOST_ROUNDS = 6
_LONGEST_MARKER = 52


def scrub(catalog: Catalog, text: str, limit: int) -> str:
    """At most `limit` characters, in which the catalog finds nothing."""
    # A marker or the clip can give the text next to it the edge that it lacked to be a match.
    for _ in range(_MOST_ROUNDS):
        scrubbed = _scrub_once(catalog, text, limit)
        if scrubbed == text:
            return text
        text = scrubbed
    # Only values glued end to end get here. Halving keeps the time linear, where more rounds would not.
    while found := catalog.find(text):
        text = clip(catalog, text, min(found[0][0], len(text) // 2))
    return text


def clip(catalog: Catalog, text: str, limit: int) -> str:
    """A marker is kept whole or dropped."""
    if len(text) <= limit:
        return text
    start = text.rfind("[", max(0, limit - _LONGEST_MARKER), limit)
    match = compiled(catalog.markers).match(text, start) if start >= 0 else None
    return text[: start if match and match.end() > limit else limit]


def _scrub_once(catalog: Catalog, text: str, limit: int) -> str:
    """Reads only as far as can survive the clip, and further when redaction has made room."""
    reach = limit + _LONGEST_MARKER
    while True:
        window = text[: reach + LOOKAHEAD]
        if not window.isascii():
            window = compiled("[\ud800-\udfff]").sub("\ufffd", window)
        whole = len(window) == len(text)
        scrubbed = _replaced(window, catalog.find(window), len(window) if whole else reach)
        if whole or len(scrubbed) >= limit + _LONGEST_MARKER:
            return clip(catalog, scrubbed, limit)
        reach = 4 * reach + LOOKAHEAD


def _replaced(text: str, found: list[Finding], reach: int) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, category in found:
        if start >= reach:
            break
        quote = _json_quote(text, start, end)
        pieces += text[done:start], "~" if category == HOME else f"{quote}{marker(category)}{quote}"
        done = end
    return "".join(pieces) + text[done:reach]


def _json_quote(text: str, start: int, end: int) -> str:
    """The quote that keeps JSON valid when a marker takes the place of a member's number, array or object."""
    if text[start] in "[{-0123456789" and compiled(r"[,}\s]|\\+n").match(text, end):
        name_end = compiled(r"(?<!\\)(\\*\"): ?\Z").search(text, max(0, start - 20), start)
        return name_end[1] if name_end else ""
    return ""
