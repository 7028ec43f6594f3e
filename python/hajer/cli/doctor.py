"""`hajer doctor`"""

import click

from hajer.cli.reviewing import json_option, print_json, print_lines
from hajer.review.terminal import indented, paint, use_color
from hajer.runner.health import examine


@click.command("doctor")
@click.option("--online", is_flag=True, help="Also try the credentials against the platform.")
@json_option
def command(online: bool, as_json: bool) -> None:
    """Check Node, the engine, extras, the manifest and credentials, and say how to fix each.

    Exit code 1 when a check fails. Nothing is installed, and without --online nothing is contacted.
    """
    findings = list(examine(online=online))
    healthy = all(finding.status != "fail" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": [finding._asdict() for finding in findings]})
    else:
        for check, status, detail, fix in findings:
            first, *rest = indented(detail + (f"\nfix: {fix}" if fix else ""), " " * 23)
            print_lines([f"{paint(status.ljust(4), use_color())}  {check:<15}  {first.lstrip()}", *rest])
    raise SystemExit(0 if healthy else 1)
