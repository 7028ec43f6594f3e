"""The protobuf encoding of an OTLP trace request."""

import base64
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from hajer.spans.model import Allowance, ReceivedSpan


def read_spans(body: bytes, allowance: Allowance) -> list[ReceivedSpan]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise ValueError(error) from error
    spans = []
    for resource_spans in request.resource_spans:
        resource = _attributes(resource_spans.resource.attributes)
        allowance.spend(resource, sum(len(scope_spans.spans) for scope_spans in resource_spans.scope_spans))
        for scope_spans in resource_spans.scope_spans:
            name, version = scope_spans.scope.name, scope_spans.scope.version  # Each read makes a new string.
            spans += [_span(span, resource, name, version) for span in scope_spans.spans]
    return spans


def _span(span: Any, resource: dict[str, Any], scope: str, scope_version: str) -> ReceivedSpan:
    if len(span.trace_id) != 16 or len(span.span_id) != 8:
        raise ValueError("a span needs a 16-byte traceId and an 8-byte spanId")
    return ReceivedSpan(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex() if any(span.parent_span_id) else None,
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        span.status.code,
        span.status.message,
        resource | _attributes(span.attributes),
        span.kind,
        scope,
        scope_version,
        span.flags,
    )


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    return getattr(value, kind) if kind else None
