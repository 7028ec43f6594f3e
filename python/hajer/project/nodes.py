"""Checking the nodes of a YAML file, and collecting every problem with its line."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from hajer.errors import HajerError

if TYPE_CHECKING:
    import yaml

ID_PATTERN = re.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
# Aliases can repeat a mapping thousands of times, so the work on each is bounded.
_MOST_KEYS, _MOST_PROBLEMS = 100, 1000
Entry = dict[str, "yaml.Node"]


class Reader:
    """Checks nodes and collects problems. A bad value reads as empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[tuple[int, str]] = []
        self._first_use: dict[tuple[str, str], int] = {}

    def problem(self, node: "yaml.Node", key: str, message: str) -> None:
        line = node.start_mark.line + 1
        self.problems.append((line, f"{self.path}:{line}: {key.lstrip('.') or 'the file'} {message}"))
        if len(self.problems) >= _MOST_PROBLEMS:
            self.raise_problems()

    def raise_problems(self) -> None:
        if self.problems:
            raise HajerError("\n".join(message for _, message in sorted(self.problems)))

    def mapping(self, node: "yaml.Node", where: str, required: tuple[str, ...], optional: tuple[str, ...]) -> Entry:
        known = ", ".join(required + optional)
        if not node.tag.endswith(":map"):
            self.problem(node, where, f"must be a mapping with the keys {known}")
            return {}
        entry: Entry = {}
        for name, (key, value) in self._pairs(node, where).items():
            if name not in required + optional:
                self.problem(key, f"{where}.{name}", f"is not a known key; the keys are {known}")
            elif not value.tag.endswith(":null"):
                entry[name] = value
        for name in required:
            if name not in entry:
                self.problem(node, f"{where}.{name}", "is required")
        return entry

    def _pairs(self, node: "yaml.Node", where: str) -> dict[str, tuple["yaml.Node", "yaml.Node"]]:
        """Its own keys win over those merged in with `<<`, and an earlier merge over a later one."""
        pairs: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        waiting, seen, room = [node], set(), _MOST_KEYS
        while waiting:
            if (source := waiting.pop()) in seen:
                continue
            seen.add(source)
            if not source.tag.endswith(":map"):
                self.problem(source, f"{where}.<<", "must be a mapping or a list of them, such as *name")
                continue
            own: set[str] = set()
            merged: list[yaml.Node] = []
            for key, value in source.value:
                name = key.value if isinstance(key.value, str) else "?"
                if key.tag.endswith(":merge"):
                    merged += value.value if value.tag.endswith(":seq") else [value]
                elif name in own:
                    self.problem(key, f"{where}.{name}", "is given twice; keep one")
                else:
                    own.add(name)
                    pairs.setdefault(name, (key, value))
                if (room := room - 1) < len(merged):
                    self.problem(node, where, f"has over {_MOST_KEYS} keys and merges; write it out more simply")
                    return pairs
            room -= len(merged)
            waiting += reversed(merged)
        return pairs

    def items(self, top: Entry, key: str, most: int, within: str = "") -> list[tuple[str, "yaml.Node"]]:
        node = top.get(key)
        if node is None:
            return []
        if not node.tag.endswith(":seq") or len(node.value) > most:
            self.problem(node, f"{within}.{key}", f"must be a list of at most {most} entries")
            return []
        return [(f"{within}.{key}[{index}]".lstrip("."), item) for index, item in enumerate(node.value)]

    def entries(
        self, top: Entry, key: str, most: int, required: tuple[str, ...], optional: tuple[str, ...], within: str = ""
    ) -> list[tuple[str, Entry]]:
        return [
            (where, self.mapping(item, where, required, optional)) for where, item in self.items(top, key, most, within)
        ]

    def text(self, entry: Entry, where: str, key: str, most: int) -> str:
        return (
            self._string(entry[key], f"{where}.{key}", most, may_be_blank=key == "description") if key in entry else ""
        )

    def name(self, node: "yaml.Node", where: str) -> str:
        return self._string(node, where, 256, may_be_blank=False).strip()

    def _string(self, node: "yaml.Node", where: str, most: int, *, may_be_blank: bool) -> str:
        if not node.tag.endswith(":str") or not isinstance(node.value, str):
            self.problem(node, where, "must be a string; put it in quotes")
        elif len(node.value) > most or not (may_be_blank or node.value.strip()):
            self.problem(node, where, f"must have 1 to {most} characters")
        else:
            return node.value
        return ""

    def id(self, entry: Entry, where: str, key: str) -> str:
        text = self.text(entry, where, key, 128)
        if text and not ID_PATTERN.fullmatch(text):
            rule = "must start with a letter or digit and hold only letters, digits, '.', '_' and '-'"
            self.problem(entry[key], f"{where}.{key}", rule)
        return text

    def unique_id(self, entry: Entry, where: str) -> str:
        text = self.id(entry, where, "id")
        use = (where.partition("[")[0], text)
        if text and use in self._first_use:
            self.problem(entry["id"], f"{where}.id", f"repeats {text!r} from line {self._first_use[use]}; rename one")
        elif text:
            self._first_use[use] = entry["id"].start_mark.line + 1
        return text
