import collections
import dataclasses
import datetime
import decimal
import enum
import json
import subprocess
import sys

import pytest

from hajer.redaction import Redactor
from sensitive import CARD, EMAIL, KEY

redactor = Redactor()


@pytest.mark.parametrize(
    "name",
    ["password", "newPassword2", "DB_PASS", "client_secret", "x-api-key", "API Key", "apikey", "accessToken", "cvv"],
)
def test_whatever_stands_under_a_secret_name_is_hidden(name):
    for value in ("words", 1234, ["a"], {"a": "b"}):
        assert redactor.value({"user": {name: value}}, 1000) == {"user": {name: "[redacted:SECRET]"}}


def test_names_that_only_resemble_secrets_keep_their_values():
    value = {"max_tokens": 9, "tokenUsage": {"total": 3}, "key": "a", "author": "b", "password": None, "secret": False}
    assert redactor.value(value, 1000) == value


def test_keys_and_numbers_are_redacted_and_no_member_is_lost():
    value = {EMAIL: 4111111111111111, "b@example.com": 4111111111111111.0, 4111111111111111: 1790000000006}
    assert redactor.value(value, 1000) == {
        "[redacted:EMAIL]": "[redacted:CARD]",
        "[redacted:EMAIL] (2)": "[redacted:CARD]",
        "[redacted:CARD]": 1790000000006,
    }


def test_bare_digits_are_hidden_under_a_name_that_explains_them():
    value = {"phone": 4155550132, "ssn": "536904399", "order": 4155550132, "mobile": "yes"}
    assert redactor.value(value, 1000) == value | {"phone": "[redacted:PHONE]", "ssn": "[redacted:SSN]"}


def test_json_inside_a_string_is_redacted():
    arguments = json.dumps({"inner": json.dumps({"password": 'a"b', "to": EMAIL})})
    redacted = redactor.value({"arguments": arguments}, 1000)["arguments"]
    assert json.loads(json.loads(redacted)["inner"]) == {"password": "[redacted:SECRET]", "to": "[redacted:EMAIL]"}


def test_python_objects_become_json():
    @dataclasses.dataclass
    class Login:
        user: str
        password: str
        hint: str = dataclasses.field(repr=False)

    class Model:
        def model_dump(self):
            return {"token": "abc"}

    class Broken:
        def __str__(self):
            raise RuntimeError

    values = [
        (Login(EMAIL, "x", "y"), {"user": "[redacted:EMAIL]", "password": "[redacted:SECRET]"}),
        (collections.namedtuple("Pair", "user secret")("a", "b"), {"user": "a", "secret": "[redacted:SECRET]"}),
        (Model(), {"token": "[redacted:SECRET]"}),
        (Broken(), "<Broken>"),
        ({b"password": b"x"}, {"password": "[redacted:SECRET]"}),
        (KEY.encode() + b" \xff", "[redacted:API_KEY] \ufffd"),
        (({1},), [[1]]),
        (enum.StrEnum("Colour", "red").red, "red"),
        (decimal.Decimal("4111111111111111"), "[redacted:CARD]"),
        (datetime.date(2027, 1, 2), "2027-01-02"),
        (float("nan"), None),
        (10**5000, "…"),
    ]
    for value, expected in values:
        assert json.loads(json.dumps(redactor.value(value, 1000))) == expected


def test_a_generator_is_not_consumed():
    numbers = (number for number in [1, 2])
    redactor.value(numbers, 100)
    assert list(numbers) == [1, 2]


def test_cycles_depth_and_width_are_bounded():
    cycle = []
    cycle.append(cycle)
    assert redactor.value(cycle, 1000) == ["…"]
    deep = wide = []
    for _ in range(5000):
        deep, wide = [deep], [wide, wide]
    for value in (deep, wide, list(range(100_000)), dict.fromkeys(range(100_000)), [EMAIL] * 100_000, [""] * 100_000):
        assert len(json.dumps(redactor.value(value, 500), ensure_ascii=False, separators=(",", ":"))) < 750


def test_a_structure_is_redacted_before_it_is_serialised():
    assert redactor.serialized({"pin": 1234, "é": f"a\n{CARD}"}, 100) == (
        '{"pin":"[redacted:SECRET]","é":"a\\n[redacted:CARD]"}'
    )
    assert redactor.serialized(f"to {EMAIL}", 100) == "to [redacted:EMAIL]"
    assert redactor.serialized(None, 100) == "null"


def test_declared_ids_and_token_counts_stay_intact():
    attributes = {
        "hajer.workflow.id": "sk-refunds-2027-version-2",
        "hajer.component.id": "415-555-0132",
        "hajer.tool.id": "tool_reset_password",
        "gen_ai.tool.name": "get_token",
        "hajer.eval.test_case.id": "card-4111111111111111",
        "hajer.eval.obligation.ids": ("536-90-4399",),
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.usage.cached_token": 4,
        "gen_ai.request.max_tokens": 100,
    }
    assert redactor.attributes(attributes, 5) == attributes


def test_session_and_user_ids_stay_unless_they_are_sensitive_themselves():
    attributes = {"session.id": "550e8400-e29b-41d4-a716-446655440000", "user.id": "u_42"}
    assert redactor.attributes(attributes, 100) == attributes
    assert redactor.attributes({"user.id": EMAIL}, 100) == {"user.id": "[redacted:EMAIL]"}


def test_attributes_are_redacted_bounded_and_keep_valid_types():
    pairs = {
        "gen_ai.tool.call.arguments": (json.dumps({"card": CARD}), '{"card": "[redacted:CARD]"}'),
        "tool.api_key": ("abc", "[redacted:SECRET]"),
        "tool.long": ("x" * 100, "x" * 40),
        "tool.card": (4111111111111111, "[redacted:CARD]"),
        "tool.cards": ((1, 4111111111111111), ["1", "[redacted:CARD]"]),
        "tool.numbers": ((1, 2), [1, 2]),
        "tool.flag": (True, True),
        "tool.share": (0.5, 0.5),
        "tool.broken": ("\ud83d", "\ufffd"),
    }
    redacted = redactor.attributes({name: pair[0] for name, pair in pairs.items()} | {f"user.by {EMAIL}": 1}, 40)
    assert redacted == {name: pair[1] for name, pair in pairs.items()} | {"user.by [redacted:EMAIL]": 1}


def test_importing_loads_only_the_standard_library_and_compiles_no_rule():
    script = """
import sys
before = set(sys.modules)
from hajer.redaction import Redactor, patterns
Redactor().text("find_order", 100)
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
print(patterns.compiled.cache_info().currsize)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["{'hajer'}", "0"]
