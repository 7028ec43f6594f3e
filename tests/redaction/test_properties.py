import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hajer.payload.encode import encode
from hajer.redaction import Redactor, catalog
from hajer.redaction.patterns import LOOKAHEAD
from sensitive import EMAIL, FRAMED, JWT, PRIVATE_KEY, SHAPED

redactor = Redactor(api_key="plain-words", home="/home/ann", patterns=[("ID", r"EMP-\d{3}")])
CAUGHT = [value for value, _ in SHAPED] + [before + value + after for before, value, after, _ in FRAMED]
FRAGMENTS = [
    *"\"'\\:=@.,-+%()[]{} \n\x00\x1a\ud800é…",
    *("password", "token", "Bearer ", "://", "\\n", "\\u0040", "...", "4111", "12", "ab", "sk-", "eyJ", "phone "),
    *(
        "value",
        "name",
        "--token ",
        "<pin>",
        "</pin>",
        '[["pin","',
        "&#64;",
        "\\.",
        '", line 1, in f\n    ',
        "auth=(",
        "?key=",
    ),
    *("|", "\t", "a,password\n", "dob ", "account ", " 12/29", "A_KEY="),
    *("[redacted:EMAIL]", "[redacted:", "/home/ann", "plain-words", "EMP-123"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(CAUGHT) | st.text(max_size=3), max_size=12).map("".join)
any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\x00\ud800\udfff"))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text | texts | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(any_text | texts, inner, max_size=4),
    max_leaves=8,
)


@pytest.mark.parametrize("value", CAUGHT)
def test_no_clip_position_exposes_part_of_a_caught_value(value):
    text = f"It is\n{value}\nand no more."
    whole = redactor.text(text, 10_000)
    assert "[redacted:" in whole
    for limit in range(len(text) + 2):
        assert whole.startswith(redactor.text(text, limit))
        assert json.dumps([whole], ensure_ascii=False).startswith(redactor.serialized([text], limit).rstrip('"]'))


@given(st.sampled_from(CAUGHT), st.integers(0, 3 * LOOKAHEAD), st.integers(1, 400), st.integers(0, 120))
def test_reading_only_the_start_of_a_long_text_gives_what_reading_all_of_it_would(value, secret, copies, limit):
    text = f'secret="{"s" * secret}"\n' + f"{value}\n" * copies + "end " * LOOKAHEAD
    whole = redactor.text(text, len(text) * 10)
    for each in (limit, limit * 40):
        clipped = redactor.text(text, each)
        assert whole.startswith(clipped)
        assert each - 30 <= len(clipped) <= each


@pytest.mark.parametrize(
    "value", [PRIVATE_KEY.replace("\n", "\n" + "Zq7X" * 9000, 1), JWT.replace(".", "Zq7X" * 9000 + ".", 1)], ids=len
)
def test_a_value_longer_than_the_lookahead_is_hidden(value):
    assert redactor.text(f"a {value} b", 40) in ("a [redacted:PRIVATE_KEY] b", "a [redacted:JWT] b")


@settings(max_examples=1000)
@given(texts, st.integers(0, 300))
def test_redacting_twice_changes_nothing(text, limit):
    once = redactor.text(text, limit)
    assert len(once) <= limit
    assert redactor.text(once, limit) == once


@given(values)
def test_redacting_a_structure_twice_changes_nothing(value):
    once = redactor.value(value, 100_000)
    assert redactor.value(once, 100_000) == once


@given(values, st.integers(1, 300))
def test_any_output_gives_valid_utf8_json(value, limit):
    text = redactor.serialized(value, limit)
    assert len(text.encode().decode()) <= limit
    json.dumps(redactor.value(value, limit), allow_nan=False, ensure_ascii=False).encode()
    document = {"output": text, "attributes": redactor.attributes({"tool.result": value}, limit)}
    assert json.loads(encode(document).decode(), parse_constant=pytest.fail)["output"] == text


@settings(max_examples=500)
@given(texts)
def test_the_shortcuts_for_harmless_text_skip_no_finding(text):
    def every_finder(view, *_, **__):
        finders = ("emails", "numbers", "ibans", "keys", "http_credentials", "stated_passwords", "excerpts")
        finders += ("labelled", "addresses", "cells")
        return [found for name in finders for found in getattr(catalog, f"find_{name}")(view)]

    quick = Redactor().text(text, 10_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalog, "_find_shaped", every_finder)
        assert Redactor().text(text, 10_000) == quick


def test_only_the_start_of_a_huge_output_is_searched(monkeypatch):
    searched = []
    find = catalog.Catalog.find
    monkeypatch.setattr(catalog.Catalog, "find", lambda self, text: searched.append(len(text)) or find(self, text))
    assert redactor.text(f"Write to {EMAIL} today. " * 400_000, 4096).startswith("Write to [redacted:EMAIL] today. ")
    assert sum(searched) < 50_000


def test_values_glued_end_to_end_never_show():
    redacted = redactor.text("415-555-0132" + "(415) 555-0132" * 40, 10_000)
    assert "555-0132(" not in redacted
    assert redactor.text(redacted, 10_000) == redacted
