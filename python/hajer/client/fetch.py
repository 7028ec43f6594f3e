"""Runs read back from the platform."""

import json

from hajer.client import platform
from hajer.errors import HajerError
from hajer.payload.model import Payload
from hajer.payload.notes import suite_of
from hajer.payload.read import PayloadError, parse_payload
from hajer.settings import Settings
from hajer.text import one_line

_MOST_BYTES = 8 * 1024 * 1024


def latest_default_run(settings: Settings, head: Payload) -> Payload | None:
    """The default branch's latest complete run of head's suite, other than head itself, or None when it has none."""
    if reason := platform.why_inert(settings):
        raise HajerError(f"cannot ask the platform for the default branch's run: {reason}")
    git = head["git"]
    names = {"repository": git["ci"] and git["ci"]["repository"], "remoteUrl": git["remoteUrl"]} if git else {}
    query = {key: name for key, name in names.items() if name}
    if not query:
        raise HajerError(f"run {head['runId']} names no repository; run the suite in a git checkout with an origin")
    query |= {"suite": suite_of(head), "exclude": head["runId"]}
    answer = platform.get(settings, platform.team_path(settings, "default-branch-run"), query, most_bytes=_MOST_BYTES)
    if answer.status == 204:
        return None
    if answer.status != 200:
        raise HajerError(_not_linked(answer.body) or platform.explain(settings, answer))
    try:
        return parse_payload(answer.body)
    except PayloadError as error:
        raise HajerError(
            f"the platform's answer is no payload: {one_line(str(error))}; check HAJER_BASE_URL"
        ) from error


def _not_linked(body: bytes) -> str | None:
    """This refusal names its own fix, where the usual advice for a 404 would mislead."""
    try:
        refusal = json.loads(body)
        return one_line(refusal["error"], 400) if refusal["code"] == "not_linked" else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
