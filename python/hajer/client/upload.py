"""Sending one run to the platform."""

import json
import time
from collections.abc import Iterator
from typing import NamedTuple

from hajer.client.platform import NoAnswerError, explain, page_url, post, team_path, why_inert
from hajer.payload.model import Payload
from hajer.payload.trim import trim
from hajer.settings import Settings
from hajer.text import counted

UPLOADED = "uploaded"


class UploadResult(NamedTuple):
    """`outcome` is the summary line's words. `detail` is one more line, safe to print. `url` is the run's page."""

    outcome: str
    detail: str | None = None
    url: str | None = None

    @property
    def ok(self) -> bool:
        return self.outcome == UPLOADED


def upload(payload: Payload, settings: Settings, body: bytes | None = None) -> UploadResult:
    """Never raises. `body` is the payload already encoded, where the caller has it."""
    if reason := why_inert(settings):
        return UploadResult("skipped (INERT)", f"nothing was sent, because {reason}")
    if not payload.get("runId"):
        return UploadResult("failed (NO_RUN_ID)", "the payload has no run id; run `hajer eval` again")
    most = settings.eval_upload_max_bytes
    body, dropped = trim(payload, most, body)
    if len(body) > most:
        return UploadResult(
            "failed (BODY_OVER_BOUND)",
            f"the run is {len(body):,} bytes without its {dropped}, over HAJER_EVAL_UPLOAD_MAX_BYTES ({most:,}); "
            "split the suite into smaller ones",
        )
    result = _send(settings, body, payload["runId"])
    if result.ok and dropped:
        return result._replace(detail=f"sent without its {dropped} to fit {most:,} bytes; the payload file keeps them")
    return result


def waits(settings: Settings) -> Iterator[float]:
    """The seconds between one attempt and the next."""
    wait = settings.eval_upload_backoff_initial_ms
    for _ in range(settings.eval_upload_attempts - 1):
        wait = min(wait, settings.eval_upload_backoff_max_ms)
        yield wait / 1000
        wait *= 2


def _send(settings: Settings, body: bytes, run_id: str) -> UploadResult:
    remaining = waits(settings)
    while True:
        result, worth_retrying = _attempt(settings, body, run_id)
        if not worth_retrying:
            return result
        if (wait := next(remaining, None)) is None:
            return result._replace(detail=f"after {counted(settings.eval_upload_attempts, 'attempt')}, {result.detail}")
        time.sleep(wait)


def _attempt(settings: Settings, body: bytes, run_id: str) -> tuple[UploadResult, bool]:
    """The result, and whether another attempt could change it."""
    try:
        answer = post(settings, team_path(settings, "eval-runs"), body, run_id)
    except NoAnswerError as error:
        return UploadResult("failed (TIMEOUT)" if error.timed_out else "failed (UNREACHABLE)", str(error)), True
    if 200 <= answer.status < 300 or answer.status == 409:
        return UploadResult(UPLOADED, url=_run_url(settings, answer.body, run_id)), False
    outcome = "failed (REFUSED)" if 400 <= answer.status < 500 else "failed (UNREACHABLE)"
    return UploadResult(outcome, explain(settings, answer)), answer.status >= 500


def _run_url(settings: Settings, receipt: bytes, run_id: str) -> str | None:
    """Only where the platform says that it has this page, since another's may lie elsewhere."""
    path = f"/runs/{run_id}"
    try:
        return page_url(settings, path) if json.loads(receipt)["path"] == path else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
