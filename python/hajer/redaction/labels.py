"""Dates of birth and account numbers, which only the words before them tell from other dates and numbers."""

from collections.abc import Iterator

from hajer.redaction.patterns import Finding, compiled

_MONTH = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+\.?)"
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)?[0-9]{2}"
DATE = (
    r"(?:19|20)[0-9]{2}(?:[/.-][01]?[0-9][/.-][0-3]?[0-9](?:T[0-9:.]{5,15}Z?)?|[01][0-9][0-3][0-9])"
    rf"|[0-3]?[0-9][/. -][0-3]?[0-9][/. -]{_YEAR}"
    rf"|(?:{_DAY}(?: of |\. |[ /-])?{_MONTH}|{_MONTH} (?:the )?{_DAY}(?![0-9]))(?:, |[ /-])?{_YEAR}"
)
# Six digits or more, perhaps in groups or after a few capitals, that are no date and no amount.
ACCOUNT = (
    r"(?![0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9]))(?:[A-Z]{1,4}-?)?(?=(?:[ -]?[0-9]){6})"
    r"(?:[0-9]{1,5}+(?: [0-9]{2,12}+(?![/:])){1,5}+|[0-9]{1,20}+)(?:-[0-9]{1,12}+){0,5}+"
    r"[A-Z]{0,2}+(?![.,][0-9]{2}\b|[/:-]\w)"
)
# In lower case. Each starts with a literal, which `re` finds quickly.
BIRTH_LABELS = (r"birth(?:[ _-]?(?:date|day)|(?<=of.birth)|(?<=ofbirth))", "dob", r"d\.o\.b")
ACCOUNT_LABEL = r"acc(?:(?:ount|t)?\.?[ _-]?(?:number|num|no|nr)|ount|t)"
# "She was born on" is as likely to be history.
_BORN = r"born(?<![a-z]born)(?:(?<=\bi was born)|(?<=you were born)|(?<!was born)(?<!were born))"
_WHOSE = "(?: (?:of|for)(?: [a-z]{1,20}+){1,3}?(?= is |:))?"
_LABELS = (
    *((label + _WHOSE, DATE, "DATE_OF_BIRTH") for label in (*BIRTH_LABELS, _BORN)),
    *(
        (label, ACCOUNT, "ACCOUNT_NUMBER")
        for label in (ACCOUNT_LABEL, "a/c(?: no)?", "routing(?: number| no)?", "sort code")
    ),
)
# One search is quicker on a short text, and one for each literal on a long one.
_ANY_LABEL = "|".join(label for label, *_ in _LABELS)
_IS = r"(?:[\s.,:=#>|\\\"'`*?-]|is\b|was\b|as\b|on\b|the\b|file\b|\([a-z /.-]{3,16}\)){0,16}+"


def find_labelled(text: str) -> Iterator[Finding]:
    lower = text.encode("ascii", "replace").lower().decode()  # As long as the text, which `text.lower()` may not be.
    if len(lower) < 128 and not compiled(_ANY_LABEL).search(lower):
        return
    for label, pattern, category in _LABELS:
        for match in compiled(label + _IS).finditer(lower):
            if value := compiled(rf"(?<!\w)(?:{pattern})(?!\w)").match(text, match.end()):
                yield *value.span(), category
