"""Street addresses. A postcode is quick to find, so only the text around one is searched."""

from collections.abc import Iterator

from hajer.redaction.patterns import Finding, compiled

_SIGNS = {" ": " ", "?": " ", ",": ".", "\t": ".", "|": ".", ":": ".", "\n": "."}
_SHAPES = bytes(
    ord("0" if each.isdigit() else "A" if each.isupper() else "a" if each.isalpha() else _SIGNS.get(each, "x"))
    for each in map(chr, range(256))
)
# Five digits after a state, a town or a comma; digits before a town; an Australian, British or Canadian postcode.
_AFTER_PLACE = "|".join(f"(?<={place} 00000)" for place in ("[.A ]", "[. ]aa", *("A" + "a" * n for n in range(1, 14))))
_LIKELY_POSTCODE = (
    rf"0(?:(?<=[. ]0)000(?:0(?!0)(?:{_AFTER_PLACE}|(?<=\.00000))|0? ?A|(?<=AA 0000))|[Aa][Aa0](?![0Aa]))".encode()
)
_BEFORE, _AFTER = 160, 64

_HOUSE = r"[0-9](?<![\w$.:/-].)[0-9]{0,4}+[A-Za-z]?(?:[/-][0-9]{1,4})?"
_NAME = r"(?:[A-ZÀ-Þ][\w'\u2019.-]{0,24}+|[0-9]{1,3}(?:st|nd|rd|th))"
_WORD = r"[\w'\u2019.#-]{1,25}+"
_BREAK = r"\*{0,2}+(?:,? {0,2}+\r?\n {0,8}+|, ?| {0,16}+\| {0,16}+|\t| )"
# These mean a street in any case. The others are everyday words, which count only among capitalised ones.
_SURE_KIND = r"(?i:street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|dr|pkwy|hwy)\b\.?"
_KIND = (
    rf"(?:{_SURE_KIND}|(?i:drive|court|ct|way|place|pl|terrace|parkway|highway|square|sq|circle|cir|crescent|close"
    r"|gardens|grove|mews|row|hill|loop|trail|plaza|alley|walk|park|broadway)\b\.?)"
)
_UNIT = r"(?:(?i:apt|apartment|suite|ste|unit|flat|floor|fl)\.? #?|#)\w{1,5}+"
_PLACE = rf"(?:{_BREAK}(?:{_UNIT}|{_NAME}|upon|on|of))"
_BRITISH_OR_CANADIAN = r"(?i:[a-z]{1,2}[0-9][a-z0-9]? ?[0-9][a-z]{2}|[a-z][0-9][a-z] ?[0-9][a-z][0-9])"
_ZIP = r"[0-9]{5}(?:-[0-9]{4})?"
_POSTCODE = rf"(?:{_ZIP}|{_BRITISH_OR_CANADIAN}|(?:NSW|VIC|QLD|SA|WA|TAS|NT|ACT) [0-9]{{4}})"
# On the Continent the postcode comes before the town.
_TOWN = rf"{_BREAK}[0-9]{{4,5}}(?: ?[A-Z]{{2}})? [A-ZÀ-Þ][\w'-]{{1,24}}+"
_FRENCH = (
    rf"(?: bis| ter)?,? (?i:rue|avenue|av\.|boulevard|bd|place|chemin|allée|impasse|quai|route)(?: {_WORD}){{1,6}}?"
)
_NAMED = rf",?(?: {_NAME}){{1,4}} (?=[A-Z]){_KIND}"
_TYPED = rf"(?: {_WORD}){{1,3}} {_SURE_KIND}"
STREET = rf"{_HOUSE}(?:{_NAMED}|{_TYPED})(?:{_BREAK}{_UNIT})?"
_NUMBER_FIRST = (
    rf"{_HOUSE}(?:(?:{_NAMED}{_PLACE}{{0,8}}?{_BREAK}{_POSTCODE}"
    rf"|{_TYPED}(?:{_BREAK}{_WORD}){{0,6}}?(?:(?:{_BREAK}[A-Za-z]{{2}} |, ){_ZIP}|{_BREAK}{_BRITISH_OR_CANADIAN})"
    rf"|(?: {_NAME}){{1,4}}(?:,|(?=\r?\n)){_PLACE}{{1,5}}?(?:, [A-Z]{{2}} {_ZIP}|{_BREAK}{_BRITISH_OR_CANADIAN})"
    rf")(?!\w|\.[0-9])|{_FRENCH}{_TOWN})"
)
_BOX = rf"P\.? ?O\.? (?:Box|BOX) [0-9]{{1,6}}{_PLACE}{{1,5}}?{_BREAK}{_POSTCODE}(?!\w)"
_STREET_BEFORE_NUMBER = (
    r"\b(?:(?:[A-ZÀ-Þ][\w-]{1,30} ?)?(?i:stra(?:ß|ss)e|str\.|weg|platz|allee|gasse|damm|ufer"
    r"|straat|laan|gracht|plein|gatan|vej)"
    rf"|(?:Via|Viale|Piazza|Corso|Calle|Avenida|Plaza|Paseo|Carrer|Rua)(?: {_WORD}){{1,5}}?),? \Z"
)


def find_addresses(text: str) -> Iterator[Finding]:
    for start, end in _around_postcodes(text):
        for pattern in (_NUMBER_FIRST, _BOX):
            for match in compiled(pattern).finditer(text, start, end):
                yield *match.span(), "ADDRESS"
        for match in compiled(_HOUSE + _TOWN).finditer(text, start, end):
            if street := compiled(_STREET_BEFORE_NUMBER).search(text, max(0, match.start() - 64), match.start()):
                yield street.start(), match.end(), "ADDRESS"


def _around_postcodes(text: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for match in compiled(_LIKELY_POSTCODE).finditer(text.encode("ascii", "replace").translate(_SHAPES)):
        start = max(0, match.start() - _BEFORE)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, match.end() + _AFTER))
    return spans
