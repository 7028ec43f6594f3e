import json

import pytest

from hajer.redaction import Redactor, redactor_for
from hajer.settings import Settings
from sensitive import CARD, EMAIL, FRAMED, KEY, PRIVATE_KEY, SHAPED


def redact(text, **options):
    return Redactor(**options).text(text, 100_000)


@pytest.mark.parametrize(("value", "category"), SHAPED)
def test_a_value_is_replaced_whole_wherever_it_stands(value, category):
    for frame in ("{}", "Use {}.", '"{}"', "({}),", "a\n{}\nb", "`{}`", "**{}**", "id={}&x=1", "\x1b[31m{}\x1b[0m"):
        assert redact(frame.format(value)) == frame.format(f"[redacted:{category}]")


@pytest.mark.parametrize(("value", "category"), SHAPED)
def test_a_value_is_found_through_json_escapes_and_the_json_stays_valid(value, category):
    text, expected = f"first\n{value}\tlast", f"first\n[redacted:{category}]\tlast"
    for _ in range(3):
        text, expected = json.dumps(text), json.dumps(expected)
        assert redact(text) == expected


@pytest.mark.parametrize(("before", "value", "after", "category"), FRAMED)
def test_a_value_is_known_by_what_stands_around_it(before, value, after, category):
    assert redact(before + value + after) == f"{before}[redacted:{category}]{after}"


@pytest.mark.parametrize(("before", "value", "after", "category"), FRAMED)
def test_a_framed_value_is_hidden_when_a_reason_quotes_it_as_json(before, value, after, category):
    redacted = json.loads(redact(json.dumps(f"Got\n{before}{value}{after}")))
    assert redacted == f"Got\n{before}[redacted:{category}]{after}"


@pytest.mark.parametrize(
    "text",
    [
        "risk-assessment and task-management",
        "risk-assessment-for-the-third-quarter-2027 task-admin-dashboard-permissions task-proj-management-dashboard",
        "task-3f2a9c1e5b7d4f60a8c2e4b6d8f01357 sk-learn-compatible-estimators",
        "the bearer of this letter; Bearer authentication; bearer instruments. A basic understanding of Basic English",
        "550e8400-e29b-41d4-a716-446655440000 41111111-1111-1111-1111-111111111111",
        "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
        "9fceb02d0ae598e95dc970b74767f19372d61af8 ab4111111111111111cd0123456789abcdef0123",
        "2027-01-02T11:24:56.123+01:00 2027-01-02 11:24:56 +1000 2027",
        "20270102112456 1790000000006 1790000000000000003",
        "Order 4155550132, order #415-555-0132, ORD-415-555-0132, 112-1234567-1234567",
        "ORD-2027-000123, 4111111111111112",
        "$1,299.00, €4.111,11, +25000000.00, +2.500.000,00, 0.4111111111111111, 12.4111111111111111, 100 200 3000",
        "DE89370400440532013001 PO12345678901234 1Z999AA10123456784 978-3-16-148410-0 192.168.100.1 000-12-3456",
        "git@github.com:acme/app.git promptfoo@0.126.0 logo@2x.png @support http://localhost:8080/a?b=c@d",
        '{"max_tokens": 100, "total_tokens": 7, "next_page_token": "abc", "pass": true, "password": null, "key": "a"}',
        "max_tokens=100 token_count=3 sort_key=name author=ann shipping=fast keyboard: qwerty",
        "The secret: more butter. Prior authorization: required. Unexpected token: x",
        'Expected output to contain "Password:" but it did not',
        '{"phone": "Pixel 9", "password": ""}',
        "6323c0c6-4247-2479-2627-5c08f961f910 728c6953-0924-8656-6244-d8aafe79aa6c bd4207730644306a",
        "any ES2015-compatible environment, or a NAT64 well-known address",
        "Your password is incorrect. The password is case-sensitive, and a password is 12 characters long.",
        "+2027-01-02 added\n-2027-01-01 removed",
        "Loading... please wait... 2027... 100% done, C:\\new\\table",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{CARD} 12/29 123", "[redacted:CARD] [redacted:CARD] [redacted:CARD]"),
        (f"{CARD} 123", "[redacted:CARD] 123"),
        (f"2027 {CARD}, {CARD}", "2027 [redacted:CARD], [redacted:CARD]"),
        ("10%4111111111111111 jos%C3%A9%40example.com", "10%[redacted:CARD] [redacted:EMAIL]"),
        ("SSN-536-90-4399, phone #415-555-0132", "SSN-[redacted:SSN], phone #[redacted:PHONE]"),
        ("https://a:b@npm.example.com/@acme/ui", "https://a:[redacted:URL_PASSWORD]@npm.example.com/@acme/ui"),
        ("card4111111111111111 4111111111111111.0", "card[redacted:CARD] [redacted:CARD].0"),
        ("415-555-0132/415-555-0133", "[redacted:PHONE]/[redacted:PHONE]"),
        ("请联系ann@example.com获取", "请联系[redacted:EMAIL]获取"),
        ("to=ann%40example.com ann\\u0040example.com", "to=[redacted:EMAIL] [redacted:EMAIL]"),
        ("?a=b&ann@example.com", "?a=[redacted:EMAIL]"),
        (f"xxxx{KEY}", "xxxx[redacted:API_KEY]"),
        (f"api_key={KEY}", "api_key=[redacted:API_KEY]"),
        ("AKIA" + "Z7Q2XW4KMVB3RTY5," + "Zq7X/" * 8, "[redacted:API_KEY],[redacted:API_KEY]"),
        (PRIVATE_KEY[:60], "[redacted:PRIVATE_KEY]"),
        ('{"password": "never closed', '{"password": "[redacted:SECRET]'),
        (f"[redacted:{KEY}]", "[redacted:[redacted:API_KEY]]"),
    ],
)
def test_values_are_found_among_awkward_neighbours(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    ("cut", "category"), [(EMAIL[:20], "EMAIL"), ("ann@", "EMAIL"), (CARD[:12], "CARD"), (KEY[:14], "API_KEY")]
)
def test_a_value_that_the_engine_already_shortened_is_still_hidden(cut, category):
    for frame in ("Got {}...", "Got {}…", 'Unexpected token, "{}"... is not valid JSON'):
        assert redact(frame.format(cut)) == frame.format(f"[redacted:{category}]")


def test_json_text_stays_json_when_a_number_or_object_is_replaced():
    value = {"card": 4111111111111111, "credentials": {"a": ["x}", 1]}, "pin": 1234, "n": 5}
    hidden = {"card": "[redacted:CARD]", "credentials": "[redacted:SECRET]", "pin": "[redacted:SECRET]", "n": 5}
    for indent in (None, 2):
        text = json.dumps(value, indent=indent)
        assert json.loads(redact(text)) == hidden
        assert json.loads(json.loads(redact(json.dumps(text)))) == hidden


@pytest.mark.parametrize(
    ("home", "text", "expected"),
    [
        ("/home/ann", 'File "/home/ann/app/a.py", line 3', 'File "~/app/a.py", line 3'),
        ("/home/ann/", "at file:///home/ann/a.js in /home/ann.", "at file://~/a.js in ~."),
        ("/home/ann", "/home/anna/a /mnt/home/ann/a", "/home/anna/a /mnt/home/ann/a"),
        ("/home/josé", '"a\\n/home/jos\\u00e9/a"', '"a\\n~/a"'),
        ("C:\\Users\\nat", "C:\\Users\\nat\\a.py C:\\\\Users\\\\nat\\\\a.py C:/Users/nat/a", "~\\a.py ~\\\\a.py ~/a"),
        ("/", "/usr/lib", "/usr/lib"),
    ],
)
def test_the_home_directory_becomes_a_tilde(home, text, expected):
    assert redact(text, home=home) == expected


def test_the_redactor_knows_the_real_home_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert redactor_for(Settings()).text(f"{tmp_path}/a.py", 100) == "~/a.py"


def test_the_configured_key_is_hidden_whatever_its_shape():
    redactor = redactor_for(Settings(api_key="plain/words+1"))
    assert redactor.text("xplain/words+1x plain%2Fwords%2B1", 100) == "x[redacted:API_KEY]x [redacted:API_KEY]"


def test_a_short_stand_in_key_is_not_sought_inside_words():
    assert redact("the latest test", api_key="test") == "the latest [redacted:API_KEY]"


def test_turning_redaction_off_still_clips_and_still_hides_the_configured_key():
    redactor = redactor_for(Settings(redact_client=False, api_key="plain-words", redact_patterns=(("ID", "E-1"),)))
    assert redactor.text(f"{EMAIL} E-1 plain-words", 100) == f"{EMAIL} E-1 [redacted:API_KEY]"
    assert redactor.text(EMAIL, 5) == EMAIL[:5]
    value = {"password": "x", "card": 4111111111111111}
    assert redactor.value(value, 100) == redactor.attributes(value, 100) == value


def test_a_users_patterns_apply_and_leave_markers_alone():
    patterns = (("EMPLOYEE_ID", r"(?i)emp-(\d{6})"), ("SHOUT", "[A-Z]{5}"), ("EMPTY", "q*"))
    redactor = redactor_for(Settings(redact_patterns=patterns))
    assert redactor.text(f"EMP-123456 HELLO {EMAIL}", 100) == "[redacted:EMPLOYEE_ID] [redacted:SHOUT] [redacted:EMAIL]"
