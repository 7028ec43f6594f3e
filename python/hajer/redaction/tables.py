"""Values in Markdown tables, CSV and TSV, under a sensitive heading or beside a sensitive name."""

import re
from collections.abc import Iterator

from hajer.redaction.names import category_of, fitting_end, names_a_password
from hajer.redaction.patterns import Finding, compiled

_WORDS = r"(?:[\w .#/*'@-]{1,40}+|\)[^(),;\n]{1,20}+\(){0,3}+"
_HEADING = rf"(?:\"\\{{0,15}}+{_WORDS}\"\\{{0,15}}+ ?|{_WORDS})"
# Searched in the reversed text, since a table that is quoted in a message starts in the middle of a line.
_HEADINGS_REVERSED = (
    rf"\n\r?+(?![\n.:])(?:[^|\n]{{0,64}}+(\|)(?:[^|\n]{{0,64}}+\|)*+{_WORDS}"
    rf"|(?:[,;](?!\")|(?![,;])){_HEADING}([,;\t]){_HEADING}(?:\2{_HEADING})*+)"
)
# A heading may be a year, but no other number.
_NUMBER = r"[,;\t|] *+(?!(?:19|20)[0-9]{2}\b)[0-9]++(?![A-Za-z])"
_RULE = r"[ |+:]*+[-=][-=|+: ]*+\r?\n"
_NAME_AND_VALUE = r"\| {0,64}+[*`]{0,3}+([A-Za-z][\w .-]{1,40}+)[*`:]{0,4}+ {0,64}+(?=\|([^|\n]{1,2048}+)\|)"
_LAST_WORD = rf"\| *+[^\s|]++ *+\| *+(?:\"|\Z|\r?\n(?!{_RULE}))"
_NAME_AND_VALUE_LINE = r"\n([A-Za-z][\w .-]{1,40}+)[,;\t]([^\s,;\"]{1,2048}+)(?=[\r\n\"]|\Z)"
_QUOTED = r" ?(?P<quote>\\{0,15}+\")(?P<quoted>(?:(?P=quote){2}|(?!(?P=quote))[\s\S]){0,2048}+)(?P=quote)"
# What a table about passwords says in place of one.
_NO_VALUE = (
    r"(?i:yes|no|y|n|true|false|none|null|n/a|pass|fail|required|optional|(?:not )?set|string|str|text)"
    r"|[\W_]{0,3}|[*\u2022x]+"
    r"|<[\w -]+>|\$\{?[A-Z_]+\}?|[A-Z]+(?:_[A-Z]+)+"
)
# Not a word, a type such as `varchar(64)`, a link or a date.
_KEY_LIKE = (
    r"(?![\w.]+[()\[<]|\[|https?:|[0-9]{4}-[0-9]{2}-|(?i:oauth|u?int|sha|base|utf)-?[0-9.]+\Z)"
    r"(?:(?=.*[A-Za-z])(?=.*[0-9!#$%&@])\S{6,}|[a-z]+(?:-[a-z]+){2,})"
)


def find_cells(text: str) -> Iterator[Finding]:
    for match in compiled(_NAME_AND_VALUE).finditer(text):
        # A wider row, or one with several words, more often describes a setting than gives it.
        is_pair = text[match.start() - 1 : match.start()] in '\n"' and compiled(_LAST_WORD).match(text, match.end())
        yield from _value(text, *match.span(2), match[1].rstrip(), is_given=bool(is_pair))
    for match in compiled(_NAME_AND_VALUE_LINE).finditer(text):
        yield from _value(text, *match.span(2), match[1], is_given=False)
    done = 0
    for end, delimiter, names, is_spaced in _headings(text):
        columns = [column for column, name in enumerate(names) if name.count(" ") < 4 and category_of(name)]
        if end <= done or not columns:
            continue
        for cells in _rows(text, end, delimiter, len(names), is_spaced=is_spaced):
            done = cells[-1][1] + 2
            for column in columns:
                if column >= len(cells):
                    break
                yield from _value(text, *cells[column], names[column], is_given=True)


def _headings(text: str) -> Iterator[tuple[int, str, list[str], bool]]:
    """For each line that may head a table: its end, its delimiter, its names, and whether spaces follow its commas."""
    above = None
    for match in reversed(list(compiled(_HEADINGS_REVERSED).finditer(text[::-1]))):
        start, end, delimiter = len(text) - match.end(), len(text) - match.start(), match[1] or match[2]
        line = text[start:end]
        is_spaced = delimiter in ",;" and f"{delimiter} " in line
        form = delimiter, line.count(delimiter), is_spaced
        is_row = above == (start, form) and not compiled(_RULE).match(text, end)
        above = end, form
        if is_row or compiled(_NUMBER).search(line) or (delimiter == "\t" and _follows_tab(text, start)):
            continue
        # With a space after each comma, it is a sentence or code unless it has a line to itself.
        if not (is_spaced and (line[0] == " " or text[start - 1 : start] not in '\n"')):
            yield end, delimiter, _names(line, delimiter), is_spaced


def _follows_tab(text: str, start: int) -> bool:
    """Prose has commas but no tabs, so one in this line or the last makes this a row."""
    return "\t" in "".join(text[max(0, start - 1024) : start].split("\n")[-2:])


def _names(line: str, delimiter: str) -> list[str]:
    names = [name.partition("(")[0].strip(' \r\n"\\*`') for name in line.split(delimiter)]
    is_login = compiled("(?i)user|login|email").search(line)  # Anywhere else, `pass` is a test's result.
    return ["password" if is_login and name.lower() in ("pass", "pw") else name for name in names]


def _rows(text: str, position: int, delimiter: str, width: int, *, is_spaced: bool) -> Iterator[list[tuple[int, int]]]:
    """Each row's cells. Only the last can be short, where the text was clipped."""
    while True:
        while rule := compiled(_RULE).match(text, position):
            position = rule.end()
        cells = list(_cells(text, position, delimiter))
        end = cells[-1].end()
        spans = [cell.span(cell.lastgroup or 0) for cell in cells]
        if len(cells) < (2 if text[end : end + 1] in '"' else width):
            return
        if delimiter in ",;" and _is_sentence([text[slice(*span)] for span in spans], width, is_spaced=is_spaced):
            return
        yield spans
        if not (position := text.find("\n", end, end + 2) + 1):
            return


def _is_sentence(cells: list[str], width: int, *, is_spaced: bool) -> bool:
    if is_spaced:
        return len(cells) != width or any(cell.count(" ") > 3 for cell in cells)
    return all(cell.startswith(" ") for cell in cells[1:])


def _cells(text: str, position: int, delimiter: str) -> Iterator[re.Match[str]]:
    # A quote that no letter follows ends the JSON string that holds the table.
    bare = rf"[^{delimiter}\r\n\"\\]++|\\++(?!\")|\\*+\"(?=\w)"
    if delimiter == "|":
        pattern = rf"(?:\\\||[^|\n])*+(?=\|)|(?:\\\||{bare})*+"
    else:
        pattern = rf"{_QUOTED}(?![^{delimiter}\r\n\"\\])|(?:{bare})*+"
    while cell := compiled(pattern).match(text, position):
        yield cell
        if not text.startswith(delimiter, cell.end()):
            return
        position = cell.end() + 1


def _value(text: str, start: int, end: int, name: str, *, is_given: bool) -> Iterator[Finding]:
    if not (category := category_of(name)):
        return
    value = text[start:end].strip()
    if len(value) > 2 and value[0] == value[-1] and value[0] in "`*":
        value = value.strip(value[0])
    start = text.find(value, start, end)
    if category != "SECRET":
        if fitting := fitting_end(category, value):
            yield start, start + fitting, category
    elif not compiled(_NO_VALUE).fullmatch(value) and _is_secret(name, value, is_given=is_given):
        yield start, start + len(value), category


def _is_secret(name: str, value: str, *, is_given: bool) -> bool:
    """Tables also list a model's tokens, a chip's pins and what each setting means."""
    if is_given and names_a_password(name):
        return True
    if value.isdigit():
        return len(value) >= (3 if "cv" in name.lower() else 12 if "token" in name.lower() else 4)
    return compiled(_KEY_LIKE).fullmatch(value) is not None
