"""hajer.yaml: the project's suites and obligations."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, NamedTuple

from hajer.errors import HajerError

if TYPE_CHECKING:
    import yaml

NAMES = ("hajer.yaml", "hajer.yml")
ID_PATTERN = re.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
MAX_BYTES = 256 * 1024


class Suite(NamedTuple):
    """`path` is relative to the manifest's folder, with forward slashes."""

    id: str
    path: str
    description: str | None


class Obligation(NamedTuple):
    id: str
    title: str
    workflow: str
    description: str | None


class Manifest(NamedTuple):
    path: Path
    suites: list[Suite]
    obligations: list[Obligation]
    # Those that a test may forbid although the provider's process does not show them.
    tools: Sequence[str] = ()
    # What the model calls only to give a structured answer.
    answers: Sequence[str] = ()


def find_manifest_path(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        found = [folder / name for name in NAMES if (folder / name).is_file()]
        if len(found) > 1:
            raise HajerError(f"{folder} has both hajer.yaml and hajer.yml; keep one")
        if found:
            return found[0]
    return None


def find_manifest(start: Path) -> Manifest | None:
    path = find_manifest_path(start)
    return load_manifest(path) if path else None


def project_root(start: Path) -> Path:
    """The folder that a run belongs to: the manifest's, else `start`."""
    path = find_manifest_path(start)
    return (path.parent if path else start).resolve()


def load_manifest(path: Path) -> Manifest:
    """The manifest, or one error that lists every problem by file, line and key."""
    reader = _Reader(path)
    top = reader.mapping(
        _compose(path), "", required=("version",), optional=("suites", "obligations", "tools", "answers")
    )
    version = top.get("version")
    if version and (not version.tag.endswith(":int") or version.value != "1"):
        reader.problem(version, "version", "must be 1")
    suites = [
        Suite(
            reader.unique_id(entry, where),
            reader.suite_path(entry, where),
            reader.text(entry, where, "description", 4096) or None,
        )
        for where, entry in reader.entries(top, "suites", 100, required=("id", "path"))
    ]
    obligations = [
        Obligation(
            reader.unique_id(entry, where),
            reader.text(entry, where, "title", 512),
            reader.id(entry, where, "workflow"),
            reader.text(entry, where, "description", 4096) or None,
        )
        for where, entry in reader.entries(top, "obligations", 500, required=("id", "title", "workflow"))
    ]
    tools, answers = (
        [reader.name(node, where) for where, node in reader.items(top, key, 1000)] for key in ("tools", "answers")
    )
    if reader.problems:
        raise HajerError("\n".join(message for _, message in sorted(reader.problems)))
    return Manifest(path, suites, obligations, tools, answers)


def _compose(path: Path) -> "yaml.Node":
    """Nodes, not values: they keep their line numbers, and an alias is never expanded."""
    import yaml

    try:
        if path.stat().st_size > MAX_BYTES:
            raise HajerError(f"{path} is over 256 KiB; shorten its descriptions or split the project")
        node: yaml.Node | None = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise HajerError(f"cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise HajerError(f"{path}:{line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise HajerError(f"{path}: not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8") from error
    except RecursionError as error:
        raise HajerError(f"{path}: nested too deeply to be a manifest") from error
    if node is None:
        raise HajerError(f"{path}:1: the file is empty; it needs at least `version: 1`")
    return node


_Entry = dict[str, "yaml.Node"]


class _Reader:
    """Checks nodes and collects problems. A bad value reads as empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[tuple[int, str]] = []
        self._first_use: dict[tuple[str, str], int] = {}

    def problem(self, node: "yaml.Node", key: str, message: str) -> None:
        line = node.start_mark.line + 1
        self.problems.append((line, f"{self.path}:{line}: {key.lstrip('.') or 'the file'} {message}"))

    def mapping(self, node: "yaml.Node", where: str, required: tuple[str, ...], optional: tuple[str, ...]) -> _Entry:
        known = ", ".join(required + optional)
        if not node.tag.endswith(":map"):
            self.problem(node, where, f"must be a mapping with the keys {known}")
            return {}
        entry: _Entry = {}
        for key, value in node.value:
            name = key.value if isinstance(key.value, str) else "?"
            if name not in required + optional:
                self.problem(key, f"{where}.{name}", f"is not a known key; the keys are {known}")
            elif name in entry:
                self.problem(key, f"{where}.{name}", "is given twice; keep one")
            elif not value.tag.endswith(":null"):
                entry[name] = value
        for name in required:
            if name not in entry:
                self.problem(node, f"{where}.{name}", "is required")
        return entry

    def items(self, top: _Entry, key: str, most: int) -> list[tuple[str, "yaml.Node"]]:
        node = top.get(key)
        if node is None:
            return []
        if not node.tag.endswith(":seq") or len(node.value) > most:
            self.problem(node, key, f"must be a list of at most {most} entries")
            return []
        return [(f"{key}[{index}]", item) for index, item in enumerate(node.value)]

    def entries(self, top: _Entry, key: str, most: int, required: tuple[str, ...]) -> list[tuple[str, _Entry]]:
        return [
            (where, self.mapping(item, where, required, ("description",))) for where, item in self.items(top, key, most)
        ]

    def text(self, entry: _Entry, where: str, key: str, most: int) -> str:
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

    def id(self, entry: _Entry, where: str, key: str) -> str:
        text = self.text(entry, where, key, 128)
        if text and not ID_PATTERN.fullmatch(text):
            rule = "must start with a letter or digit and hold only letters, digits, '.', '_' and '-'"
            self.problem(entry[key], f"{where}.{key}", rule)
        return text

    def unique_id(self, entry: _Entry, where: str) -> str:
        text = self.id(entry, where, "id")
        use = (where.partition("[")[0], text)
        if text and use in self._first_use:
            self.problem(entry["id"], f"{where}.id", f"repeats {text!r} from line {self._first_use[use]}; rename one")
        elif text:
            self._first_use[use] = entry["id"].start_mark.line + 1
        return text

    def suite_path(self, entry: _Entry, where: str) -> str:
        text = self.text(entry, where, "path", 1024)
        if not text:
            return ""
        relative = PureWindowsPath(text)  # Reads both kinds of slash.
        folder = self.path.parent.resolve()
        try:
            file = (folder / relative.as_posix()).resolve()
            inside, exists = not relative.anchor and file.is_relative_to(folder), file.is_file()
        except (OSError, ValueError, RuntimeError):
            inside, exists = True, False
        if not inside:
            self.problem(entry["path"], f"{where}.path", f"must be relative and stay inside {folder}, links followed")
        elif not exists:
            self.problem(entry["path"], f"{where}.path", f"names {text!r}, which is not a file in {folder}")
        return relative.as_posix()
