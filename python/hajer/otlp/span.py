"""A span as it arrives, and the error for a body that is not one."""

from typing import Any, NamedTuple

from hajer.errors import HajerError


class OtlpError(HajerError):
    """`status` is the HTTP status to answer with."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class ReceivedSpan(NamedTuple):
    """Ids are lower-case hex. `attributes` holds the resource's too, under the span's own."""

    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    status_code: int
    status_message: str
    attributes: dict[str, Any]
    kind: int = 1
    scope: str = ""
    scope_version: str = ""
