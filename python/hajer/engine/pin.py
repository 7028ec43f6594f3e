"""The pinned engine. js/engine states it, and nothing else does."""

import functools
import hashlib
import json

from hajer.files import JS_FOLDER

PIN_FOLDER = JS_FOLDER / "engine"
PIN_FILES = ("package.json", "package-lock.json")


@functools.cache
def version() -> str:
    return str(json.loads((PIN_FOLDER / "package.json").read_bytes())["dependencies"]["promptfoo"])


@functools.cache
def lockfile_digest() -> str:
    return hashlib.sha256((PIN_FOLDER / "package-lock.json").read_bytes()).hexdigest()


@functools.cache
def recipe_digest() -> str:
    """Changes when the bundle would."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(JS_FOLDER.glob("bundle/*.mjs")))).hexdigest()
