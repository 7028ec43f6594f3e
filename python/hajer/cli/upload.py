"""hajer upload"""

import json
from pathlib import Path

import click

from hajer.client.platform import why_inert
from hajer.client.upload import upload
from hajer.errors import HajerError
from hajer.payload.read import read_payload
from hajer.project.runs import find_payloads
from hajer.settings import Settings, load_settings
from hajer.text import one_line


@click.command("upload")
@click.argument("run")
@click.option("--json", "as_json", is_flag=True, help="Print each run's outcome as JSON.")
@click.pass_context
def command(context: click.Context, run: str, as_json: bool) -> None:
    """Send a kept run to the platform.

    RUN is a run id or the start of one, a payload file, or a folder of payload files. Sending a run twice stores it
    once. Exits 1 when an upload fails, and 2 when a file is unreadable or the credentials are missing.
    """
    settings = load_settings()
    if reason := why_inert(settings):
        raise HajerError(
            f"upload skipped (INERT): {reason}; set HAJER_API_KEY, HAJER_TEAM_ID and your own server's HAJER_BASE_URL,"
            " and leave HAJER_DISABLED unset"
        )
    if not run:
        raise HajerError("RUN is empty; give a run id, a payload file or a folder")
    uploads, unreadable = [], []
    for path in find_payloads(settings, run):
        try:
            uploads.append(_upload_file(path, settings, quiet=as_json))
        except HajerError as error:  # One stray file does not hold back a folder's other runs.
            unreadable.append(str(error))
    if as_json:
        click.echo(json.dumps({"uploads": uploads, "errors": unreadable}, indent=2))
    if unreadable:
        raise HajerError("\n".join(unreadable))
    context.exit(0 if all(each["ok"] for each in uploads) else 1)


def _upload_file(path: Path, settings: Settings, *, quiet: bool) -> dict[str, object]:
    payload = read_payload(path)
    result = upload(payload, settings)
    if not quiet:
        if result.detail:
            click.echo(f"hajer upload: {result.detail}", err=True)
        if result.url:
            click.echo(f"hajer upload: view the run at {result.url}")
        click.echo(f"hajer upload: run {payload['runId']}; payload {one_line(str(path), 4096)}; {result.outcome}")
    return {"runId": payload["runId"], "payload": str(path), "ok": result.ok, **result._asdict()}
