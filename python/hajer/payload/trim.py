"""Making a payload fit the upload's size limit. The payload itself is never changed."""

from typing import NamedTuple

from hajer.payload.encode import encode
from hajer.payload.model import Payload

_STEPS: tuple[tuple[str, dict[str, object]], ...] = (
    ("spans", {"spans": []}),
    ("spans and outputs", {"spans": [], "output": None}),
)


class Trimmed(NamedTuple):
    """`body` may still be over the limit. `dropped` names what it lacks."""

    body: bytes
    dropped: str | None


def trim(payload: Payload, most_bytes: int, body: bytes | None = None) -> Trimmed:
    """`body` is the payload already encoded, where the caller has it."""
    trimmed = Trimmed(encode(payload) if body is None else body, None)
    for dropped, blanks in _STEPS:
        if len(trimmed.body) <= most_bytes:
            break
        trimmed = Trimmed(encode({**payload, "results": [{**each, **blanks} for each in payload["results"]]}), dropped)
    return trimmed
