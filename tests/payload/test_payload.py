import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factories import make_payload, make_result, make_span
from hajer.payload.digest import TraceDigest
from hajer.payload.encode import encode
from hajer.payload.notes import Shard, repeat_note, repeats_of, shard_note, shard_of
from hajer.payload.read import PayloadError, parse_payload
from hajer.payload.schema import json_schema
from hajer.redaction import Redactor
from hajer.spans.model import ReceivedSpan
from projects import ROOT

any_text = st.text(st.characters(exclude_categories=()))


def test_the_documented_schema_is_the_models():
    assert json.loads((ROOT / "docs" / "payload.schema.json").read_text()) == json_schema()
    jsonschema.validate(make_payload([make_result(spans=[make_span()])]), json_schema())


@given(any_text, st.floats())
def test_any_value_encodes_to_a_payload_that_reads_back(text, number):
    body = encode(make_payload([make_result(output=text, provenance={"n": [number]})]))
    assert encode(parse_payload(body.decode("utf-8").encode())) == body


def test_nullable_keys_and_lists_may_be_left_out_and_a_bom_is_fine():
    payload = make_payload()
    del payload["git"], payload["results"][0]["spans"]
    read = parse_payload(json.dumps(payload).encode("utf-8-sig"))
    assert (read["git"], read["results"][0]["spans"]) == (None, [])


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"schemaVersion": 2}, "schemaVersion"),
        ({"runId": "../x"}, "runId"),
        ({"createdAt": "2027-13-01T00:00:00Z"}, "createdAt"),
        ({"extra": 1}, "extra"),
        ({"engineExitCode": 10**400}, "engineExitCode"),
        ({"results": [make_result(), make_result(score=None)]}, "results[1].score"),
        ({"results": [make_result(spans=[make_span(startTime=True)])]}, "results[0].spans[0].startTime"),
        ({"results": [make_result() | {"outcome": "fine"}]}, "results[0].outcome"),
    ],
)
def test_a_bad_payload_names_the_field(keys, field):
    with pytest.raises(PayloadError) as caught:
        parse_payload(json.dumps(make_payload() | keys).encode())
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [("passed", "passed"), ("passed errored", "errored"), ("errored failed", "failed"), ("", "aborted")],
)
def test_the_status_is_the_worst_outcome(outcomes, status):
    assert make_payload([make_result(outcome=outcome) for outcome in outcomes.split()])["status"] == status


@given(any_text)
def test_notes_survive_any_test_id(id):
    payload = make_payload(warnings=[repeat_note(3), repeat_note(1, id), shard_note(Shard(1, 2, 9, "ab"))])
    assert (repeats_of(payload).default, list(repeats_of(payload).by_test.values())) == (3, [1])
    assert shard_of(payload) == (1, 2, 9, "ab")


def test_usage_that_an_outer_span_repeats_is_counted_once():
    def span(id, parent, tokens):
        return ReceivedSpan("t", id, parent, id, 1, 2, 0, "", {"gen_ai.usage.input_tokens": tokens} if tokens else {})

    digest = TraceDigest(Redactor(), 10, 100)
    digest.add([span("agent", None, 7), span("step", "agent", 0), span("a", "step", 3), span("b", "agent", 4)])
    assert digest.usage == {"prompt": 7, "completion": 0, "total": 7, "cached": 0}
