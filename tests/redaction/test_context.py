"""Values that a label, a heading or a neighbour gives away. In each text, «» mark what must go."""

import base64
import datetime
import json
import random
import re

import pytest

from hajer.redaction import Redactor
from sensitive import CARD, KEY

HEX = "9f8e7d6c" * 4
MARKED = {
    "API_KEY": [
        *(f"«gl{kind}-Zq7XwK2mVb9RtY4uJn6H»." for kind in ("pat", "oas", "dt", "rt", "rtr", "cbt", "ptt", "ft")),
        *(f"acme-«gl{kind}-Zq7XwK2mVb9RtY4uJn6H»" for kind in ("imt", "agent", "wt", "soat", "ffct")),
        f'export WEATHER_KEY="«{HEX}»"',
        f'{{"MAPS_KEY_PROD": "«{HEX}»", "CACHE_KEY": "{HEX}"}}',
        "env:\n  AZURE_PAT: «Zq7XwK2mVb9RtY4u+Jn6HcP3s==»\n  PORT: 80",
        "WEATHER_KEY=«550e8400-e29b-41d4-a716-446655440000»",
        f"- name: WEATHER_KEY\n  value: «{HEX}»\n- name: THEME_KEY\n  value: dark",
        f"| WEATHER_KEY | «{HEX}» |",
    ],
    "SECRET": [
        "| User | **Password** | Role |\n|:--|:-:|--|\n| ann | `«swordfish»` | admin |\n| bob | «a\\|b c» | |\n\nA | b",
        'Here:\n\nNote | Password\n--- | ---\nsaid "hi" | «swordfish»\nnone | n/a',
        " id | db_password \n----+-------------\n  1 | «swordfish»\n(1 row)",
        "| Field | Value |\n|---|---|\n| User | ann |\n| **Password** | «hunter2» |\n| PIN | «4821» |",
        "| Service | API key |\n|---|---|\n| maps | «Zq7XwK2m» |\n| mail | Ask your admin |",
        'user,password,note\r\nann,«swordfish»,"a, b"\r\n"Lee, Bo","«x,""y»",\r\ncy,,none\r\nThanks, Ann, Bo',
        '"user";"Passwd"\n"ann";"«swordfish»"',
        "\ufeffpassword\tuser\n«sword fish»\tann\n«secret»\tbob",
        "name, password\nAnn Lee, «swordfish»",
        "setting,value\npassword,«hunter2»\nhost,shop",
        "Sure, here it is.\nuser,password\nann,«swordfish»",
        "| Field | Value |\n|---|---|\n| Password | «swordfish» |\n| User | ann |",
        "id,user,pass,\n1,ann,«swordfish»,\n",
        "user,Password (plain)\nann,«swordfish»",
        "Got: user,password\nann,«swordfish»",
        "user,password,role\nann,«sword»",
    ],
    "CARD": [
        f"«{CARD}» «12/29» «123» thanks",
        f"«{CARD}», exp «12/2029», CVV «123».",
        f"«{CARD}» «1229» «123» or «{CARD}», 10-14 days",
        f"«{CARD}»|«12|29»|«123»",
        f"«{CARD}» «123» «12/29»",
        f"My card is «{CARD}», it expires in «March 2029» and the security code is «1234».",
        f"Card: «{CARD}»\nName: Ann Lee\nValid thru: «12/29»\nCVC: «123»",
        f"card,expiry,code,total\n«{CARD}»,«12/29»,«123»,450",
        f"«{CARD}» 250 dollars on 12/03/2027; the offer expires in 30 days",
        "«3782\t822463\t10005» and «4111 \u2013 1111 \u2013 1111 \u2013 1111»",
    ],
    "DATE_OF_BIRTH": [
        "DOB: «03/04/1985», D.O.B. «3.4.85», birthday is «March 4th, 1985», ordered 03/04/2027",
        "**Date of birth (DD/MM/YYYY):** «04-Mar-1985»",
        "I was born on the «4th of March 1985»",
        '{"dateOfBirth": "«1985-03-04»", "birth_date": "«1985-03-04T00:00:00Z»", "date": "1985-03-04"}',
        "<dob>«19850304»</dob>",
        "name,dob,joined\nAnn,«1985-03-04»,2020-01-01",
    ],
    "ACCOUNT_NUMBER": [
        "My account number is «12345678», sort code «20-00-00», routing number «021000021».",
        "acct #«0012-345678» and Account: «AC-9912345», order 12345678",
        '{"bankAccountNumber": "«000123456789»", "account_id": "12345678"}',
        "| Name | Account No |\n|---|---|\n| Ann | «12345678» |",
    ],
    "ADDRESS": [
        "«PO Box 123, Austin, TX 78701» | «123 Main St | Springfield | IL | 62704» |",
        "To «1600 Pennsylvania Avenue NW, Washington, DC 20500-0003».",
        "Ann Lee\n«42 W 5th Ave.\nSuite 200\nNew York, NY 10011»\nUSA",
        "«350 Broadway, New York, NY 10013» or «9 Elm Court Austin Texas 78701»",
        "send it to «123 main st, springfield il 62704» please",
        "«221B Baker Street, London NW1 6XE» and «10 downing street london sw1a 2aa»",
        "«24 Sussex Drive, Ottawa, ON K1M 1M4»; «1 Macquarie St, Sydney NSW 2000»",
        "an «Hauptstraße 5, 10115 Berlin», «Keizersgracht 123, 1015 CJ Amsterdam»",
        "au «12 rue de Rivoli, 75001 Paris», «Via Roma 10, 00184 Roma»",
        '{"line1": "«123 Main St»", "city": "Springfield", "address": "10.0.0.1"}',
    ],
}
HARMLESS = [
    f'{{"cache_key": "{HEX}", "primary_key": "{HEX}", "sort_key": "{HEX}", "key": "{HEX}", "max_tokens": 5}}',
    f"IDEMPOTENCY_KEY={HEX} PUBLIC_KEY={HEX} STORAGE_KEY='app-settings-v2' THEME_KEY=userPreferencesThemeName",
    "FAQ.Zq7XwK2mVb9RtY4uJn6HcP3sGd8FxL5aWe1QoB0iNzTk 1//number_of_batches_in_each_epoch_of_training_run",
    "bedrock-api-key-rotation-guide-for-administrators glft-rendering-pipeline-overview",
    "| Name | Type | Meaning |\n|---|---|---|\n| password | string | The user's password |\n| token | varchar(64) | x |",
    "| Token | Count |\n|---|---|\n| the | 1200 |\n\n| Pin | Use |\n|---|---|\n| 13 | LED |",
    "| Route | Auth | Needs password |\n|---|---|---|\n| /a | OAuth2 | Yes |",
    "Enter your name, password\nand then, when it asks, the code.",
    "def f(\n    user, password,\n    host, port,\n):\n    return user, password\n    a, b",
    "call(\n    password,\n    host,\n)\ntest,pass\nrefund,12",
    "| Password | Strength |\n|---|---|\n\n| Setting | Type |\n|---|---|\n| password | Sent when you sign in |",
    "apt\tlibc6:amd64\tstable\npip\tgoogle-auth\tstable\napt\tlibtiff6\tstable",
    "pip,google-auth,2.1\napt,libtiff6,4.5",
    "import os, secrets\nimport re, sys",
    "2021\t2022\t2023\t2024 4_000_000_000_000 4111_1111_1111_1112",
    "Lincoln was born on 12 February 1909. Happy birthday 2027! Adobe 2027-01-02",
    "The account 2027-01-02 statement; account 42; account: 125000.00; take into account 1,250,000 users",
    "2 parcels are on the way for order 48213. Order 12 Blue Widgets, Order ID 48213. The 1st 10000 Users",
    '{"token": "Hi", "logprob": -0.1, "top_logprobs": [{"token": ",", "bytes": [44], "logprob": -2}]}',
    '[{"bytes": [72], "logprob": -0.1, "token": "H"}, {"token": "}", "tokenId": 9, "logProbability": -1.5}]',
    "ChatCompletionTokenLogprob(token='Hi', bytes=[72, 105], logprob=-0.1)",
]


def redact(text):
    return Redactor().text(text, 1_000_000)


@pytest.mark.parametrize(("category", "marked"), [(name, each) for name, texts in MARKED.items() for each in texts])
def test_only_the_marked_values_go_from_text_and_from_json(category, marked):
    text, expected = re.sub("[«»]", "", marked), re.sub("«.*?»", f"[redacted:{category}]", marked, flags=re.DOTALL)
    assert redact(text) == expected
    assert json.loads(redact(json.dumps({"a": "b", "text": text, "c": "d"}))) == {"a": "b", "text": expected, "c": "d"}


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays(text):
    assert redact(text) == text
    assert redact(json.dumps(text)) == json.dumps(text)


def test_the_same_names_count_in_structures_and_in_their_json():
    kept = {"expires": "12/29", "cache_key": HEX, "account": "Savings", "logprobs": [{"token": "Hi", "logprob": -1}]}
    hidden = {
        "card": (CARD, "CARD"),
        "exp_month": (12, "CARD"),
        "expiry": ("12/29", "CARD"),
        "dob": (datetime.date(1985, 3, 4), "DATE_OF_BIRTH"),
        "account_number": (12345678, "ACCOUNT_NUMBER"),
        "street": ("123 Main St", "ADDRESS"),
        "WEATHER_KEY": (HEX, "API_KEY"),
        "token": ("abc", "SECRET"),
    }
    value = kept | {name: each for name, (each, _) in hidden.items()}
    expected = kept | {name: f"[redacted:{category}]" for name, (_, category) in hidden.items()}
    assert Redactor().value(value, 10_000) == expected
    assert json.loads(redact(json.dumps(value, default=str))) == expected


def test_a_name_beside_a_value_counts_in_a_structure():
    assert Redactor().value({"name": "WEATHER_KEY", "value": HEX}, 100)["value"] == "[redacted:API_KEY]"


def test_a_password_that_looks_escaped_does_not_end_its_table():
    assert redact("user,password\nann,a\\nb\nbob,c") == "user,password\nann,[redacted:SECRET]\nbob,[redacted:SECRET]"


def test_variables_are_hidden_without_their_names_unless_they_are_plain():
    hidden = {"DB_PASSWORD": "correct-horse-battery", "WEATHER_KEY": HEX, "PASSPHRASE": "open the pod bay"}
    kept = {
        "OPENAI_API_KEY": "not-needed",
        "CACHE_KEY": "1a2b3c4d" * 4,
        "REPORT_KEY": "reports/2027/summary",
        "APP_CREDENTIALS": "/missing/account.json",
        "authorization": "approved by a manager",
    }
    redactor = Redactor().knowing(hidden | kept)
    assert {redactor.text(value, 100) for value in hidden.values()} == {"[redacted:SECRET]"}
    assert [redactor.text(value, 100) for value in kept.values()] == list(kept.values())


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_prefix_inside_encrypted_reasoning_is_no_key(encode):
    blob = encode(random.Random(0).randbytes(3000)).decode()
    for prefix in ("AIza", "eyJ", "1//", "hf_", "sk-"):
        text = json.dumps({"encrypted_content": blob[:400] + prefix + re.sub(r"\W|_", "", blob)})
        assert redact(text) == text
    assert redact(f"{blob} {KEY}") == f"{blob} [redacted:API_KEY]"
