"""Made-up sensitive values. Keys are joined from parts so that no secret scanner takes them for real."""

import base64

_MIXED = "Zq7XwK2mVb9RtY4uJn6HcP3sGd8FxL5aWe1QoB0iNzTk"
EMAIL = "maria.lopez+vip@mail.example.com"
CARD = "4539 1488 0343 6467"
KEY = "sk-" + "proj-" + _MIXED + "_x-" + _MIXED
JWT = "eyJ" + "hbGciOiJIUzI1NiJ9." + "eyJ" + "zdWIiOiIxMjM0NTY3ODkwIn0." + _MIXED
PRIVATE_KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{_MIXED}\n{_MIXED}==\n-----END RSA " + "PRIVATE KEY-----"

# Values that are caught by their own shape, with their categories.
SHAPED = [
    *(
        (key, "API_KEY")
        for key in (
            KEY,
            "sk-" + _MIXED + "abcd",
            "sk-" + "svcacct-" + _MIXED,
            "sk-" + "ant-api03-" + _MIXED + "-" + _MIXED + "AA",
            "AKIA" + "Z7Q2XW4KMVB3RTY5",
            "ASIA" + "Z7Q2XW4KMVB3RTY5",
            "AIza" + _MIXED[:35],
            "GOCSPX-" + _MIXED[:28],
            "ya29." + _MIXED + "-" + _MIXED,
            *(f"gh{kind}_" + _MIXED[:36] for kind in "pousr"),
            "github_" + "pat_" + _MIXED[:22] + "_" + _MIXED,
            *(f"xox{kind}-" + "2468013579-9753108642-" + _MIXED[:24] for kind in "bp"),
            "xapp-" + "1-A0246-13579-" + _MIXED,
            *(kind + _MIXED[:24] for kind in ("sk_" + "live_", "sk_" + "test_", "rk_" + "live_", "whsec" + "_")),
            "hf_" + _MIXED[:34],
            "AQ." + "Ab8RN6" + _MIXED,
            "1//" + "0g" + _MIXED + "-" + _MIXED,
            "bedrock-api-" + "key-" + base64.b64encode(b"bedrock.amazonaws.com/?Action=CallWithBearerToken").decode(),
            "glrt-" + _MIXED[:27] + ".01.1a2b3c4d5",
            "hajer_" + "0a1b2c3d_" + "9f8e7d6c" * 6,
        )
    ),
    (JWT, "JWT"),
    (PRIVATE_KEY, "PRIVATE_KEY"),
    *((each, "EMAIL") for each in (EMAIL, "o'neil@example.co.uk", "josé@exämple.de", "q@b.io", "иван@пример.рф")),
    *(
        (each, "CARD")
        for each in (
            CARD,
            "4111111111111111",
            "5555-5555-5555-4444",
            "3782 822463 10005",
            "378282246310005",
            "6011111111111117",
            *(CARD.replace(" ", gap) for gap in ("\t", "_", " - ")),
            "2223003122003222",
            "3056 930902 5904",
            "6205 5000 0000 0000 004",
            "4111\u202f1111\u202f1111\u202f1111",
        )
    ),
    *(
        (each, "IBAN")
        for each in (
            "DE89370400440532013000",
            "GB82 WEST 1234 5698 7654 32",
            "nl91abna0417164300",
            "NO93 8601 1117 947",
        )
    ),
    *(
        (each, "PHONE")
        for each in (
            "(415) 555-0132",
            "415-555-0132",
            "415.555.0132",
            "415 555 0132",
            "1-800-555-0199",
            "415\u2011555\u20110132",
            "+1 (415) 555-0132",
            "+14155550132",
            "+44 20 7946 0958",
            "+44 (0)20 7946 0958",
            "+33 1 23 45 67 89",
            "+919876543210",
        )
    ),
    ("536-90-4399", "SSN"),
    ("536 90 4399", "SSN"),
]

# Values that are caught by what stands around them: before, value, after, category.
FRAMED = [
    ("Authorization: Bearer ", "f3a9c1.Zq7Xw-K2m", "", "BEARER_TOKEN"),
    ("sent bearer ", _MIXED, " twice", "BEARER_TOKEN"),
    ("Basic ", base64.b64encode(b"admin:open sesame").decode(), "", "BASIC_AUTH"),
    ("Authorization: Token ", "zqxwkmvb", "", "SECRET"),
    ("postgres://app:", "Zq7Xw", "@db.example.com:5432/orders", "URL_PASSWORD"),
    ("redis://:", "Zq@7X/w", "@localhost", "URL_PASSWORD"),
    ("amqp://app:", "Zq%2F7%40X%20w", "@broker/", "URL_PASSWORD"),
    ("https://hooks.slack.com/services/", "T0246/B1357/" + _MIXED[:24], "", "API_KEY"),
    ('{"password": "', 'Zq \\"7X\\" w\\\\', '", "user": "ann"}', "SECRET"),
    ('{\\"client_secret\\":\\"', 'Zq\\\\\\"7X', '\\"}', "SECRET"),
    ("{'apiKey': '", "Zq7 Xw", "'}", "SECRET"),
    ("connect(password='", "Zq7Xw", "', retries=2)", "SECRET"),
    ('os.environ["DB_PASSWORD"] = "', "Zq7Xw", '"', "SECRET"),
    ("AWS_SECRET_ACCESS_KEY=", "Zq7X/wK2+mVb9", " AWS_REGION=eu", "SECRET"),
    ("/login?user=ann&access_token=", "Zq7%26Xw", "&page=2", "SECRET"),
    ("Server=db;Pwd=", "Zq&7,X)w", ";Timeout=5", "SECRET"),
    ("--api-key=", "Zq7Xw", " --verbose", "SECRET"),
    ("Your API key: ", "Zq7Xw", " is ready", "SECRET"),
    ("**Password:** ", "Zq7Xw", "", "SECRET"),
    ("db:\n  password: ", "zq7 xwk mvb", "\n  port: 5432", "SECRET"),
    ("db:\n  private_key: ", "|\n    Zq7Xw\n    K2mVb", "\n  port: 5432", "SECRET"),
    ("Cookie: ", "sid=Zq7Xw; theme=K2m", "\nHost: shop", "SECRET"),
    ("%7B%22password%22%3A%22", "Zq7Xw", "%22%7D", "SECRET"),
    ("Password:\n", "Zq7Xw", "\nThanks", "SECRET"),
    ("Your temporary password is **", "Zq7.Xw!", "**. Change it.", "SECRET"),
    ('The password is "', "zq xw", '".', "SECRET"),
    ("mysql --password ", "Zq7Xw", " orders", "SECRET"),
    ("Unexpected token 'm', \"", EMAIL[:10], '"... is not valid JSON', "EXCERPT"),
    ("Unexpected token 'x', ...\"", '43 6467", x}', '" is not valid JSON', "EXCERPT"),
    ("My phone number is ", "4155550132", ".", "PHONE"),
    ('{"mobile_phone": "', "020 7946 0958", '"}', "PHONE"),
    ("SSN: ", "536904399", "", "SSN"),
    ("WEATHER_KEY=", "9f8e7d6c" * 4, " PORT=80", "API_KEY"),
    ("DB_PASSWORD=", "correct-horse-battery", "", "SECRET"),
    ("| User | Password |\n|---|---|\n| ann | ", "zq xwk", " |", "SECRET"),
    ("user,password,role\nann,", "zqxwk", ",admin", "SECRET"),
    ("My date of birth is ", "4 March 1985", ".", "DATE_OF_BIRTH"),
    ("Account no. ", "0012 3456 78", ", please", "ACCOUNT_NUMBER"),
    ("Ship to ", "123 Main St, Apt 4, Springfield, IL 62704", " today", "ADDRESS"),
]
