"""Card numbers, and the expiry and security code that follow one."""

from collections.abc import Iterator

from hajer.redaction.patterns import CUT, DASH, GAP, SPACE, START, Finding, compiled

# Tabs, underscores and spaced dashes also part columns and ids, so with them a card must have its printed groups.
_WIDE_GAP = rf"(?:[\t_]|{SPACE}{DASH}{SPACE})"
_CARD_DIGITS = (
    rf"[2-6][0-9]{{3}}(?:[0-9]{{9,15}}|(?:\+[0-9]{{4}}){{3}}|{GAP}[0-9]{{6}}{GAP}[0-9]{{4,5}}"
    rf"|(?:{GAP}{{1,2}}[0-9]{{4}}){{2}}{GAP}{{1,2}}[0-9]{{1,4}}"
    rf"|(?:{_WIDE_GAP}[0-9]{{4}}){{3}}|{_WIDE_GAP}[0-9]{{6}}{_WIDE_GAP}[0-9]{{4,5}})"
)
# A look-ahead, so that a number before a card does not use up its first digits.
_CARD = rf"(?=[2-6])(?<![0-9])(?<!\b0\.)(?=({_CARD_DIGITS})(?![0-9])((?:{_WIDE_GAP}|{GAP})[0-9]{{3}}(?![0-9]))?)"
_CUT_CARD = (
    rf"{START}(?:4[0-9]|5[1-5]|3[47]|6[05])[0-9]{{2}}(?:(?:{GAP}[0-9]{{1,6}}+){{1,3}}|[0-9]{{6,11}}){SPACE}?{CUT}"
    rf"(?:\.\.\.{GAP}?[0-9]++(?:{GAP}[0-9]{{2,6}}+){{0,3}})?"
)
# The networks' prefixes and lengths. A tenth of all numbers pass the checksum, timestamps among them.
_ISSUED = "4(?:.{12}|.{15}|.{18})|(?:5[1-5]|2[2-7]).{14}|3[47].{13}|3[0689](?:.{12}|.{14})|(?:35|5[06-8]|6.).{14,17}"
_UUID = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_DOUBLED = str.maketrans("0123456789", "0246813579")

_EXPIRY = r"(?:(?:0?[1-9]|1[0-2]) ?[/|-] ?(?:20)?[0-9]{2}|20[0-9]{2}-[01][0-9])(?![0-9]|[/.-][0-9])"
_CODE = r"[0-9]{3,4}(?![0-9A-Za-z]|[/.-][0-9])"
_BETWEEN = r"[\s,;:|/\\\"'`*()-]{1,12}+"
_EXPIRY_LABEL = (
    r"(?i:exp(?:ir(?:y|es|ation|ing))?(?:[ _-]?(?:date|month|year))?|(?:valid|good)[ _-]?(?:thru|through|until))"
)
_CODE_LABEL = r"(?i:cv[vcn]2?|csc|cid|(?:security|verification) code|code on the back)"
_IS = r"(?:[\s.:=#|\\\"'`*]|is\b|on\b|of\b|in\b){0,12}+"
_LABELLED_EXPIRY = rf"{_EXPIRY}|(?:[A-Z][a-z]{{2,8}} )?[0-9]{{1,4}}(?![0-9A-Za-z]|[/.-][0-9]| [a-z]+s\b)"
# With no label, three digits are a security code only beside an expiry.
_UNLABELLED = (
    rf"{_BETWEEN}(?:({_CODE}){_BETWEEN})??((?![0-9]{{1,2}} ?- ?[0-9]{{2}}\b){_EXPIRY}"
    rf"|(?:0[1-9]|1[0-2])[ -]?[2-4][0-9](?={_BETWEEN}{_CODE}))(?(1)|(?:{_BETWEEN}({_CODE}))?)"
)
_LABELLED = (
    rf"(?<![A-Za-z])(?:{_EXPIRY_LABEL}{_IS}({_LABELLED_EXPIRY})(?:[ ,]{{1,2}}({_CODE}))?|{_CODE_LABEL}{_IS}({_CODE}))"
)
_NEAR = 160


def is_card(digits: str) -> bool:
    if not compiled(_ISSUED).fullmatch(digits):
        return False
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def is_expiry(name: str, value: object) -> bool:
    """Whether a member that follows a card in an object is its expiry."""
    if not (isinstance(value, str) or (isinstance(value, int) and 0 < value < 10_000)):
        return False
    return bool(compiled(rf"{_EXPIRY_LABEL}\Z").search(name[-64:]) and compiled(_LABELLED_EXPIRY).fullmatch(str(value)))


def find_cards(text: str, start: int, end: int) -> Iterator[Finding]:
    for match in compiled(_CARD).finditer(text, start, end):
        digits = digits_of(match[1])
        if is_card(digits):
            if not _is_inside_id(text, *match.span(1)):
                yield from _with_details(text, *match.span(1))
        elif match[2] and is_card(digits + match[2][-3:]):
            yield from _with_details(text, match.start(), match.end(2))
    for match in compiled(_CUT_CARD).finditer(text, start, end):
        if 8 <= len(digits_of(match[0].partition("...")[0])) < 16:
            yield *match.span(), "CARD"


def _with_details(text: str, start: int, end: int) -> Iterator[Finding]:
    yield start, end, "CARD"
    for match in (compiled(_UNLABELLED).match(text, end), *compiled(_LABELLED).finditer(text, end, end + _NEAR)):
        if match:
            yield from ((*match.span(group), "CARD") for group in (1, 2, 3) if match[group])


def digits_of(text: str) -> str:
    return text if text.isdigit() else "".join(filter(str.isdigit, text))


def _is_inside_id(text: str, start: int, end: int) -> bool:
    """Whether the digits belong to a hash, a UUID or the fraction of a decimal."""
    if not text[start:end].isdigit():
        uuids = compiled(_UUID).finditer(text, max(0, start - 36), end + 36)
        return any(uuid.start() <= start < uuid.end() for uuid in uuids)
    before, after = text[max(0, start - 24) : start], text[end : end + 24]
    if compiled(r"(?<![0-9])[0-9]{1,12}\.\Z").search(before):
        return True
    rest = compiled(r"[0-9A-Fa-f]*\Z").findall(before)[0] + compiled("^[0-9A-Fa-f]*").findall(after)[0]
    # A few letters are the edge of a word, as in `card4111...`, unless they make up a span id's 16 characters.
    return bool(rest) and (not rest.isalpha() or len(rest) > 5 or len(rest) + end - start == 16)
