import contextlib
import json

from hypothesis import given
from hypothesis import strategies as st

from hajer.otlp.decode import OtlpError, decode_spans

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
