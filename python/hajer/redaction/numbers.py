"""Cards, IBANs, phone numbers and US social security numbers."""

import re
from collections.abc import Iterator

from hajer.redaction.patterns import CUT, Finding, compiled

FEWEST_DIGITS = 7

# Models often write no-break spaces and hyphens.
_SPACES = " \u00a0\u2009\u202f"
_DASHES = "\u2010\u2011\u2012\u2013-"
_SPACE, _DASH, _GAP = f"[{_SPACES}]", f"[{_DASHES}]", f"[.{_SPACES}{_DASHES}]"
_RUN = f"[0-9](?:[0-9]{{3}}(?:\\+[0-9]{{4}}){{3}}(?![0-9])|[0-9().{_SPACES}{_DASHES}]{{7,}}+)"
# Not part of a word, a decimal or a longer hyphenated id.
_START = rf"(?<![A-Za-z0-9])(?<![0-9][.{_DASHES}])"
_END = rf"(?![A-Za-z0-9]|[.{_DASHES}][0-9])"
# Searched in place of the text: with every digit a `0`, a pattern can start with a literal, which `re` finds quickly.
_SHAPES = bytes(
    ord("0" if each.isdigit() else "a" if each.isalpha() else "." if each in "().?+ -" else "x")
    for each in map(chr, range(256))
)

_CARD_DIGITS = (
    rf"[2-6][0-9]{{3}}(?:[0-9]{{9,15}}|(?:\+[0-9]{{4}}){{3}}|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}"
    rf"|(?:{_GAP}{{1,2}}[0-9]{{4}}){{2}}{_GAP}{{1,2}}[0-9]{{1,4}})"
)
# A look-ahead, so that a number before a card does not use up its first digits.
_CARD = rf"(?=[2-6])(?<![0-9])(?<!\b0\.)(?=({_CARD_DIGITS})(?![0-9])({_GAP}[0-9]{{3}}(?![0-9]))?)"
_CUT_CARD = (
    rf"{_START}(?:4[0-9]|5[1-5]|3[47]|6[05])[0-9]{{2}}(?:(?:{_GAP}[0-9]{{1,6}}+){{1,3}}|[0-9]{{6,11}}){_SPACE}?{CUT}"
    rf"(?:\.\.\.{_GAP}?[0-9]++(?:{_GAP}[0-9]{{2,6}}+){{0,3}})?"
)
# The networks' prefixes and lengths. A tenth of all numbers pass the checksum, timestamps among them.
_ISSUED = "4(?:.{12}|.{15}|.{18})|(?:5[1-5]|2[2-7]).{14}|3[47].{13}|3[0689](?:.{12}|.{14})|(?:35|5[06-8]|6.).{14,17}"
_UUID = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_DOUBLED = str.maketrans("0123456789", "0246813579")

_SSN = rf"{_START}(?<![A-Z]-)(?<!#)(?!000|666)[0-9]{{3}}({_DASH}|{_SPACE})(?!00)[0-9]{{2}}\1(?!0000)[0-9]{{4}}{_END}"
_NORTH_AMERICAN = (
    rf"(?:(?:{_START}1{_GAP}?)?\([0-9]{{3}}\){_GAP}?|{_START}(?<![A-Z]-)(?<!#)(?:1{_GAP})?"
    rf"(?:[0-9]{{3}}[.{_DASHES}]|[2-9][0-9]{{2}}{_SPACE}))[0-9]{{3}}{_GAP}[0-9]{{4}}(?:x[0-9]{{1,5}})?{_END}"
)
_JOINT = rf"(?:{_GAP}?\(|\){_GAP}?|{_GAP})?"
_DATE_OR_AMOUNT = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])|[0-9]{1,15}\.[0-9]{1,2}(?!\.?[0-9])|[0-9.]{5,19},[0-9]{2}\b"
_INTERNATIONAL = (
    rf"\+(?<![0-9]\+)(?!{_DATE_OR_AMOUNT})(?:1(?:{_JOINT}[0-9]){{10}}|[2-9](?:{_JOINT}[0-9]){{7,14}})(?![0-9])"
)
# Digits with no telling shape count only after a word that says what they are.
_LABELLED = (
    r"(?i)\b(?:(ssn|social security)|(?:tele|cell)?phone|mobile|tel|fax|whatsapp|call (?:me|us) (?:at|on))\b"
    r"(?: number| no| is|[ .:#*-]){0,6}+\(?\Z"
)
_LABELLED_DIGITS = rf"[0-9](?:{_JOINT}[0-9]){{8,14}}(?![0-9A-Za-z:])"

_IBAN_TAIL = rb"0(?<=aa0)0(?=(?:\.?[a0]){11})"
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}


def is_card(digits: str) -> bool:
    if not compiled(_ISSUED).fullmatch(digits):
        return False
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def find_numbers(text: str) -> Iterator[Finding]:
    for run in _runs(text):
        # Wide enough for a leading `(+`, and for an extension or ellipsis.
        start, end = max(0, run.start() - 2), run.end() + 8
        yield from _find_cards(text, start, end)
        for pattern, category in ((_SSN, "SSN"), (_INTERNATIONAL, "PHONE"), (_NORTH_AMERICAN, "PHONE")):
            for match in compiled(pattern).finditer(text, start, end):
                yield *match.span(), category
        if (digits := compiled(_LABELLED_DIGITS).match(text, run.start())) and (
            label := compiled(_LABELLED).search(text, max(0, start - 30), run.start())
        ):
            yield *digits.span(), "SSN" if label[1] else "PHONE"


def _shape(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_SHAPES)


def _runs(text: str) -> Iterator[re.Match[str]]:
    for likely in compiled(rb"0[0.]{7,}+").finditer(_shape(text)):
        if likely[0].count(b"0") >= FEWEST_DIGITS:
            yield from compiled(_RUN).finditer(text, *likely.span())


def _find_cards(text: str, start: int, end: int) -> Iterator[Finding]:
    for match in compiled(_CARD).finditer(text, start, end):
        digits = _digits(match[1])
        if is_card(digits):
            if not _is_inside_id(text, *match.span(1)):
                yield *match.span(1), "CARD"
        elif match[2] and is_card(digits + match[2][1:]):
            yield match.start(), match.end(2), "CARD"
    for match in compiled(_CUT_CARD).finditer(text, start, end):
        if 8 <= len(_digits(match[0].partition("...")[0])) < 16:
            yield *match.span(), "CARD"


def _digits(text: str) -> str:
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


def find_ibans(text: str) -> Iterator[Finding]:
    for tail in compiled(_IBAN_TAIL).finditer(_shape(text)):
        start = tail.start() - 2
        if not (length := _IBAN_LENGTHS.get(text[start : start + 2].upper())):
            continue
        match = compiled(rf"....(?:[{_SPACES}-]?[A-Za-z0-9]){{{length - 4}}}").match(text, start)
        if match and _is_iban(match[0]) and not _is_hexadecimal_id(text, match):
            yield *match.span(), "IBAN"


def _is_iban(iban: str) -> bool:
    if len(_digits(iban)) < 9:  # One in 97 phrases such as `ES2015-compatible code` passes the checksum.
        return False
    return int("".join(str(int(each, 36)) for each in iban[4:] + iban[:4] if each.isalnum())) % 97 == 1


def _is_hexadecimal_id(text: str, match: re.Match[str]) -> bool:
    """AD, AE, BA, BE, DE and EE are hexadecimal too. Their accounts are digits, and no more digits adjoin them."""
    if not compiled("[0-9A-Fa-f-]+").fullmatch(match[0]):
        return False
    around = text[max(0, match.start() - 1) : match.start()] + text[match.end() : match.end() + 1]
    return bool(compiled("[0-9A-Fa-f]").search(around) or compiled("[A-Fa-f]").search(match[0], 2))
