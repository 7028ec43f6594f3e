"""The report: one file that needs no network."""

import base64
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from hajer.project.manifest import Manifest
from hajer.review.compare import TestChange, compare_runs, with_lost
from hajer.review.coverage import project_coverage
from hajer.review.html import overview
from hajer.review.html.environment import inert, make_environment
from hajer.review.html.listing import Entry, Targets, list_entries, list_filters
from hajer.review.run import Run

# Later rows are packed, and the page's script unpacks them: the file is small and its first screen is quick.
PLAIN_ROWS = 200
_BLOCK_ROWS = 250


def render_html(runs: list[Run], manifest: Manifest | None, baseline: list[Run] | None) -> str:
    environment = make_environment()
    comparison = None if baseline is None else compare_runs(baseline, runs)
    entries = list_entries(runs, baseline or [], comparison)
    macros: Any = environment.get_template("macros.html").module
    short_path = _path_shortener(manifest)

    def rows(start: int, stop: int) -> list[str]:
        return [
            macros.result_row(
                entry,
                f"r{row}",
                row == 0 and entry.result["outcome"] != "passed",
                short_path(entry.details["file"]) if entry.details and entry.details["file"] else None,
                None,
            )
            for row, entry in enumerate(entries[start:stop], start)
        ]

    stats, status = overview.totals(runs)
    coverage = project_coverage(runs, manifest)
    coverage = coverage if manifest else with_lost(coverage, comparison)
    return environment.get_template("report.html").render(
        payloads=[run.payload for run in runs],
        headline=overview.headline(stats, status),
        subtitle=overview.subtitle(runs),
        baseline_subtitle=overview.subtitle(baseline or []),
        tiles=overview.tiles(runs, stats, coverage, comparison),
        stats=stats,
        status=status,
        coverage=coverage,
        comparison=comparison,
        filters=list_filters(entries),
        rows=rows(0, PLAIN_ROWS),
        blocks=[_pack(rows(start, start + _BLOCK_ROWS)) for start in range(PLAIN_ROWS, len(entries), _BLOCK_ROWS)],
        packed_names="\n".join(f"{one.result['outcome']}\t{one.result['testCaseId']}" for one in entries[PLAIN_ROWS:]),
        test_url=_test_linker(entries),
        filter_url=lambda name, value: f"#results?{urlencode({name: inert(value)})}",
    )


def _pack(rows: list[str]) -> Markup:
    return Markup(base64.b64encode(zlib.compress(b"\0".join(map(inert, rows)), 1)).decode())


def _test_linker(entries: list[Entry]) -> Callable[..., str | None]:
    targets = Targets(entries)

    def link(suite: str, test_id: str, about: TestChange | str) -> str | None:
        row = targets.find(suite, test_id, about)
        return None if row is None else f"#r{row}"

    return link


def _path_shortener(manifest: Manifest | None) -> Callable[[str], str]:
    """A report is passed around, so it names no folder outside the project."""
    root = manifest.path.parent.resolve() if manifest else None

    @functools.cache
    def shorten(file: str) -> str:
        path = Path(file)
        return path.relative_to(root).as_posix() if root and path.is_relative_to(root) else path.name

    return shorten
