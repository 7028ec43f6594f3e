"""OTLP/HTTP trace requests, protobuf or JSON, optionally compressed."""

import base64
import json
import zlib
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


def decode_spans(body: bytes, content_type: str, content_encoding: str, max_bytes: int) -> list[ReceivedSpan]:
    """`max_bytes` limits the body after decompression."""
    body = _decompress(body, content_encoding.strip().lower(), max_bytes)
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type not in ("application/x-protobuf", "application/json"):
        raise OtlpError("Content-Type must be application/x-protobuf or application/json", 415)

    # Imported here: protobuf takes 50 ms to load, and most runs never need it.
    from google.protobuf import json_format, message
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    request = ExportTraceServiceRequest()
    try:
        if media_type == "application/json":
            document = json.loads(body, object_hook=_hex_ids_to_base64)
            json_format.ParseDict(document, request, ignore_unknown_fields=True)
        else:
            request.ParseFromString(body)
    except (message.Error, json_format.Error, ValueError, TypeError, RecursionError) as error:
        raise OtlpError(f"the body is not an OTLP trace request: {str(error)[:200]}") from error
    spans = []
    for resource_spans in request.resource_spans:
        resource = _attributes(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            spans += [_span(span, resource, scope_spans.scope) for span in scope_spans.spans]
    return spans


def _decompress(body: bytes, encoding: str, max_bytes: int) -> bytes:
    if encoding in ("gzip", "deflate"):
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        try:
            body = inflater.decompress(body, max_bytes + 1)
        except zlib.error as error:
            raise OtlpError(f"the body is not valid {encoding}: {error}") from error
        if len(body) <= max_bytes and (not inflater.eof or inflater.unused_data):
            raise OtlpError(f"the body is not one whole {encoding} stream")
    elif encoding not in ("", "identity"):
        raise OtlpError("Content-Encoding must be gzip, deflate or absent", 415)
    if len(body) > max_bytes:
        raise OtlpError(f"the body is over {max_bytes} bytes; export smaller batches", 413)
    return body


def _hex_ids_to_base64(item: dict[str, Any]) -> dict[str, Any]:
    """OTLP/JSON writes ids in hex, where protobuf's own JSON mapping expects base64."""
    for key in ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id"):
        value = item.get(key)
        if isinstance(value, str) and len(value) in (16, 32):
            item[key] = base64.b64encode(bytes.fromhex(value)).decode()
    return item


def _span(span: Any, resource: dict[str, Any], scope: Any) -> ReceivedSpan:
    if len(span.trace_id) != 16 or len(span.span_id) != 8:
        raise OtlpError("a span needs a 16-byte traceId and an 8-byte spanId")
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
        scope.name,
        scope.version,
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
