"""The file and line where a test is written. The engine does not keep them, so they are looked up by text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_FIELD = re.compile(
    r"""\b(testCaseId|description)["']?[ \t]*:[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\n]*))""",
)
_MAX_BYTES = 64 * 1024 * 1024


def locate_tests(files: Iterable[Path]) -> dict[tuple[str, str], list[tuple[Path, int]]]:
    """The places of each ("testCaseId", id) and ("description", text)."""
    places: dict[tuple[str, str], list[tuple[Path, int]]] = {}
    for file in files:
        try:
            if file.stat().st_size <= _MAX_BYTES:
                text = file.read_text("utf-8-sig", "replace")
                for key, line in _rows(text) if file.suffix.lower() == ".csv" else _fields(text):
                    places.setdefault(key, []).append((file, line))
        except (OSError, csv.Error):
            continue
    return places


def _fields(text: str) -> Iterator[tuple[tuple[str, str], int]]:
    # The list items that a YAML line is inside, as (indent, line). A test starts where its own item does.
    items: list[tuple[int, int]] = []
    for number, line in enumerate(text.split("\n"), 1):
        content = line.lstrip()
        if not content or content.startswith("#"):
            continue
        indent = len(line) - len(content)
        while items and items[-1][0] >= indent:
            items.pop()
        if content.startswith("- "):
            items.append((indent, number))
        position = 0
        while match := _FIELD.search(content, position):
            quoted = match[2] if match[2] is not None else match[3]
            bare = (match[4] or "").partition(" #")[0]
            for value in [quoted] if quoted is not None else {bare.strip(), re.split("[,}]", bare)[0].strip()}:
                yield (match[1], value.strip()), items[-1][1] if items else number
            position = match.end(1) if quoted is None else match.end()


def _rows(text: str) -> Iterator[tuple[tuple[str, str], int]]:
    reader = csv.reader(io.StringIO(text))
    header = [name.strip() for name in next(reader, [])]
    columns = {"__metadata:testCaseId": "testCaseId", "__description": "description"}
    start = reader.line_num + 1
    for row in reader:
        for name, cell in zip(header, row, strict=False):
            if name in columns:
                yield (columns[name], cell.strip()), start
        start = reader.line_num + 1
