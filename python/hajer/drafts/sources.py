"""The traces to draft from: the platform's, or those of an OTLP/JSON file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hajer.client import fetch
from hajer.errors import HajerError
from hajer.payload.stored import received_span
from hajer.settings import Settings
from hajer.spans.decode import decode_spans
from hajer.spans.echoes import fold_echoes
from hajer.spans.model import OtlpError, ReceivedSpan
from hajer.spans.order import in_start_order
from hajer.text import one_line

_MOST_FILE_BYTES = 64 * 2**20
_SPACE = re.compile(r"\s*")


class Trace(NamedTuple):
    """`spans` are in the order they began. `violates` is what the platform found."""

    id: str
    spans: list[ReceivedSpan]
    violates: list[str]

    @property
    def session(self) -> str | None:
        """A redacted id may stand for many customers' sessions, so it names none."""
        id = next(filter(None, (span.attributes.get("session.id") for span in self.spans)), None)
        return None if id is None or "[redacted:" in str(id) else str(id)


def from_platform(settings: Settings, trace_id: str) -> Trace:
    def read(answer: Any) -> Trace:
        spans = [received_span(trace_id, span)._replace(sequence=place) for place, span in enumerate(answer["spans"])]
        return Trace(trace_id, in_start_order(fold_echoes(spans)), list(map(str, answer["violates"])))

    return fetch.trace(settings, trace_id, read)


def from_file(path: Path) -> list[Trace]:
    with path.open("rb") as stream:
        content = stream.read(_MOST_FILE_BYTES + 1)
    if len(content) > _MOST_FILE_BYTES:
        raise HajerError(f"{path} is over 64 MiB; keep only the traces to draft from")
    by_trace: defaultdict[str, dict[str, ReceivedSpan]] = defaultdict(dict)
    try:
        for request in _documents(content.decode(json.detect_encoding(content))):
            for span in decode_spans(request.encode(), "application/json", "", 4 * _MOST_FILE_BYTES):
                by_trace[span.trace_id][span.span_id] = span
    except (ValueError, RecursionError, OtlpError) as error:
        raise HajerError(
            f"{path} is not OTLP/JSON ({one_line(str(error))}); give a file of trace export requests"
        ) from error
    traces = [Trace(id, in_start_order(fold_echoes(list(spans.values()))), []) for id, spans in by_trace.items()]
    return sorted(traces, key=lambda trace: trace.spans[0].start_ns)


def _documents(text: str) -> Iterator[str]:
    """The Collector's file exporter writes one request a line."""
    decoder, end = json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        end = decoder.raw_decode(text, start)[1]
        yield text[start:end]
