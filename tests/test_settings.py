import re

import pytest

from hajer.errors import HajerError
from hajer.settings import Settings, load_settings
from hajer.text import plain
from projects import ROOT

NUMBERS = [field for field, default in Settings._field_defaults.items() if type(default) is int]


@pytest.mark.parametrize("value", ["0", "-1", "1.5", "ten", "1e3", "9" * 30])
def test_every_numeric_setting_must_be_a_positive_integer(value):
    with pytest.raises(HajerError) as caught:
        load_settings({f"HAJER_{field.upper()}": value for field in NUMBERS})
    assert str(caught.value).count("must be a positive integer") == len(NUMBERS)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HAJER_DISABLED", "maybe"),
        ("HAJER_BASE_URL", "user:secret@127.0.0.1"),
        ("HAJER_API_KEY", "secret\nkey"),
        ("HAJER_EVAL_OTLP_PORT", "65536"),
        ("HAJER_REDACT_PATTERNS", '{"A": "("}'),
    ],
)
def test_a_bad_setting_is_named_and_a_secret_is_not_shown(name, value):
    with pytest.raises(HajerError, match=name) as caught:
        load_settings({name: value})
    assert "secret" not in str(caught.value)


def test_empty_is_unset_and_the_cache_follows_xdg():
    settings = load_settings({"HAJER_API_KEY": "", "HAJER_EVAL_RUNS_KEEP": " ", "XDG_CACHE_HOME": "/xdg"})
    assert settings == Settings(cache_dir="/xdg/hajer")


def test_every_setting_is_documented_with_its_default():
    rows = dict(re.findall(r"^\| `HAJER_(\w+)` \| (.*?) \|", (ROOT / "docs" / "settings.md").read_text(), re.MULTILINE))
    assert {name.lower() for name in rows} == set(Settings._fields)
    assert [rows[field.upper()] for field in NUMBERS] == [str(Settings._field_defaults[field]) for field in NUMBERS]


def test_printed_text_cannot_steer_a_terminal_or_a_ci_runner():
    assert plain("\x1b[2J\0é\n  ::error::x ##[group]") == "\\x1b[2J\\x00é\n  :\\:error::x ##\\[group]"
