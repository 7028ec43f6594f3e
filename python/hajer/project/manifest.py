"""hajer.yaml: the project's suites and obligations."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, NamedTuple

from hajer.errors import HajerError
from hajer.project.nodes import Entry, Reader
from hajer.project.rules import read_rules
from hajer.rules.model import Rule

if TYPE_CHECKING:
    import yaml

NAMES = ("hajer.yaml", "hajer.yml")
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
    rules: Sequence[Rule] = ()


class Manifest(NamedTuple):
    path: Path
    suites: list[Suite]
    obligations: list[Obligation]
    # Those that a test may forbid although the provider's process does not show them.
    tools: Sequence[str] = ()
    # What the model calls only to give a structured answer.
    answers: Sequence[str] = ()
    # Regular expressions for the parts of a model request that a recording need not match.
    ignored: Sequence[str] = ()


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
    reader = Reader(path)
    top = reader.mapping(
        _compose(path), "", required=("version",), optional=("suites", "obligations", "tools", "answers", "replay")
    )
    version = top.get("version")
    if version and (not version.tag.endswith(":int") or version.value != "1"):
        reader.problem(version, "version", "must be 1")
    suites = [
        Suite(
            reader.unique_id(entry, where),
            _suite_path(reader, entry, where),
            reader.text(entry, where, "description", 4096) or None,
        )
        for where, entry in reader.entries(top, "suites", 100, ("id", "path"), ("description",))
    ]
    obligations = [
        Obligation(
            reader.unique_id(entry, where),
            reader.text(entry, where, "title", 512),
            reader.id(entry, where, "workflow"),
            reader.text(entry, where, "description", 4096) or None,
            read_rules(reader, entry, where),
        )
        for where, entry in reader.entries(
            top, "obligations", 500, ("id", "title", "workflow"), ("description", "rules")
        )
    ]
    tools, answers = (
        [reader.name(node, where) for where, node in reader.items(top, key, 1000)] for key in ("tools", "answers")
    )
    replay = reader.mapping(top["replay"], "replay", (), ("ignore",)) if "replay" in top else {}
    ignored = [_pattern(reader, node, where) for where, node in reader.items(replay, "ignore", 100, "replay")]
    reader.raise_problems()
    return Manifest(path, suites, obligations, tools, answers, ignored)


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


def why_not_ignorable(pattern: str) -> str | None:
    try:
        return "matches an empty text; use + in place of *" if re.compile(pattern).search("") else None
    except re.error as error:
        return f"is not a regular expression ({error}); correct it"


def _pattern(reader: Reader, node: "yaml.Node", where: str) -> str:
    if (pattern := reader.name(node, where)) and (problem := why_not_ignorable(pattern)):
        reader.problem(node, where, problem)
    return pattern


def _suite_path(reader: Reader, entry: Entry, where: str) -> str:
    text = reader.text(entry, where, "path", 1024)
    if not text:
        return ""
    relative = PureWindowsPath(text)  # Reads both kinds of slash.
    folder = reader.path.parent.resolve()
    try:
        file = (folder / relative.as_posix()).resolve()
        inside, exists = not relative.anchor and file.is_relative_to(folder), file.is_file()
    except (OSError, ValueError, RuntimeError):
        inside, exists = True, False
    if not inside:
        reader.problem(entry["path"], f"{where}.path", f"must be relative and stay inside {folder}, links followed")
    elif not exists:
        reader.problem(entry["path"], f"{where}.path", f"names {text!r}, which is not a file in {folder}")
    return relative.as_posix()
