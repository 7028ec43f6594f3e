import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hajer.payload.replays import Replayed, replayed_notes
from hajer.recordings.request import ModelRequest
from hajer.recordings.response import credential_in, has_failed, restored, stored
from hajer.redaction import Redactor
from model_servers import _APIS, _aws_frame, _event

KEY = "sk-proj-" + "Zq3" * 16
JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


def request(body, url="https://models.test/v1/chat/completions", **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return ModelRequest(
        {"method": "POST", "url": url, "headers": headers, "body": base64.b64encode(content).decode()}, []
    )


def response(body, status=200):
    return {"status": status, "type": "text/plain", "body": base64.b64encode(body).decode()}


@given(JSON, JSON)
def test_requests_match_exactly_when_their_bodies_are_equal(one, other):
    assert (request([one]).digest == request([other]).digest) == (json.dumps(one) == json.dumps(other))


def test_the_order_of_a_schemas_fields_counts_and_a_made_up_call_id_does_not():
    schemas = [{"model": "m", "schema": dict.fromkeys(order)} for order in ("ab", "ba")]
    assert request(schemas[0]).digest != request(schemas[1]).digest
    assert request(schemas[0]).digest == request(dict(reversed(schemas[0].items()))).digest
    calls = [
        request({"parts": [{"functionCall": {"id": id, "args": {"id": order}}}]}).digest
        for id, order in ("1a", "2a", "1b")
    ]
    assert calls[0] == calls[1] != calls[2]


def test_the_host_the_key_and_a_forms_boundary_do_not_count_but_the_path_does():
    gemini = "https://{}/v1/models/{}:generateContent?key={}"
    first, second, third = (request({}, gemini.format(*parts)).digest for parts in ("amk", "bmj", "ank"))
    assert first == second != third
    forms = [
        request(f"--{b}\r\n{text}".encode(), content_type=f"a/b; boundary={b}").digest for b, text in ("1x", "2x", "1y")
    ]
    assert forms[0] == forms[1] != forms[2]


@pytest.mark.parametrize(
    ("path", "body", "is_model_call"),
    [
        ("/v1/messages", {"model": "m"}, True),
        ("/v3/example.com/messages", {"to": "a"}, False),
        ("/messages/?session_id=1", {"jsonrpc": "2.0"}, False),
        ("/api/chat", {"model": "m", "messages": []}, False),
        ("/openai/deployments/d/embeddings", {}, True),
        ("/model/a.b%3A0/invoke-with-response-stream", {}, True),
    ],
)
def test_only_a_models_api_is_recorded(path, body, is_model_call):
    assert request(body, f"https://models.test{path}").is_model_call == is_model_call


@given(st.binary() | st.text().map(str.encode))
def test_a_response_comes_back_byte_for_byte(body):
    assert restored(json.loads(json.dumps(stored(response(body))))) == response(body)


@pytest.mark.parametrize("api", ["completions", "responses", "messages", "converse"])
@pytest.mark.parametrize(
    ("text", "found"),
    [
        (KEY, "API_KEY"),
        ("password: x7Kq2mVp9", "SECRET"),
        ("Your order has shipped to ann@example.com.", None),
        ("Use def login(password: str), with Bearer YOUR_API_KEY", None),
    ],
)
def test_a_key_is_found_whole_or_cut_across_events(api, text, found):
    whole, events = _APIS[api](text, {"model": "m"})
    stream = b"".join(map(_aws_frame, events)) if api == "converse" else "".join(map(_event, events)).encode()
    bodies = (json.dumps(whole, indent=2).encode(), stream)
    assert [credential_in(response(body), Redactor()) for body in bodies] == [found] * 2
    assert not any(has_failed(response(body)) for body in bodies)


def test_a_stream_that_ends_in_an_error_has_failed():
    assert has_failed(response(b'event: ping\ndata: {}\n\nevent: error\ndata: {"type":"error"}\n\n'))
    assert has_failed(response(b'data: {"choices":[]}\n\ndata: {"error":{"message":"overloaded"}}\n\n'))
    assert [has_failed(response(b"{}", status)) for status in (400, 401, 429, 500)] == [False, True, True, True]


@given(st.sets(st.tuples(st.integers(0, 2), st.integers(0, 150)), max_size=200))
def test_the_note_names_exactly_the_replayed_rows(rows):
    results = [{"promptIdx": prompt, "testIdx": test} for prompt in range(3) for test in range(151)]
    chosen = [result for result in results if (result["promptIdx"], result["testIdx"]) in rows]
    replayed = Replayed({"warnings": replayed_notes(chosen)})
    assert [result for result in results if result in replayed] == chosen
