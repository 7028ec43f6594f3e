"""Secrets that only their surroundings give away, and failure messages that must stay readable."""

import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest

from hajer.redaction import Redactor, redactor_for
from hajer.settings import Settings
from sensitive import CARD, EMAIL, JWT, KEY, PRIVATE_KEY, SHAPED

HIDDEN = "[redacted:SECRET]"
FRAME = 'Traceback (most recent call last):\n  File "/srv/app.py", line 3, in main\n    {}\nTypeError: it broke'


def redact(text):
    return Redactor().text(text, 100_000)


@pytest.mark.parametrize(
    "frame",
    [
        '{"name":"password","value":"@"}',
        '{"value": "@", "key": "X-Api-Key"}',
        '[{"name": "user", "value": "ann"}, {"Name": "DB_PASSWORD", "Value": "@"}, {"value": "kept"}]',
        "Field(name='password', required=True, value='@')",
        "- name: DB_PASSWORD\n  value: @\n- name: PORT\n  value: 80",
        '<input type="password" value="@"><input value="kept">',
        "[(b'host', b'shop'), (b'x-api-key', b'@')]",
        '[["Authorization","@"]]',
        "<user>ann</user><wsse:Password Type='text'>@</wsse:Password>",
        "exec:./agent --token @ --fast",
        "Command '['mysql', '--password', '@']' failed",
        "curl -s -u admin:@ https://example.com",
        "Your API key is @.",
        "password=f'@'",
        "\u201cpassword\u201d: \u201c@\u201d",
        "password\uff1a@",
        "{&quot;password&quot;: &quot;@&quot;}",
        "1 error\nuser.password\n  String is too short [type=string_too_short, input_value=@, input_type=str]",
        "https://example.com/v1?key=@&alt=sse",
        "https://example.com/api/run?code=@",
    ],
)
def test_a_value_beside_its_name_is_hidden(frame):
    text, expected = frame.replace("@", "Zq7XwK2mVb9RtY4u"), frame.replace("@", HIDDEN)
    assert redact(text) == expected
    assert json.loads(redact(json.dumps(text, ensure_ascii=False))) == expected


@pytest.mark.parametrize("value", ["('ann', 'Zq 7Xw')", 'httpx.BasicAuth(username="ann", password="Zq)7Xw")'])
def test_a_tuple_or_call_under_a_secret_name_goes_whole(value):
    assert redact(f"get(url, auth={value}, timeout=5)") == f"get(url, auth={HIDDEN}, timeout=5)"


def test_pairs_are_hidden_in_structures():
    def built(secret):
        return {
            "fields": [{"value": secret, "name": "password"}, {"name": "user", "value": "ann"}],
            "headers": [["Authorization", secret], ["Host", "shop"]],
            "command": ["mysql", "--password", secret, "--token", "--fast"],
            "required": ["password", "user"],
        }

    assert Redactor().value(built("words"), 1000) == built(HIDDEN)
    assert Redactor(enabled=False).value(built("words"), 1000) == built("words")


@pytest.mark.parametrize(("value", "category"), [each for each in SHAPED if each[0] != PRIVATE_KEY])
def test_a_value_is_found_behind_the_escapes_of_patterns_pages_and_urls(value, category):
    for escaped in (re.escape(value), html.escape(value).replace("@", "&#64;"), quote(quote(value))):
        if value.isascii():
            assert redact(f"not match {escaped} here") == f"not match [redacted:{category}] here"


def test_an_escape_does_not_join_a_number_to_the_one_before_it():
    assert redact("item 3\\.415-555-0132") == "item 3\\.[redacted:PHONE]"


def test_a_card_is_found_in_a_form_body():
    assert redact(f"n={quote_plus(CARD)}&x=1000+2000+3000+4000") == "n=[redacted:CARD]&x=1000+2000+3000+4000"


@pytest.mark.parametrize("value", [JWT, PRIVATE_KEY, KEY, "AKIA" + "Z7Q2XW4KMVB3RTY5", "AIza" + "Zq7Xw" * 7])
def test_a_lower_cased_key_is_still_hidden(value):
    assert redact(value.lower()) == redact(value) != value


@pytest.mark.parametrize(
    ("cut", "category"), [(f"{KEY[:18]}...{KEY[-20:]}", "API_KEY"), ("4539 1488...343 6467", "CARD")]
)
def test_both_ends_go_when_the_middle_was_left_out(cut, category):
    assert redact(f"got '{cut}'") == f"got '[redacted:{category}]'"


@pytest.mark.parametrize(("value", "category"), [*SHAPED, (KEY[:14], "API_KEY")])
def test_a_value_is_found_in_a_long_text(value, category):
    prose = "Nothing to see here. " * 40
    assert redact(f"{prose}{value}... {prose}") == f"{prose}[redacted:{category}]... {prose}"


@pytest.mark.parametrize(
    "text",
    [
        *map(
            FRAME.format,
            (
                'client = OpenAI(api_key=os.environ["OPENAI_API_KEY"])',
                "token = load(path, strict)",
                "if not token:\n       ^^^^^",
                'url = base + "?token=" + token',
                "def login(user: str, password: str) -> None:",
            ),
        ),
        'Expected output to not contain "password=" but it did',
        "Invalid API key: please check your settings",
        "invalid token: expired",
        "Could not load credentials: [Errno 2] No such file or directory",
        "Failed to get token: HTTP 500",
        "Error fetching secret: ConnectionRefusedError",
        "Pass --token or --api-key to sign in, as in --token $TOKEN",
        '{"name": "Tell me how to reset my password", "value": 3} {"required": ["password", "user"]}',
        "check(['password', 'user']) /items?key=name&code=SUMMER2027DISCOUNT",
    ],
)
def test_failure_messages_and_source_lines_stay_readable(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "line",
    ['login(password="@")', 'get("/a?token=@&b=1")', "connect()  # password: @", "login(pin=@)", "credentials = @"],
)
def test_a_literal_in_a_source_line_is_hidden_and_the_error_is_kept(line):
    secret = '{\n        "user": "ann",' if line.startswith("credentials") else "4821" if "pin" in line else "zqxwk"
    assert redact(FRAME.format(line.replace("@", secret))) == FRAME.format(line.replace("@", HIDDEN))


def test_what_a_syntax_error_quotes_is_not_taken_for_code():
    error = '  File ".env", line 1\n    API_KEY={}\nSyntaxError: invalid syntax'
    assert redact(error.format("zq-xwk")) == error.format(HIDDEN)


def test_yaml_keeps_no_password_for_reading_like_a_complaint():
    assert redact("db:\n  password: not my words") == f"db:\n  password: {HIDDEN}"


def test_a_secret_from_the_environment_is_hidden_without_its_name(monkeypatch, tmp_path):
    given = {"AZURE_OPENAI_API_KEY": "9f8e7d6c" * 4, "DB_PASSWORD": "postgres", "APP_CREDENTIALS": str(tmp_path)}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    text = " ".join(given.values())
    assert redactor_for(Settings()).text(text, 1000) == f"{HIDDEN} postgres {tmp_path}"
    assert redactor_for(Settings(redact_client=False)).text(text, 1000) == text


def test_a_secret_from_a_tests_variables_is_hidden_in_that_test_alone():
    redactor = Redactor()
    knowing = redactor.knowing({"password": "hunter2222", "order": "order12345", "pin": 4821})
    assert knowing.text(f"hunter2222 order12345 {EMAIL}", 100) == f"{HIDDEN} order12345 [redacted:EMAIL]"
    assert redactor.text("hunter2222", 100) == "hunter2222"
