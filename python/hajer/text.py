"""Users' text, made safe to print."""

import re

# Control characters, bidirectional overrides, line separators and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# CI runners obey `::error` after any indent, and `##[error]` or `##vso[...]` anywhere in a line.
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##(?:vso)?)(?=\[)", re.MULTILINE)


def plain(text: str) -> str:
    """Text that neither a terminal nor a CI runner acts on. Line feeds and tabs stay."""
    visible = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return _CI_COMMAND.sub(r"\g<0>\\", visible)


def one_line(text: str, limit: int = 200) -> str:
    """`plain` text on a single line, ending in an ellipsis when it was longer than `limit`."""
    line = " ".join(text.split())
    return plain(line if len(line) <= limit else line[: limit - 1] + "…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
