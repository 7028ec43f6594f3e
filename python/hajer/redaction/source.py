"""Source code in tracebacks, where only a literal can be a secret and the error's own line must survive."""

from hajer.redaction.patterns import compiled

_LONGEST_LINE = 400
# A SyntaxError's frame names no function, and what it quotes may not be code at all.
_FRAME_HEAD = r'", line [0-9]{1,7}, in [^\n]{1,100}\Z'
_FRAME_REST = r"[^\n]{0,2000}+(?:\n {4}[^\n]{0,400}+){0,4}+(?=\n(?! {4})|\Z)"
_CODE = r"""(?:[^"'#\\]|"[^"\\]*+"|'[^'\\]*+')*+"""
_NO_LITERAL = r"""[^"'#0-9\n]{0,400}+(?<![\[({,\\\r])\r?(?:\n|\Z)"""


def frame_end(text: str, position: int) -> int | None:
    """Where the quoted source ends, when `position` is in the first line of a frame's."""
    line = text.rfind("\n", max(0, position - _LONGEST_LINE), position)
    if line < 0 or not text.startswith("    ", line + 1):
        return None
    if not compiled(_FRAME_HEAD).search(text, max(0, line - 130), line):
        return None
    rest = compiled(_FRAME_REST).match(text, position)
    return rest.end() if rest else None


def is_plain_code(text: str, position: int) -> bool:
    """Whether `position`, in a line of source, is outside strings and comments, and no literal follows it."""
    line = text.rfind("\n", 0, position)
    return bool(compiled(_CODE).fullmatch(text, line + 1, position) and compiled(_NO_LITERAL).match(text, position))
