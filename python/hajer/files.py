"""The package's own files, and writing others so that a reader never sees half of one."""

import os
from collections.abc import Iterable
from pathlib import Path

from hajer.errors import HajerError

_PACKAGE = Path(__file__).parent
# A wheel carries the JavaScript inside the package; a checkout keeps it at the top.
JS_FOLDER = _PACKAGE / "_js" if (_PACKAGE / "_js").is_dir() else _PACKAGE.parents[1] / "js"


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace `path`, creating its folder. On failure the old file stays as it was."""
    chunks = [content] if isinstance(content, bytes) else content
    try:
        if path.exists() and not path.is_file():
            # Renaming over a device or pipe, such as /dev/stdout, would replace it.
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with draft.open("wb") as stream:
                stream.writelines(chunks)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise HajerError(
            f"cannot write {path}: {error.strerror}; choose a writable file path on a disk with free space"
        ) from error
