"""Values that stand beside their name with no `:` or `=` between: pairs, XML elements and command lines."""

from collections.abc import Iterator

from hajer.redaction.names import LABEL_KEYS, category_of, credential_named, names_a_secret
from hajer.redaction.patterns import Finding, compiled

_QUOTE = r"\\{0,15}+[\"']"
_NEAR = 200
_LABEL = (
    rf"(?i:{'|'.join(LABEL_KEYS)})(?:{_QUOTE})?+ ?[:=] ?"
    rf"(?:{_QUOTE}([\w .-]{{1,64}}+){_QUOTE}|([\w.-]{{1,64}}+)(?![:=]))"
)
# What parts one pair from the next. This reads the same forwards and backwards.
_BORDER = r"[{}<>()]| - |\n- | -\n"
# `["a", "b"]` alone may be a list of two names, so a pair has to be inside another list. Its bracket comes first.
_TUPLE = (
    rf"(?:(?<=\[.)|(?<=\(\()|(?<=[\])],.)|(?<=[\])], .))b?{_QUOTE}([\w-]{{1,64}}+){_QUOTE}, ?b?(\\{{0,15}}+[\"'])"
    r"(?=(?>(.{0,2048}?)(?<!\\)\2)[\])])"
)
_ELEMENT = r"<([\w:.-]{1,64}+)(?: [^<>]{0,256}+)?>\s{0,64}+([^<]{1,2048}+)</\1>"
# A bare word after a flag may be the rest of a sentence about that flag.
_FLAG = (
    rf"--(?<![\w-]--)([a-z][a-z-]{{1,40}}+)(?=(?:{_QUOTE}, ?| )(\\{{0,15}}+[\"'])(?!-)(.{{0,1024}}?)(?<!\\)\2"
    r"| (?![-$<])((?=[^\s\"'\\]{0,64}?[0-9#%&@])[^\s\"'\\]{4,}(?<![.,*])))"
)
_CURL_USER = rf"curl [^\n]{{0,256}}?(?<= )(?:-u|--user) (?:{_QUOTE})?[^\s:]{{1,128}}+:([^\s\"'\\]++)"
# Pydantic puts a field's name on one line and the value that it refused on the next.
_REFUSED_INPUT = r"(?m)^([\w.]{1,128}+)\n  [^\n]{1,512}? \[type=(?!missing)\w+, input_value=([^\n]{1,128}), input_type="
# Google's and Azure's names for a key in a URL. Both are common words, so the value must look the part.
_QUERY_KEY = (
    r"=(?:(?<=[?&]key=)|(?<=[?&]code=))((?:[0-9a-f]{32}|(?=[\w%=-]{0,64}?[a-z][A-Z0-9]{1,8}[a-z])[\w%=-]{16})[\w%=-]*+)"
)


def named_by_sibling(text: str, start: int, end: int) -> str | None:
    """The kind of credential that a sibling names, for the word `value` from `start` to its separator at `end`."""
    before = text[max(0, start - _NEAR) : start]
    border = compiled(f"{_BORDER}|eula[Vv]").search(before[::-1])
    labels = compiled(_LABEL).findall(before, len(before) - border.start() if border else 0)
    if not labels and border and border[0] == "{":
        labels = compiled(_LABEL).findall(compiled("[{}]").split(text[end : end + 5 * _NEAR], 1)[0])
    return next(filter(None, (credential_named(quoted or bare) for quoted, bare in labels)), None)


def find_pairs(text: str) -> Iterator[Finding]:
    if "," in text and ("[" in text or "(" in text) and ("'" in text or '"' in text):
        for bracket in "[(":  # `re` is quick to find one literal, and slow to find either of two.
            for match in compiled(f"\\{bracket}{_TUPLE}").finditer(text):
                if names_a_secret(match[1]):
                    yield *match.span(3), "SECRET"
    if "<" in text:
        for match in compiled(_ELEMENT).finditer(text):
            if category_of(match[1]) == "SECRET" and match[2].lower() not in ("true", "false"):
                yield match.start(2), match.start(2) + len(match[2].rstrip()), "SECRET"
    if "-" in text:
        for match in compiled(_FLAG).finditer(text):
            if category_of(match[1]) == "SECRET":
                yield *match.span(4 if match[4] else 3), "SECRET"
        if "curl " in text:
            for match in compiled(_CURL_USER).finditer(text):
                yield *match.span(1), "SECRET"
    if "=" in text:
        for match in compiled(_QUERY_KEY).finditer(text):
            yield *match.span(1), "SECRET"
        if "input_value=" in text:
            for match in compiled(_REFUSED_INPUT).finditer(text):
                # What was refused is malformed, so it need not fit. But an `address` or a `line` may be anything.
                if (category := category_of(match[1])) and category != "ADDRESS":
                    yield *match.span(2), category
