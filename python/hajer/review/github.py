"""GitHub Actions: the step summary, and annotations on the failed tests' own lines."""

from collections.abc import Mapping
from pathlib import Path

from hajer.payload.notes import abort_cause
from hajer.project.manifest import Manifest
from hajer.review.flakiness import group_tests
from hajer.review.phrases import pass_rate, suite_name
from hajer.review.problems import Place, Problem, find_problems, place_of, reasons_of
from hajer.review.run import Run
from hajer.text import counted, one_line

# GitHub drops the whole of a larger summary, and a step's annotations of one level after the tenth.
SUMMARY_MAX_BYTES = 1024 * 1024
MOST_ANNOTATIONS = 10
_CUT = b"\nCut to fit the step summary; `hajer report` writes all of it.\n"
_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_PROPERTY = _MESSAGE | {ord(":"): "%3A", ord(","): "%2C"}


def publish(runs: list[Run], manifest: Manifest | None, environ: Mapping[str, str]) -> list[str]:
    """On GitHub Actions, adds to the step summary and returns workflow commands, to be printed as they are."""
    if environ.get("GITHUB_ACTIONS", "").lower() not in ("true", "1") or not runs:
        return []
    lines = _annotations(runs, manifest, Path(environ.get("GITHUB_WORKSPACE") or ".").resolve())
    if summary := environ.get("GITHUB_STEP_SUMMARY"):
        try:
            _append_summary(Path(summary), runs, manifest)
        except OSError as error:
            lines.append(_command("warning", {}, [f"cannot write the step summary {summary}: {error.strerror}"]))
    return lines


def _append_summary(path: Path, runs: list[Run], manifest: Manifest | None) -> None:
    from hajer.review.markdown import render_markdown

    body = b"\n" + render_markdown(runs, manifest, most_rows=100).encode()
    with path.open("ab") as stream:
        room = SUMMARY_MAX_BYTES - path.stat().st_size
        if len(body) > room:
            body = body[: body.rfind(b"\n", 0, room - len(_CUT)) + 1] + _CUT if room > len(_CUT) else b""
        stream.write(body)


def _annotations(runs: list[Run], manifest: Manifest | None, workspace: Path) -> list[str]:
    """A flaky test is a warning, since --min-pass-rate may let it through."""
    aborted = [(suite_name(run.payload), cause) for run in runs if (cause := abort_cause(run.payload))]
    lines = [_command("error", {}, [f"suite {name} did not finish", *cause.splitlines()]) for name, cause in aborted]
    found = [(run, problem) for run in runs for problem in find_problems(run, group_tests(run.payload, run.details))]
    errors = [entry for entry in found if entry[1].verdict != "flaky"][: max(MOST_ANNOTATIONS - len(aborted), 0)]
    warnings = [entry for entry in found if entry[1].verdict == "flaky"][:MOST_ANNOTATIONS]
    for level, entries in (("error", errors), ("warning", warnings)):
        lines += [_annotation(level, run, problem, manifest, workspace) for run, problem in entries]
    if left := len(found) - len(errors) - len(warnings):
        lines.append(_command("notice", {}, [f"{counted(left, 'more test')} did not pass; see the step summary"]))
    return lines


def _annotation(level: str, run: Run, problem: Problem, manifest: Manifest | None, workspace: Path) -> str:
    place, path = place_of(run, problem.row), run.payload["config"]["path"]
    if place is None and manifest and run.payload["suiteId"] and path:
        place = Place(manifest.path.parent / path, None)
    properties = {}
    if place and (file := _in_repository(place.file, workspace)):
        properties = {"file": file} | ({"line": str(place.line)} if place.line else {})
    rate = pass_rate(problem.test)
    properties["title"] = f"{one_line(problem.name)} {problem.verdict}" + (f" ({rate})" if rate else "")
    return _command(level, properties, reasons_of(problem.result)[:5])


def _in_repository(file: Path, workspace: Path) -> str | None:
    """GitHub wants the path from the checkout's top, which may lie below the workspace."""
    file = file.resolve()
    inside = [folder for folder in reversed(file.parents) if folder.is_relative_to(workspace)]
    top = next((folder for folder in inside if (folder / ".git").exists()), workspace)
    return file.relative_to(top).as_posix() if inside else None


def _command(level: str, properties: dict[str, str], message: list[str]) -> str:
    fields = ",".join(f"{key}={one_line(value, 1000).translate(_PROPERTY)}" for key, value in properties.items())
    text = "\n".join(one_line(line, 600) for line in message).translate(_MESSAGE)
    return f"::{level}{' ' if fields else ''}{fields}::{text}"
