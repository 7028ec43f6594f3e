"""Values under sensitive names in text: JSON at any depth of escaping, Python reprs, YAML, headers and name=value."""

from collections.abc import Iterator

from hajer.redaction.names import PROBABILITY, category_of, fitting_end, is_value_name
from hajer.redaction.pairs import named_by_sibling
from hajer.redaction.patterns import Finding, compiled
from hajer.redaction.source import frame_end, is_plain_code

# Searched in the reversed text, where the rare character comes first and the name can follow it.
_NAME_REVERSED = r":[ \t]{0,32}+\*{0,2}+\]?+(?:([\"'`])\\{0,15}+)?+([A-Za-z0-9_.-]{1,64}+(?: [A-Za-z]{1,10}+)?+)"
_SEPARATOR = r"(?:=>|:=|={1,3}|:(?!:|//))(?:\*\*(?= ))?[ \t]{0,64}+"
_OPENING = r"\s{0,64}+(?:[burf]?(\\{0,15}+)(\"\"\"|[\"'`])|[\[{])"
# A tuple or a call, as in auth=("ann", "...") and BasicAuth(user="ann", ...). Unlike a password, it holds a quote.
_CALL = r"[\w.]{0,64}+\((?=[\w =,.]{0,64}+\\{0,15}+[\"'])(?:[^()\"'\n]|\"[^\"\n]{0,512}+\"|'[^'\n]{0,512}+'){1,256}+\)"
_LOOKUP = r"(?:os\.)?(?:environ\[|environ\.get\(|getenv\()\\{0,15}+[\"']\w{1,64}+\\{0,15}+[\"'][\])](?! or )"
_SCHEME = r"(?i:bearer|basic|token|digest|negotiate|bot|api-?key) +"
# A delimiter ends a bare value only where no more of the value can follow it.
_BARE = (
    r"(?:[^\s\"'\\&;,)\]}]++|\\++(?![nrt\"'])|[\"'](?=[A-Za-z0-9])"
    r"|[&;,)\]}]++(?![\s\"'\\]|\Z|[\w.\[\]-]{1,40}+[=:]))++"
)
_LINE = r"(?:[^\r\n\"\\]++|\\++(?![nr\"])|\"(?=[A-Za-z0-9]))++"
_BLOCK = r"[|>][+-]?\r?\n([ \t]++)[^\n]*+(?:\n\1[^\n]*+)*+"
_NEXT_LINE = r"\r?\n[ \t]{0,64}+([^\s:\"]++)(?=\r?\n|\"|\Z)"
_NOTHING = r"(?i:true|false|null|none|undefined|\*+)"
# How an error goes on after "Invalid token:", when it does not repeat the token.
_COMPLAINT = (
    r"\[(?:Errno|WinError) -?[0-9]{1,5}\]"
    r"|(?:(?i:please|must|expired|missing|required|invalid|cannot|expected|not|no|set"
    r"|unauthorized|forbidden|timeout)|HTTP|AccessDenied|(?:[A-Z][a-z]{1,15}){1,5}(?<=[a-z])(?:Error|Exception))"
    r"(?=[.,:]?(?:\s|\Z))"
)
_FAULTY = r"(?i:invalid|missing|bad|no|wrong|incorrect|expired) "
# Names that are also ordinary words, as in "the secret: more butter".
_EVERYDAY = r"(?i:(?:\w+ )?(?:secrets?|token|authorization|auth|credentials?|cookies?|pin|bearer|sig))"
_PROBABILITY = rf"{PROBABILITY}\\*+[\"']? ?[:=] ?-?[0-9]"
_THEN_PROBABILITY = rf"[^,]{{1,80}}+,(?:[^{{}}]{{0,400}}?|[^{{]{{1,8}}?){_PROBABILITY}"
_PROBABILITY_THEN = rf"{_PROBABILITY}[^{{}}]*+\Z"
_TYPESET = (("\u201c", '"'), ("\u201d", '"'), ("\uff1a", ":"))


def find_fields(text: str) -> Iterator[Finding]:
    if not text.isascii():
        for typeset, plain in _TYPESET:
            text = text.replace(typeset, plain)
    if ":" not in text and "=" not in text:
        return
    named = [
        (len(text) - 1 - match.start(), len(text) - match.end(), name, bool(match[1]), category)
        for match in compiled(_NAME_REVERSED).finditer(text.replace("=", ":")[::-1])
        if (category := category_of(name := match[2][::-1])) or is_value_name(name)
    ]
    done = 0
    for position, name_start, name, quoted, category in reversed(named):
        if position < done or not (separator := compiled(_SEPARATOR).match(text, position)):
            continue
        if not (category := category or named_by_sibling(text, position - len(name) - quoted, position)):
            continue
        if category != "SECRET":
            quote = compiled(r"\\{0,15}+[\"'`]").match(text, separator.end())
            start = (quote or separator).end()
            if end := fitting_end(category, text, start):
                done = end
                yield start, end, category
            continue
        if name == "token" and _has_probability(text, position):
            continue
        labels = not quoted and separator[0].startswith(":")
        if span := _value(text, separator.end(), name, name_start, labels=labels):
            done = span[1]
            yield *span, "SECRET"


def _has_probability(text: str, position: int) -> bool:
    """Whether the `token` whose separator is at `position` is a piece of a model's answer, as logprobs list them."""
    after = compiled(_THEN_PROBABILITY).match(text, position)
    return bool(after or compiled(_PROBABILITY_THEN).search(text, max(0, position - 160), position))


def _value(text: str, position: int, name: str, name_start: int, *, labels: bool) -> tuple[int, int] | None:
    if compiled(_LOOKUP).match(text, position):
        return None
    if call := compiled(_CALL).match(text, position):
        rest = compiled(_BARE).match(text, call.end())
        return position, (rest or call).end()
    if (end := frame_end(text, position)) is not None:
        if is_plain_code(text, position):
            return None
        # A frame may quote half a statement, whose bracket or quote is never closed.
        start = text.rfind("\n", 0, position)
        if span := _enclosed(text[start:end], position - start, labels=labels):
            return start + span[0], start + span[1]
    if labels and compiled(_COMPLAINT).match(text, position):
        # A line of its own may be YAML, whose value can be any words.
        is_yaml = _starts_line(text, name_start) and not compiled(_FAULTY).match(name)
        if not is_yaml:
            return None
    if span := _enclosed(text, position, labels=labels):
        return span
    return _after_label(text, position, name, name_start) if labels else _bare(text, position)


def _enclosed(text: str, position: int, *, labels: bool) -> tuple[int, int] | None:
    """A quoted or bracketed value. One that is never closed runs to the end of the text."""
    if not (opening := compiled(_OPENING).match(text, position)):
        return None
    start = opening.end()
    if not opening[2]:
        end = _bracket_end(text, start)
        if rest := compiled(_BARE).match(text, end):  # The bracket was only the start of a password.
            end = rest.end()
        return (start - 1, end) if end > start + 1 else (start, start)
    if compiled(r"\s|[),.\]}](?!\w)").match(text, start) and (labels or _closes(text, position, opening[0])):
        return start, start  # The quote closes a prompt, such as "Password:" or "token=".
    return start, _quote_end(text, start, len(opening[1]), opening[2])[0]


def _closes(text: str, position: int, quote: str) -> bool:
    """Whether the same quote stands just before the name, as in `"token="` and `"?token="`."""
    opened = compiled(r"[?&]?[\w-]{1,64}=\Z").search(text, max(0, position - 66), position)
    return bool(opened and text.endswith(quote, 0, opened.start()))


def _starts_line(text: str, name_start: int) -> bool:
    return bool(compiled(r"(?:\A|\n)[ \t>*-]*\Z").search(text, max(0, name_start - 32), name_start))


def _quote_end(text: str, start: int, escapes: int, quote: str) -> tuple[int, int]:
    """Where the closing quote starts and ends. Each round of escaping doubles the backslashes and adds one."""
    for match in compiled(rf"\\++(?:{quote})?|{quote}").finditer(text, start):
        closes = match[0].endswith(quote) and (len(match[0]) - len(quote)) % (2 * escapes + 2) == escapes
        if closes and not text[match.end() : match.end() + 1].isalnum():
            return match.end() - len(quote) - escapes, match.end()
    return len(text), len(text)


def _bracket_end(text: str, position: int) -> int:
    depth = 1
    while depth and (token := compiled(r"[\[\]{}]|(\\{0,15}+)([\"'])").search(text, position)):
        if token[2]:
            position = _quote_end(text, token.end(), len(token[1]), token[2])[1]
        else:
            position = token.end()
            depth += 1 if token[0] in "[{" else -1
    return len(text) if depth else position


def _after_label(text: str, position: int, name: str, name_start: int) -> tuple[int, int] | None:
    """The value in `name: value`, which may hold spaces when it has a line to itself."""
    if block := compiled(_BLOCK).match(text, position):
        return block.span()
    if alone := compiled(_NEXT_LINE).match(text, position):
        return alone.span(1)
    if compiled(_EVERYDAY).fullmatch(name) and compiled(r"[A-Za-z][a-z]{0,14},? [a-z]+\b(?![\w=-])").match(
        text, position, position + 64
    ):
        return _bare(text, position) if compiled(_SCHEME).match(text, position) else None
    span = _bare(text, position)
    starts_line = _starts_line(text, name_start)
    if span and (starts_line or "cookie" in name.lower()) and (line := compiled(_LINE).match(text, span[1])):
        return span[0], span[1] + len(line[0].rstrip())
    return span


def _bare(text: str, position: int) -> tuple[int, int] | None:
    if scheme := compiled(_SCHEME).match(text, position):
        position = scheme.end()
    value = compiled(_BARE).match(text, position)
    return value.span() if value and not compiled(_NOTHING).fullmatch(value[0]) else None
