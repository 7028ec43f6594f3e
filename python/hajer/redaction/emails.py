"""Email addresses."""

from collections.abc import Iterator

from hajer.redaction.patterns import CUT, Finding, compiled

# Scripts that put spaces between words. Next to any other, such as Chinese, an address ends where the script changes.
_SPACED = r"A-Za-z0-9\u00c0-\u052f"
_LABEL = r"[\w-]{1,63}+"
_DOMAIN = (
    rf"@(?![0-9]x\.(?:png|jpe?g|webp|gif|svg)\b)"
    rf"(?:(?:{_LABEL}\.){{1,8}}(?:xn--[a-z0-9-]{{1,59}}|[A-Za-z]{{2,63}}|[^\W\d_]{{2,24}})"
    rf"|(?:[^\W\d][\w.-]{{0,62}}?)?{CUT})"
)
_LOCAL_PART_REVERSED = rf"(?:[{_SPACED}_.+-]|['&](?=[A-Za-z]))++|[\w.+-]++"
_LONGEST_LOCAL_PART = 256


def find_emails(text: str) -> Iterator[Finding]:
    for match in compiled(_DOMAIN).finditer(text):
        at = match.start()
        if local := compiled(_LOCAL_PART_REVERSED).match(text[max(0, at - _LONGEST_LOCAL_PART) : at][::-1]):
            name = local[0].rstrip(".")
            if name and name != "tig":  # git@github.com is a remote, not a person.
                yield at - len(name), match.end(), "EMAIL"
