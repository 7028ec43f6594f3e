"""Credentials that are known by their shape."""

import binascii
import re
from collections.abc import Iterator

from hajer.redaction.patterns import CUT, Finding, compiled
from hajer.settings import SERVER_KEY

_KEY = "[A-Za-z0-9_-]"
_ALNUM = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/]"
# Lower-case words joined by hyphens, as in sk-learn-compatible-models.
_NOT_WORDS = rf"(?!(?:[a-z]{{1,14}}-){{1,12}}[a-z]{{1,14}}(?!{_KEY}))"
# Nor a name in code, as in AQ.default_timeout or 1//batch_size.
_MIXED_CASE = rf"(?={_KEY}{{0,40}}?[A-Z])(?={_KEY}{{0,40}}?[a-z])"
_GITLAB = "(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|wt|soat|ffct)-"


def _body(characters: str, least: int) -> str:
    """At least `least` characters, or fewer that something else has already cut short."""
    return f"(?:{characters}{{{least},}}+|{characters}{{2,}}+{CUT})"


# A literal, the pattern that follows it, how many characters before it belong to the value, and the category.
# `re` searches quickly only for a pattern that starts with a literal, so what comes before is a look-behind.
# Where the pattern has a group, the group is the value.
_RULES = (
    ("sk-", rf"(?<!{_ALNUM}sk-)(?:(?:proj|ant|svcacct|admin)-{_body(_KEY, 12)}|{_NOT_WORDS}{_KEY}{{16,}})", 0),
    ("sk-", rf"(?<!{_ALNUM}sk-)(?=[a-z]{{0,15}}[A-Z0-9]){_ALNUM}{{4,15}}+{CUT}", 0),
    # With no space before it, a key must look unlike the end of `task-` or `risk-` and an id.
    ("sk-", rf"(?:{_NOT_WORDS}(?:proj-|ant-){_KEY}{{20,}}|(?={_ALNUM}{{0,31}}[a-z][A-Z]){_ALNUM}{{32,}})", 0),
    ("k_live_", rf"(?<=[sr]k_live_){_body(_ALNUM, 16)}", 1),
    ("k_test_", rf"(?<=\b[sr]k_test_){_body(_ALNUM, 10)}|k_test_(?<=[sr]k_test_){_ALNUM}{{24,}}", 1),
    ("whsec_", _body("[A-Za-z0-9+/=]", 16), 0),
    ("AKIA", _body("[A-Z0-9]", 16), 0),
    ("ASIA", rf"(?<![A-Z0-9]ASIA)[A-Z0-9]{{16}}(?!{_ALNUM})", 0),
    # An AWS secret key has no prefix, but follows its key id.
    ("IA", rf"(?<=A[KS]IA)[A-Z0-9]{{16}}[\s\S]{{1,60}}?(?<!{_BASE64})({_BASE64}{{40}})(?!{_BASE64})", 0),
    # An application may have lower-cased its text, and a key id loses nothing by that.
    ("akia", rf"(?<!{_ALNUM}akia)(?=[a-z]{{0,15}}[2-7])[a-z2-7]{{16}}(?!{_ALNUM})", 0),
    ("aiza", rf"(?<!{_ALNUM}aiza)(?={_KEY}{{0,34}}[0-9]){_KEY}{{35}}(?!{_KEY})", 0),
    *((prefix, f"{_ALNUM}{{32,}}+", 0) for prefix in ("gsk_", "xai-", "pplx-")),
    # A routable token goes on after a dot, with its version, length and checksum.
    ("gl", rf"{_GITLAB}{_NOT_WORDS}{_body(_KEY, 20)}(?:(?:\.[0-9a-z]{{2}})?\.[0-9a-z]{{9}}\b)?", 0),
    ("GR1348941", _body(_KEY, 20), 0),
    ("bedrock-api-key-", f"(?=Ym){_body(_BASE64, 28)}=*", 0),
    ("AQ.", rf"(?<!{_ALNUM}AQ\.){_MIXED_CASE}{_body(_KEY, 40)}", 0),
    ("1//", rf"(?<!{_BASE64}1//){_MIXED_CASE}{_body(_KEY, 40)}", 0),
    ("ABSK", f"{_BASE64}{{60,}}=*", 0),
    ("AIza", _body(_KEY, 30), 0),
    ("GOCSPX-", _body(_KEY, 20), 0),
    ("ya29.", rf"{_KEY}[A-Za-z0-9_.-]{{19,}}(?<!\.)", 0),
    ("_", rf"(?<=gh[pousr]_)(?:{_ALNUM}{{30}}[A-Za-z0-9_.-]*(?<!\.)|(?<!{_ALNUM}gh._){_body(_ALNUM, 20)})", 3),
    ("github_pat_", _body("[A-Za-z0-9_]", 20), 0),
    ("hajer_", SERVER_KEY.removeprefix("hajer_"), 0),
    ("hf_", _body(_ALNUM, 30), 0),
    ("xox", rf"(?:e\.xox)?[abcdeoprs]-{_body('[A-Za-z0-9%-]', 10)}", 0),
    ("xapp-", rf"[0-9]-{_body(_KEY, 10)}", 0),
    ("hooks.slack.com/", "(?:services|workflows|triggers)/([A-Za-z0-9/]{16,})", 0),
)
_JWT = rf"eyJ(?:{_KEY}{{8,512}}+\.{_KEY}{{2,}}+(?:\.{_KEY}++|\.(?=\.{_KEY})){{0,3}}|{_KEY}{{513,}}+(?:\.{_KEY}++)*+)"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]++|-(?!----END ))*+(?:-----END [A-Z0-9 ]{0,50}-{0,5})?"
)
_SHAPES = (
    *((literal, re.escape(literal) + rest, before, "API_KEY") for literal, rest, before in _RULES),
    ("eyJ", _JWT, 0, "JWT"),
    ("eyJ", f"eyJ(?<!{_KEY}eyJ){_KEY}{{4,512}}+{CUT}", 0, "JWT"),
    ("eyjhbgc", _JWT.lower().replace("eyj", "eyj(?=hbgc)"), 0, "JWT"),
    ("PRIVATE KEY", _PRIVATE_KEY, 0, "PRIVATE_KEY"),
    ("-----begin", _PRIVATE_KEY.lower(), 0, "PRIVATE_KEY"),
)
# A password may hold `@` and `/`. But digits and a slash are a port, and a dotted name and a slash are the host.
_URL_PASSWORD = (
    r"://[^\s/:?#\[\"<>]{0,256}+:(?![0-9]{1,5}[/?])((?:[^\s:@\"<>]|:(?!//)){0,2048}+"
    r"(?:@(?![\w-]{1,63}\.[\w.:-]{1,200}[/?,])(?:[^\s:?@\"<>]|:(?!//)){0,128}+(?=@)){0,8})@"
)
# In a sentence, only quotes or something other than a word tell a password from "is wrong".
_STATED_PASSWORD = (
    r"assword(?:(?<=--password) |(?<=[Pp]assword) is(?: now)?:? )(?:\\{0,7}[\"'`]([^\n\"'`]{1,128}?)\\{0,7}[\"'`](?!\w)"
    r"|\*{0,2}+((?=[^\s\"\\]{0,64}[0-9#$%&@_])[^\s\"\\]{4,}(?<![.,*])))"
)
_STATED_KEY = (
    r"PI(?:N is:? \*{0,2}+([0-9]{4,12})\b"
    rf"| [Kk]ey is:? [*`\"']{{0,2}}+((?={_KEY}{{0,64}}?[0-9]){_KEY}{{8,}}+))"
)
# Pydantic and pytest shorten a value by leaving out its middle.
_AFTER_CUT = rf"(?:\.\.\.|…){_KEY}{{4,}}+"
# A key with any other literal is, or is cut from, a long run of these characters.
_SHORT_KEYS = ("eyJ", "xox", "xapp-", "PRIVATE KEY", "-----begin")
_RUN_SHAPES = bytes(ord("a" if each.isalnum() or each in "_-+/=." else " ") for each in map(chr, range(256)))
_LONG_RUN = b"a" * 18
_WORD = "[A-Za-z][a-z]{0,17}|[A-Z]{1,15}|[A-Za-z][a-z]{1,9}-(?:based|only|like|style|token)|OAuth2"


def find_keys(text: str) -> Iterator[Finding]:
    likely = _likely_parts(text)
    for literal, pattern, before, category in _SHAPES:
        if literal in (text if literal in _SHORT_KEYS else likely):
            for match in compiled(pattern).finditer(text):
                if category != "PRIVATE_KEY" and _is_inside_blob(text, match.start()):
                    continue
                start, end = match.span(match.lastindex or 0)
                rest = compiled(_AFTER_CUT).match(text, end)
                yield start - before, rest.end() if rest else end, category


def _is_inside_blob(text: str, start: int) -> bool:
    """Enough base64, such as an image or a model's encrypted reasoning, holds any short prefix by chance."""
    before = text[max(0, start - 64) : start]
    if not compiled(f"{_KEY}{{64}}|{_BASE64}{{64}}").fullmatch(before):
        return False
    return min(sum(map(str.isupper, before)), sum(map(str.islower, before))) >= 12


def _likely_parts(text: str) -> str:
    """The long runs and the words before ellipses: far less text to search for each literal."""
    if len(text) < 512:
        return text
    shape, parts, end = text.encode("ascii", "replace").translate(_RUN_SHAPES) + b" ", [], 0
    while (start := shape.find(_LONG_RUN, end)) >= 0:
        end = shape.find(b" ", start)
        parts.append(text[start:end])
    for ellipsis in (r"\.\.\.", "…"):
        parts += (text[max(0, cut.start() - 24) : cut.start()] for cut in compiled(ellipsis).finditer(text))
    return " ".join(parts)


def find_url_passwords(text: str) -> Iterator[Finding]:
    if "@" in text and "://" in text:
        for match in compiled(_URL_PASSWORD).finditer(text):
            yield *match.span(1), "URL_PASSWORD"


def find_stated_passwords(text: str) -> Iterator[Finding]:
    for literal, pattern in (("assword ", _STATED_PASSWORD), ("PI", _STATED_KEY)):
        if literal in text:
            for match in compiled(pattern).finditer(text):
                yield *match.span(match.lastindex or 0), "SECRET"


def find_http_credentials(text: str) -> Iterator[Finding]:
    for ending in ("earer", "EARER"):
        if ending in text:
            token = r"[A-Za-z0-9_~+/|-]++(?:[.:][A-Za-z0-9_~+/|-]++)*+=*+"
            for match in compiled(rf"{ending}(?<=[Bb]{ending})(?=[ \t]{{1,8}}({token}))").finditer(text):
                if len(match[1]) >= 6 and not compiled(_WORD).fullmatch(match[1]):
                    yield *match.span(1), "BEARER_TOKEN"
    for ending in ("asic ", "ASIC "):
        if ending in text:
            for match in compiled(rf"{ending}(?<=[Bb]{ending})(?=({_BASE64}{{8,}}+=*+))").finditer(text):
                if _is_user_and_password(match[1]):
                    yield *match.span(1), "BASIC_AUTH"


def _is_user_and_password(encoded: str) -> bool:
    digits = encoded[:1024].rstrip("=")
    decoded = binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + "==").decode(errors="replace")
    return ":" in decoded and decoded.isprintable() and "\ufffd" not in decoded[:-1]
