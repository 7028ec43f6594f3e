"""Every finder, run over one text."""

import re
from collections.abc import Iterable, Iterator

from hajer.redaction.addresses import find_addresses
from hajer.redaction.credentials import find_http_credentials, find_keys, find_stated_passwords, find_url_passwords
from hajer.redaction.emails import find_emails
from hajer.redaction.escapes import unescape
from hajer.redaction.excerpts import find_excerpts
from hajer.redaction.fields import find_fields
from hajer.redaction.labels import find_labelled
from hajer.redaction.numbers import FEWEST_DIGITS, find_ibans, find_numbers
from hajer.redaction.pairs import find_pairs
from hajer.redaction.patterns import MASK, Finding, compiled
from hajer.redaction.tables import find_cells

# Where two findings cover the same text, the earlier category here names it.
CATEGORIES = (
    *("PRIVATE_KEY", "API_KEY", "JWT", "URL_PASSWORD", "BEARER_TOKEN", "BASIC_AUTH"),
    *("IBAN", "CARD", "SSN", "PHONE", "EMAIL", "DATE_OF_BIRTH", "ACCOUNT_NUMBER", "ADDRESS", "SECRET", "EXCERPT"),
)
# Not a category: this finding is replaced by `~`.
HOME = ""

# `0` for a digit, `a` for any other character of a key, `!` for one that some rule turns on, else a space.
_SHAPES = bytes(
    ord("0" if each.isdigit() else "a" if each.isalpha() or each in "_-" else "!" if each in "@:=%&<[(\\\x1b" else " ")
    for each in map(chr, range(256))
)
_DIGITS_AS_LETTERS = bytes.maketrans(b"0", b"a")
_SHORTEST_KEY = b"a" * 18


class Catalog:
    def __init__(
        self,
        patterns: Iterable[tuple[str, str]],
        api_key: str | None,
        home: str,
        secrets: Iterable[str],
        *,
        enabled: bool,
    ) -> None:
        self._secrets = tuple(secrets) if enabled else ()
        self._patterns = tuple(patterns) if enabled else ()
        self._api_key = api_key
        self._enabled = enabled
        self._home = [folder for folder in home.replace("\\", "/").split("/") if folder] if enabled else []
        self._ranks = {name: rank for rank, name in enumerate((*CATEGORIES, *dict(self._patterns), HOME))}
        self.markers = rf"\[redacted:(?:{'|'.join(re.escape(name) for name in self._ranks if name)})\]"

    def find(self, text: str) -> list[Finding]:
        """What to replace, in order and with overlaps joined. The markers of an earlier redaction are left alone."""
        if "[redacted:" in text:
            text = compiled(self.markers).sub(lambda match: MASK * len(match[0]), text)
        found = self._find_literal(text)
        if not self._enabled:
            return self._joined(text, found)
        shape = _shape(text)
        if shape.find(b"!") < 0 and "--" not in text and "\uff1a" not in text:
            found += _find_shaped(text, shape)
        elif decoded := unescape(text):
            # Decoding can make a delimiter of a password's own character, so delimited values are sought in both.
            found += _find_delimited(text)
            if "%" in text or "\\." in text or "\\-" in text:  # It may be a plain sign before a number.
                found += find_numbers(text)
            if "\n" in text:
                found += find_cells(text)
            view, original = decoded
            inside = [*self._find_literal(view), *_find_delimited(view), *_find_shaped(view, _shape(view))]
            found += [(original(start), original(end), category) for start, end, category in inside]
        else:
            found += (*_find_delimited(text), *_find_shaped(text, shape))
        return self._joined(text, found) if found else found

    def _find_literal(self, text: str) -> list[Finding]:
        """The configured key, known secrets, the home directory and the user's patterns."""
        found = []
        if self._api_key and self._api_key in text:
            key = re.escape(self._api_key)
            # A stand-in such as `test` would otherwise be found inside ordinary words.
            pattern = key if len(self._api_key) >= 8 else rf"(?<![\w-]){key}(?![\w-])"
            found += [(*match.span(), "API_KEY") for match in compiled(pattern).finditer(text)]
        for secret in self._secrets:
            if secret in text:
                found += [(*match.span(), "SECRET") for match in re.finditer(re.escape(secret), text)]
        if self._home and self._home[-1] in text:
            found += [(*match.span(), HOME) for match in compiled(_home_pattern(self._home)).finditer(text)]
        for category, pattern in self._patterns:
            for gap in compiled(f"[^{MASK}]+").finditer(text):
                found += [(*match.span(), category) for match in compiled(pattern).finditer(text, *gap.span())]
        return found

    def _joined(self, text: str, found: list[Finding]) -> list[Finding]:
        # `password@host` in a URL only looks like an email.
        passwords = {end for _, end, category in found if category == "URL_PASSWORD"}
        joined: list[Finding] = []
        for start, end, category in sorted(found, key=lambda each: (each[0], -each[1], self._ranks[each[2]])):
            if not text[start:end].strip(MASK) or (category == "EMAIL" and text.find("@", start, end) in passwords):
                continue
            if joined and start < joined[-1][1]:
                first, last, name = joined[-1]
                joined[-1] = first, max(last, end), name or category
            else:
                joined.append((start, end, category))
        return joined


def _shape(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_SHAPES)


def _find_delimited(text: str) -> Iterator[Finding]:
    yield from find_url_passwords(text)
    yield from find_fields(text)
    yield from find_pairs(text)


def _find_shaped(text: str, shape: bytes) -> list[Finding]:
    """Each finder runs only on a text that has what it needs, which is what keeps harmless text cheap."""
    found = list(find_emails(text)) if "@" in text else []
    digits = shape.count(b"0")
    if digits >= FEWEST_DIGITS:
        found += (*find_numbers(text), *find_ibans(text))
    if digits >= 3:
        found += (*find_labelled(text), *find_addresses(text))
    if "\n" in text or "|" in text:
        found += find_cells(text)
    if (
        shape.translate(_DIGITS_AS_LETTERS).find(_SHORTEST_KEY) >= 0
        or "..." in text
        or "…" in text
        or "eyJ" in text
        or "-----" in text
        or "xox" in text
        or "slack" in text
    ):
        found += (*find_keys(text), *find_excerpts(text))
    if "earer" in text or "asic " in text or "EARER" in text or "ASIC " in text:
        found += find_http_credentials(text)
    if "assword " in text or "PI" in text:
        found += find_stated_passwords(text)
    return found


def _home_pattern(folders: list[str]) -> str:
    """The home directory with either slash, escaped or not, and not as a part of another path."""
    slash = r"(?:\\{0,8}/|\\{1,8})"
    path = ("" if folders[0].endswith(":") else "/") + slash.join(map(re.escape, folders))
    return rf"{path[0]}(?<![\w.~-].){path[1:]}(?![\w-]|\.\w)"
