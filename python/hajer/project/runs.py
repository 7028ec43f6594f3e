"""Run directories in the cache: where they are, and which belong to a project."""

import re
from pathlib import Path

from hajer.errors import HajerError
from hajer.payload.model import RUN_ID_PATTERN
from hajer.project.details import RunHead, read_head
from hajer.settings import Settings

PAYLOAD_NAME = "payload.json"


def runs_folder(settings: Settings) -> Path:
    return Path(settings.cache_dir, "runs")


def run_folders(settings: Settings) -> list[Path]:
    """Finished or not, in no order."""
    return [folder for folder in runs_folder(settings).glob("evalrun_*") if re.match(RUN_ID_PATTERN, folder.name)]


def list_runs(settings: Settings, project: Path | None = None) -> list[RunHead]:
    """The finished runs of one project root, or of all, newest first."""
    heads = [head for head in map(read_head, run_folders(settings)) if head]
    heads = [head for head in heads if project is None or head["project"] == str(project)]
    return sorted(heads, key=lambda head: head["createdAt"], reverse=True)


def payload_path(settings: Settings, run_id: str) -> Path:
    return runs_folder(settings) / run_id / PAYLOAD_NAME


def find_payloads(settings: Settings, run: str) -> list[Path]:
    """The payload files that RUN names: a file, a folder of them, or a run id or unique prefix of one."""
    path = Path(run)
    if path.is_dir():
        if files := sorted(file for file in path.rglob("*.json") if file.is_file()):
            return files
        raise HajerError(f"{run} holds no .json payload; write some with `hajer eval --payload-out`")
    if path.exists():
        return [path]
    prefix = run if run.startswith("evalrun_") else f"evalrun_{run}"
    matches = sorted(folder / PAYLOAD_NAME for folder in run_folders(settings) if folder.name.startswith(prefix))
    matches = [match for match in matches if match.is_file()]
    if not matches:
        raise HajerError(f"{run} is neither a file, a folder nor a kept run; `hajer runs` lists the kept runs")
    if len(matches) > 1:
        names = ", ".join(match.parent.name for match in matches[:3])
        raise HajerError(f"{run} matches {len(matches)} runs ({names}); give more of the id")
    return matches
