"""A span as it arrives, and the error for a body that is not one."""

from typing import Any, NamedTuple

from hajer.errors import HajerError
from hajer.spans.tools import tool_name

_ENTRY_BYTES = 32  # What a dict spends on an entry.


class OtlpError(HajerError):
    """`status` is the HTTP status to answer with."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class ReceivedSpan(NamedTuple):
    """Ids are lower-case hex. `attributes` holds the resource's too, under the span's own.

    `sequence` counts the spans of one process as they start, where Hajer saw them start.
    """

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
    flags: int = 0
    sequence: int = 0

    @property
    def tool(self) -> str | None:
        return tool_name(self.name, self.attributes)

    @property
    def failed(self) -> bool:
        return self.status_code == 2


class Allowance:
    """Bounds what a request stands for. Each span gets its resource's attributes, which the request holds only once."""

    def __init__(self, most_bytes: int) -> None:
        self._most = self._left = most_bytes

    def spend(self, resource: dict[str, Any], spans: int) -> None:
        """Call it before making the copies."""
        if spans:
            self._left -= spans * (len(repr(resource)) + _ENTRY_BYTES * len(resource))
        if self._left < 0:
            raise OtlpError(
                f"with its resource's attributes in each span, the request would take over {self._most} bytes;"
                " export smaller batches, or fewer resource attributes",
                413,
            )
