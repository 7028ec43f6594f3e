"""The calls of each tool in two runs of a test, lined up, and the arguments that differ."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product, zip_longest
from typing import NamedTuple

from hajer.payload.model import Result
from hajer.review.steps import tool_arguments, tool_calls, tool_name

# A call's values as JSON, by paths such as `items[0].amount`.
_Call = dict[str, str]
_ABSENT = "(none)"
_MOST_PAIRED, _MOST_SENTENCES, _VALUE_CHARS = 50, 10, 80


class _Difference(NamedTuple):
    """`path` is None for a whole call that one side lacks."""

    path: str | None
    old: str
    new: str


def argument_changes(before: list[Result], after: list[Result]) -> list[str]:
    """Each list is one variant's repeats. An argument that varies in the base counts only if the head settled anew."""
    old, new = _calls_by_tool(before), _calls_by_tool(after)
    sentences = []
    for tool, rows in new.items():
        if tool not in old or rows == old[tool]:
            continue
        first, *others = old[tool]
        usual = {one for row in others for one in _differences(first, row)}
        varying = {one.path for one in usual}
        found = Counter(one for row in rows for one in dict.fromkeys(_differences(first, row)))
        sentences += [
            _sentence(tool, one) + (f" (in {times} of {len(after)} results)" if times < len(after) else "")
            for one, times in found.items()
            if one not in usual and (one.path not in varying or times == len(rows))
        ]
    return sentences


def shortened(sentences: list[str]) -> list[str]:
    unique = list(dict.fromkeys(sentences))
    more = len(unique) - _MOST_SENTENCES
    return unique if more < 2 else [*unique[:_MOST_SENTENCES], f"and {more:,} more changes of arguments"]


def _calls_by_tool(results: list[Result]) -> dict[str, list[list[str]]]:
    """For each row that has all of a tool's calls, their arguments in order."""
    found: defaultdict[str, list[list[str]]] = defaultdict(list)
    for result in filter(tool_calls, results):
        calls: defaultdict[str, list[str | None]] = defaultdict(list)
        for span in sorted(result["spans"], key=lambda span: span["startTime"]):
            if tool := tool_name(span):
                calls[tool].append(tool_arguments(span))
        for tool, texts in calls.items():
            if None not in texts:
                found[tool].append([text or "" for text in texts])
    return found


def _differences(before: list[str], after: list[str]) -> Iterator[_Difference]:
    """Equal calls pair first, in any order. Then those that share the most values, the earliest first."""
    was, now = (Counter(tuple(sorted(_values(text))) for text in side) for side in (before, after))
    old, new = (dict(enumerate(map(dict, list(side.elements())[:_MOST_PAIRED]))) for side in (was - now, now - was))
    for mine, other in sorted(product(new, old), key=lambda pair: -len(new[pair[0]].items() & old[pair[1]].items())):
        if mine in new and other in old:
            earlier, later = old.pop(other), new.pop(mine)
            moves = (
                _Difference(path, earlier.get(path, _ABSENT), later.get(path, _ABSENT)) for path in earlier | later
            )
            yield from (move for move in moves if move.old != move.new)
    yield from (_Difference(None, "", _listed(call)) for call in new.values() if call)
    yield from (_Difference(None, _listed(call), "") for call in old.values() if call)


def _values(text: str) -> list[tuple[str, str]]:
    try:
        return list(_leaves(json.loads(text), ""))
    except (ValueError, RecursionError):  # Clipped, or never JSON.
        return [("arguments", text)]


def _leaves(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and (value or not path):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path or "arguments", json.dumps(value, ensure_ascii=False)


def _listed(call: _Call) -> str:
    return ", ".join(f"{path}: {value}" for path, value in call.items())


def _sentence(tool: str, difference: _Difference) -> str:
    path, old, new = difference
    if path is None:
        return f"{'also calls' if new else 'no longer calls'} {tool} with {_clipped(new or old, 0)}"
    shared = next((at for at, (one, other) in enumerate(zip_longest(old, new)) if one != other), 0)
    start = shared - 20 if shared > _VALUE_CHARS - 20 else 0
    return f"calls {tool} with {path}: {_clipped(old, start)} → {_clipped(new, start)}"


def _clipped(text: str, start: int) -> str:
    return "…" * bool(start) + text[start : start + _VALUE_CHARS] + "…" * (len(text) > start + _VALUE_CHARS)
