"""Runs of digits: cards, IBANs, phone numbers and US social security numbers."""

import re
from collections.abc import Iterator

from hajer.redaction.cards import digits_of, find_cards
from hajer.redaction.patterns import DASH, DASHES, GAP, SPACE, SPACES, START, Finding, compiled

FEWEST_DIGITS = 7

_RUN = f"[0-9](?:[0-9]{{3}}(?:\\+[0-9]{{4}}){{3}}(?![0-9])|[0-9().\t_{SPACES}{DASHES}]{{7,}}+)"
_END = rf"(?![A-Za-z0-9]|[.{DASHES}][0-9])"
# Searched in place of the text: with every digit a `0`, a pattern can start with a literal, which `re` finds quickly.
_SHAPES = bytes(
    ord("0" if each.isdigit() else "a" if each.isalpha() else "." if each in "().?+ \t_-" else "x")
    for each in map(chr, range(256))
)

_SSN = rf"{START}(?<![A-Z]-)(?<!#)(?!000|666)[0-9]{{3}}({DASH}|{SPACE})(?!00)[0-9]{{2}}\1(?!0000)[0-9]{{4}}{_END}"
_NORTH_AMERICAN = (
    rf"(?:(?:{START}1{GAP}?)?\([0-9]{{3}}\){GAP}?|{START}(?<![A-Z]-)(?<!#)(?:1{GAP})?"
    rf"(?:[0-9]{{3}}[.{DASHES}]|[2-9][0-9]{{2}}{SPACE}))[0-9]{{3}}{GAP}[0-9]{{4}}(?:x[0-9]{{1,5}})?{_END}"
)
_JOINT = rf"(?:{GAP}?\(|\){GAP}?|{GAP})?"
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


def find_numbers(text: str) -> Iterator[Finding]:
    for run in _runs(text):
        # Wide enough for a leading `(+`, and for an extension or ellipsis.
        start, end = max(0, run.start() - 2), run.end() + 8
        yield from find_cards(text, start, end)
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


def find_ibans(text: str) -> Iterator[Finding]:
    for tail in compiled(_IBAN_TAIL).finditer(_shape(text)):
        start = tail.start() - 2
        if not (length := _IBAN_LENGTHS.get(text[start : start + 2].upper())):
            continue
        match = compiled(rf"....(?:[{SPACES}-]?[A-Za-z0-9]){{{length - 4}}}").match(text, start)
        if match and _is_iban(match[0]) and not _is_hexadecimal_id(text, match):
            yield *match.span(), "IBAN"


def _is_iban(iban: str) -> bool:
    if len(digits_of(iban)) < 9:  # One in 97 phrases such as `ES2015-compatible code` passes the checksum.
        return False
    return int("".join(str(int(each, 36)) for each in iban[4:] + iban[:4] if each.isalnum())) % 97 == 1


def _is_hexadecimal_id(text: str, match: re.Match[str]) -> bool:
    """AD, AE, BA, BE, DE and EE are hexadecimal too. Their accounts are digits, and no more digits adjoin them."""
    if not compiled("[0-9A-Fa-f-]+").fullmatch(match[0]):
        return False
    around = text[max(0, match.start() - 1) : match.start()] + text[match.end() : match.end() + 1]
    return bool(compiled("[0-9A-Fa-f]").search(around) or compiled("[A-Fa-f]").search(match[0], 2))
