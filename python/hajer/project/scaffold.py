"""The files that `hajer init` writes."""

import itertools
import json
import re
from pathlib import Path

from hajer.errors import HajerError
from hajer.project.configs import find_configs

_STARTER = Path(__file__).with_name("starter")
_OBLIGATIONS = """
# What the application promises. A test names those it checks in metadata.hajer.obligationIds.
obligations:
  - id: obl_hours_looked_up
    title: Opening hours come from the records
    workflow: wf_assistant
"""


def scaffold(root: Path) -> dict[Path, str]:
    """A manifest for the configs under `root`, or a starter project when there are none. None of the files exists."""
    configs = [file.relative_to(root) for file in find_configs(root)]
    if len(configs) > 100:
        raise HajerError(f"found {len(configs)} promptfoo configs, and a manifest holds 100; run this in a subfolder")
    if configs:
        commented = re.sub("(?m)^(?=[^#\n])", "# ", _OBLIGATIONS)
        return {root / "hajer.yaml": _manifest(dict(zip(_ids(configs), configs, strict=True))) + commented}
    folders = itertools.chain([Path("evals")], (Path(f"evals-{number}") for number in itertools.count(2)))
    folder = next(folder for folder in folders if _has_room(root / folder))
    return {
        root / folder / "provider.py": (_STARTER / "provider.py.txt").read_text("utf-8"),
        root / folder / "assistant.yaml": (_STARTER / "suite.yaml").read_text("utf-8"),
        root / "hajer.yaml": _manifest({"assistant": folder / "assistant.yaml"}) + _OBLIGATIONS,
    }


def _has_room(folder: Path) -> bool:
    return not (folder.is_file() or (folder / "provider.py").exists() or (folder / "assistant.yaml").exists())


def _manifest(suites: dict[str, Path]) -> str:
    entries = (
        f'  - id: "{id}"\n    path: {json.dumps(path.as_posix(), ensure_ascii=False)}\n' for id, path in suites.items()
    )
    return f"version: 1\n\nsuites:\n{''.join(entries)}"


def _ids(configs: list[Path]) -> list[str]:
    ids: list[str] = []
    for config in configs:
        words = re.findall("[A-Za-z0-9]+", f"{config.parent} {config.stem.removeprefix('promptfooconfig')}")
        base = "-".join(words).lower()[:100] or "main"
        candidates = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
        ids.append(next(id for id in candidates if id not in ids))
    return ids
