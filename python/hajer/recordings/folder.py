"""The files of `recordings/`. docs/replay.md gives their format."""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from hajer.errors import HajerError
from hajer.files import write_atomically
from hajer.recordings.request import is_key_variable

_MARK, _VERSION = "hajerRecording", 1
_NAMES = "*." + "[0-9a-f]" * 12 + ".json"
_HEAD_BYTES = 16_384


class Folder:
    """One suite's part of the recordings. `suite` is its config's path in the project."""

    def __init__(self, root: Path, suite: str) -> None:
        self.root, self.suite = root, suite
        parts = PurePosixPath(suite).with_suffix("").parts if suite else ()
        self.path = root.joinpath(*map(_slug, [part for part in parts if part != "/"][-4:]))

    def __str__(self) -> str:
        return str(self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path)

    def file_for(self, title: str, identity: object) -> Path:
        digest = hashlib.sha256(json.dumps([self.suite, identity], sort_keys=True).encode()).hexdigest()
        return self.path / f"{_slug(title)}.{digest[:12]}.json"

    def namesakes(self, file: Path) -> list[Path]:
        """The recordings of the same test, with another prompt, provider, variant or repeat."""
        return sorted(self.path.glob(file.name.partition(".")[0] + _NAMES[1:]))

    def key_variables(self) -> set[str]:
        heads = (head for _, head in _heads(self.path.glob(_NAMES)) if head.get("suite") == self.suite)
        names = {name for head in heads for name in head.get("keyVariables", ())}
        # The file comes with a pull request, and may set no other kind of variable.
        return set(filter(is_key_variable, map(str, names)))

    def remove(self, is_unused: Callable[[Path, str], bool]) -> int:
        """`is_unused` gets each recording under the root, and its suite. No other file is touched."""
        unused = [file for file, head in _heads(self.root.rglob(_NAMES)) if is_unused(file, str(head.get("suite")))]
        for file in unused:
            try:
                file.unlink()
            except OSError as error:
                raise HajerError(f"cannot remove {file}: {error.strerror}; make its folder writable") from error
            with contextlib.suppress(OSError):
                for folder in file.relative_to(self.root).parents[:-1]:
                    (self.root / folder).rmdir()
        return len(unused)


def read_recording(file: Path) -> dict[str, Any]:
    """Empty if there is none."""
    try:
        recording: dict[str, Any] = json.loads(file.read_bytes())
        if recording[_MARK] != _VERSION:
            raise HajerError(f"{file} was recorded by a newer Hajer; upgrade Hajer")
        return recording
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise HajerError(f"cannot read {file}: {error.strerror}; make it readable") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(file) from error


def damaged(file: Path) -> HajerError:
    return HajerError(f"{file} is damaged, as by a merge conflict; restore it, or delete it and run with --record")


def write_recording(file: Path, head: Mapping[str, object], calls: list[dict[str, Any]]) -> None:
    text = json.dumps({_MARK: _VERSION, **head, "calls": calls}, indent=2, ensure_ascii=False)
    write_atomically(file, f"{text}\n".encode(errors="backslashreplace"))


def _heads(files: Iterator[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Of the files that are recordings: what stands before their calls."""
    for file in list(files):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), file.open("rb") as stream:
            head = json.loads(re.split(rb',\s*"calls"\s*:', stream.read(_HEAD_BYTES))[0] + b"}")
            if head[_MARK] == _VERSION:
                yield file, head


def _slug(text: str) -> str:
    """A name that every file system takes."""
    slug = re.sub(r"[^A-Za-z0-9_]+", "-", text)[:60].strip("-") or "test"
    return slug + "-" * bool(re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", slug))
