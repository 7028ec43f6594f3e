"""OTLP/HTTP trace requests, protobuf or JSON, optionally compressed."""

import zlib

from hajer.spans import from_json
from hajer.spans.model import Allowance, OtlpError, ReceivedSpan

__all__ = ["OtlpError", "ReceivedSpan", "decode_spans"]


def decode_spans(body: bytes, content_type: str, content_encoding: str, max_bytes: int) -> list[ReceivedSpan]:
    """`max_bytes` limits the body after decompression, and eight times that the copies of resource attributes."""
    allowance = Allowance(8 * max_bytes)
    body = _decompress(body, content_encoding.strip().lower(), max_bytes)
    media_type = content_type.partition(";")[0].strip().lower()
    try:
        if media_type == "application/json":
            return from_json.read_spans(body, allowance)
        if media_type == "application/x-protobuf":
            from hajer.spans import from_protobuf  # Takes 50 ms to load, and most runs never need it.

            return from_protobuf.read_spans(body, allowance)
    except (ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError) as error:
        raise OtlpError(f"the body is not an OTLP trace request: {str(error)[:200]}") from error
    raise OtlpError("Content-Type must be application/x-protobuf or application/json", 415)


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
