"""Runs and traces read back from the platform."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hajer.client import platform
from hajer.errors import HajerError
from hajer.payload.model import Payload
from hajer.payload.notes import suite_of
from hajer.payload.read import PayloadError, parse_payload
from hajer.settings import Settings
from hajer.text import one_line

_MOST_BYTES = 8 * 1024 * 1024
_MOST_TRACE_BYTES = 64 * 1024 * 1024

T = TypeVar("T")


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


def trace(settings: Settings, trace_id: str, read: Callable[[Any], T]) -> T:
    """`read` gets the platform's answer, with all the spans."""
    return _traces(settings, [trace_id], {}, read)


def session_trace_ids(settings: Settings, session: str, most: int) -> list[str] | None:
    """The oldest first. None when there are more than `most`."""

    def read(answer: Any) -> list[str] | None:
        rows = sorted(answer["traces"], key=lambda row: row["startTime"], reverse=True)[::-1]
        return None if answer["nextPage"] else [str(row["traceId"]) for row in rows]

    return _traces(settings, [], {"session": session, "limit": most}, read)


def _traces(settings: Settings, parts: list[str], query: Mapping[str, str | int], read: Callable[[Any], T]) -> T:
    if reason := platform.why_inert(settings):
        raise HajerError(
            f"cannot ask the platform for traces: {reason}; set HAJER_BASE_URL, HAJER_API_KEY and HAJER_TEAM_ID,"
            " or give an OTLP/JSON file"
        )
    path = platform.team_path(settings, "traces", *parts)
    answer = platform.get(settings, path, query, most_bytes=_MOST_TRACE_BYTES)
    if answer.status != 200:
        raise HajerError(platform.explain(settings, answer))
    if not answer.whole:
        raise HajerError("the trace is over 64 MiB; choose a shorter one")
    try:
        return read(json.loads(answer.body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HajerError("the platform's answer holds no trace; check HAJER_BASE_URL") from error


def _not_linked(body: bytes) -> str | None:
    """This refusal names its own fix, where the usual advice for a 404 would mislead."""
    try:
        refusal = json.loads(body)
        return one_line(refusal["error"], 400) if refusal["code"] == "not_linked" else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
