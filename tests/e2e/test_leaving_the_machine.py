"""What a real run keeps, prints and uploads."""

import json
import re
import subprocess

from projects import case
from scripted_platform import API_KEY, reply, scripted_platform
from sensitive import CARD, EMAIL, KEY

SECRETS = f"{EMAIL} {CARD} {KEY} {API_KEY}"
# Short enough to show even a value that something cut.
TELLTALES = (EMAIL[:8], CARD[:9], KEY[8:16], API_KEY[:11], "hunter2")


def test_sensitive_values_are_graded_but_never_kept_printed_or_sent(project, engine_cache):
    project.provider(
        f"""
        from opentelemetry import trace
        with trace.get_tracer("app").start_as_current_span("mail {EMAIL}", attributes={{"user.id": "{EMAIL}"}}):
            charge("{EMAIL}", {CARD.replace(" ", "")}, "{KEY}", password="hunter2", fail=prompt == "raises")
        return {{"text": "{SECRETS}", "password": "hunter2"}} if prompt == "structured" else "{SECRETS}"
        """,
        setup=f"""
        @hajer.tool("tool_charge", name="charge")
        def charge(email, card, key, password, fail):
            if fail:
                raise ValueError("{SECRETS}")
            return "{SECRETS}"
        """,
    )
    arguments = {"type": "trajectory:tool-args-match", "value": {"name": "charge", "args": {"email": EMAIL}}}
    other_arguments = arguments | {"value": {"name": "charge", "args": {"email": "other"}}}
    project.suite(
        case("expects", {"type": "contains", "value": EMAIL}, arguments, hajer={"provenance": {"by": EMAIL}}, to=EMAIL),
        case("differs", {"type": "equals", "value": "other"}, other_arguments) | {"description": f"Mails {EMAIL}"},
        case("structured", {"type": "equals", "value": "other"}),
        case("parses", {"type": "javascript", "value": "JSON.parse(output).ok"}),
        case("raises"),
        description=f"Owned by {EMAIL}",
    )
    with scripted_platform(201) as server:
        run = project.run("--upload", env=server.env | {"HOME": str(project.folder.parent)})
    assert run.outcomes == {
        "expects": "passed",
        "differs": "failed",
        "structured": "failed",
        "parses": "failed",
        "raises": "errored",
    }
    assert (run.code, run.out.endswith("; upload uploaded\n")) == (100, True)
    [request] = server.requests
    assert request.body == run.paths[0].read_bytes()
    markers = "[redacted:EMAIL] [redacted:CARD] [redacted:API_KEY] [redacted:API_KEY]"
    assert run.by_id["expects"]["output"] == markers
    assert markers in run.by_id["differs"]["assertions"][0]["reason"]
    assert markers in run.by_id["raises"]["error"]
    assert json.loads(run.by_id["structured"]["output"]) == {"text": markers, "password": "[redacted:SECRET]"}
    assert "[redacted:CARD]" in json.dumps(run.by_id["expects"]["spans"])
    kept = {path.name: path.read_text("utf-8") for path in (engine_cache / "runs").rglob("*") if path.is_file()}
    for place, text in (kept | {"stdout": run.out, "stderr": run.err}).items():
        assert not re.findall(f".{{0,60}}(?:{'|'.join(map(re.escape, TELLTALES))}).{{0,20}}", text), place
    assert str(project.folder.parent) not in request.body.decode()


def test_a_failed_upload_keeps_the_exit_code_and_the_run_can_be_sent_later(project):
    project.provider()
    project.suite(case("t", {"type": "contains", "value": "ok"}))
    for command in ("init -q", "remote add origin https://ann:hunter2@github.com/acme/app.git"):
        subprocess.run(["git", *command.split()], cwd=project.folder, check=True)
    with scripted_platform(reply(401, b'{"error": "revoked"}'), 201) as server:
        run = project.run("--upload", env=server.env | {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/pull/7/merge"})
        later = project.run(run.payload["runId"], command="upload", env=server.env)
    assert (run.code, run.out.endswith("; upload failed (REFUSED)\n"), later.code) == (0, True, 0)
    assert "401 (revoked)" in run.out + run.err
    assert [request.body for request in server.requests] == [run.paths[0].read_bytes()] * 2
    git = run.payload["git"]
    assert (git["remoteUrl"], git["ci"]["prNumber"]) == ("https://github.com/acme/app.git", 7)
