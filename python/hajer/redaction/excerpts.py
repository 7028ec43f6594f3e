"""Node's JSON errors quote ten characters either side of the fault: too few to tell what they were cut from."""

from collections.abc import Iterator

from hajer.redaction.patterns import Finding, compiled

_ENDING = " is not valid JSON"
_QUOTE = r'\\{0,7}"'
_EXCERPT = (
    rf"', (?:\.\.\.{_QUOTE}([\s\S]{{1,120}}?){_QUOTE}(?:\.\.\.)?|{_QUOTE}([\s\S]{{1,120}}?){_QUOTE}\.\.\.){_ENDING}"
)


def find_excerpts(text: str) -> Iterator[Finding]:
    if _ENDING in text:
        for match in compiled(_EXCERPT).finditer(text):
            yield *match.span(match.lastindex or 0), "EXCERPT"
