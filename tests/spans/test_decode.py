import contextlib
import json

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from hajer.spans.decode import OtlpError, decode_spans

KEYS = "resourceSpans resource scopeSpans scope spans traceId spanId attributes key value intValue arrayValue values status code kind"
anything = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["ab" * 16, "ab" * 8, "", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=12,
)


def decode(span):
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    return decode_spans(body, "application/json; charset=utf-8", "", 1 << 20)


@given(st.dictionaries(st.sampled_from(KEYS.split()), anything, max_size=2))
def test_any_json_is_a_span_or_a_clear_refusal(keys):
    with contextlib.suppress(OtlpError):
        (span,) = decode({"traceId": "ab" * 16, "spanId": "ab" * 8} | keys)
        assert (len(span.trace_id), len(span.span_id), type(span.status_code)) == (32, 16, int)


def test_ids_may_be_hex_in_any_case_or_base64_and_enums_names():
    (span,) = decode(
        {
            "traceId": "AB" * 16,
            "spanId": "AAAAAAAAAAE=",
            "parentSpanId": "0" * 16,
            "status": {"code": "STATUS_CODE_ERROR"},
        }
    )
    assert (span.trace_id, span.span_id, span.parent_span_id, span.status_code) == ("ab" * 16, "0" * 15 + "1", None, 2)


@pytest.mark.parametrize("content_type", ["application/json", "application/x-protobuf"])
@pytest.mark.parametrize(("attributes", "chars"), [(2000, 1), (1, 100_000)])
def test_a_request_that_multiplies_its_resource_is_refused(content_type, attributes, chars):
    def send(spans):
        resource = {"attributes": [{"key": str(n), "value": {"stringValue": "x" * chars}} for n in range(attributes)]}
        scopes = [{"spans": [{"traceId": "A" * 22 + "==", "spanId": "AAAAAAAAAAE="}]}] * spans
        document = {"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]}
        message = ParseDict(document, ExportTraceServiceRequest())
        body = json.dumps(document).encode() if "json" in content_type else message.SerializeToString()
        return decode_spans(body, content_type, "", 1 << 20)

    assert [len(span.attributes) for span in send(10)] == [attributes] * 10
    with pytest.raises(OtlpError, match="fewer resource attributes") as refusal:
        send(500)
    assert refusal.value.status == 413
