"""Finding promptfoo configs by their usual names."""

import os
from pathlib import Path

CONFIG_NAMES = tuple(
    f"promptfooconfig.{end}" for end in ("yaml", "yml", "json", "cjs", "cts", "js", "mjs", "mts", "ts")
)


def default_config(folder: Path) -> Path | None:
    return next((folder / name for name in CONFIG_NAMES if (folder / name).is_file()), None)


def find_configs(root: Path) -> list[Path]:
    """promptfooconfig.yaml and its kin, such as promptfooconfig.billing.yaml, outside other people's code."""
    endings = tuple(name.removeprefix("promptfooconfig") for name in CONFIG_NAMES)
    found = []
    for parent, folders, files in os.walk(root):
        skipped = ("node_modules", "site-packages")
        folders[:] = (
            [] if "pyvenv.cfg" in files else [name for name in folders if name[0] != "." and name not in skipped]
        )
        found += [Path(parent, name) for name in files if name.startswith("promptfooconfig") and name.endswith(endings)]
    return sorted(file for file in found if file.is_file() and file.resolve().is_relative_to(root.resolve()))
