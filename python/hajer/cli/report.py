"""`hajer report`"""

from pathlib import Path

import click

from hajer.cli.reviewing import RUN_HELP, load_base, load_runs, print_lines, refuse_to_overwrite
from hajer.files import write_atomically
from hajer.project.manifest import find_manifest
from hajer.review.run import Run
from hajer.text import one_line

_FORMATS = {".md": "markdown", ".markdown": "markdown", ".xml": "junit"}


@click.command("report", epilog=RUN_HELP)
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["html", "markdown", "junit"]),
    help="By default markdown for a .md path, junit for .xml, else html.",
)
@click.option("--baseline", metavar="RUN", help="Also compare with this run, or with platform:default.")
@click.option("-o", "--output", required=True, metavar="PATH", help="The file to write, or - for standard output.")
def command(names: tuple[str, ...], kind: str | None, baseline: str | None, output: str) -> None:
    """Write a report of runs as one HTML, Markdown or JUnit file."""
    path = Path(output)
    kind = kind or _FORMATS.get(path.suffix.lower(), "html")
    runs = load_runs(names, details=True)
    base = None if baseline is None else load_base(baseline, runs)
    refuse_to_overwrite(path, runs + (base or []))
    body = _render(kind, runs, base).encode(errors="replace")
    if output == "-":
        click.echo(body, nl=False)
        return
    write_atomically(path, body)
    if path.is_file() and not path.is_symlink():  # /dev/stdout must hold the report alone.
        print_lines([f"hajer report: wrote {one_line(output, 1000)}"])


def _render(kind: str, runs: list[Run], base: list[Run] | None) -> str:
    if kind == "junit":
        from hajer.review.junit import render_junit

        return render_junit(runs, base)
    manifest = find_manifest(Path.cwd())
    if kind == "markdown":
        from hajer.review.markdown import render_markdown

        return render_markdown(runs, manifest, base)
    from hajer.review.html import render_html

    return render_html(runs, manifest, base)
