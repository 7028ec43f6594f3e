"""Redaction: throughput, the cost of a call, and growth on the worst inputs."""

import json
import re
from pydoc_data.topics import topics

from benchmarks.measure import Figure, turn_about
from hajer.redaction import Redactor

_PROSE = (
    "Thanks for waiting. Your order 48213 left our warehouse on 2 January and should arrive by Friday; the carrier's "
    "last scan was at 10:42. If the parcel is damaged, reply to this message and we will send a replacement or refund "
    "the full $129.00, whichever you prefer. Our risk-assessment team has no basic objection to either.\n"
)
_JSON = json.dumps({"order": "A-48213", "at": "2027-01-02T10:42:00Z", "note": "left\nat door", "total": 129.0}) + "\n"
# Each is repeated to make the most work for one of the rules.
_HOSTILE = (
    *(
        "a",
        "1",
        "4111 ",
        "1-",
        "(1",
        "+2",
        "DE89",
        "a@",
        "a.",
        "@a.",
        "a@b.co ",
        "a@...",
        "sk-",
        "sk-a",
        "eyJ",
        "eyJa.",
    ),
    *("://a:", "://a:@", "bearer ", "Basic a", "-----BEGIN PRIVATE KEY-----", "AKIA", "xoxb-", "ghp_", "ya29.", ":"),
    *("password=", 'password="', "password=[", "token: a b ", "pin: ", "\\", "\\n", "%41", "[redacted:", "/home/ann"),
    *("value:", '[["pin","', "<a>", '--token "', "curl ", "&#64;", '", line 1, in f\n    pin=[', "pin=a('", "?key=a"),
    *("[redacted:SSN]", "(415) 555-0132", "password=,", "phone:1", "password is ", '\\\\"'),
    *("AQ.", "1//", "gldt-", "A_KEY=", "A_KEY=a.", "token:", "4111\t", "4111111111111111 exp ", "dob ", "account 1 "),
    *(
        "1 A St ",
        "1 A St, 12345 ",
        "12345 Aa ",
        "|",
        "|pin",
        "|pin|\n\\|",
        "|pin|\n",
        "a,pin\n",
        'a,pin\n"',
        "a,",
        "a,a\n",
        "a, pin\n",
    ),
)


def _redactor() -> Redactor:
    return Redactor(api_key="hajer_benchmark_key", home="/home/ann")


def _filled(unit: str, size: int) -> str:
    return unit * (size // len(unit))


def _seconds(*texts: str, rounds: int = 5) -> list[float]:
    redactor = _redactor()
    return turn_about(*(lambda text=text: redactor.text(text, 20 * len(text)) for text in texts), rounds=rounds)


def _throughput() -> list[Figure]:
    manual = "".join(topics.values())
    sources = {"Prose": _PROSE, "Python's reference manual": manual, "Dense JSON": _JSON}
    rates = [1 / taken for taken in _seconds(*(_filled(source, 1_000_000) for source in sources.values()))]
    return [
        Figure(f"{name}, 1 MB, unclipped", f"{rate:.0f} MB/s", *(("20 MB/s", rate >= 20) if name == "Prose" else ()))
        for name, rate in zip(sources, rates, strict=True)
    ]


def _clipped() -> Figure:
    redactor, small, huge = _redactor(), _filled(_PROSE, 20_000), _filled(_PROSE, 20_000_000)
    base, taken = turn_about(lambda: redactor.text(small, 4096), lambda: redactor.text(huge, 4096), rounds=51)
    measured = f"{taken * 1e3:.2f} ms, {taken / base:.1f}x a 20 kB output"
    return Figure("A 20 MB output, clipped to 4,096", measured, "under 2x", taken < 2 * base)


def _calls() -> list[Figure]:
    redactor = _redactor()
    words = re.findall("[a-z]{3,8}", "".join(topics.values()))[:50_000]
    kinds = {
        "repeated": ["execute_tool find_order"] * len(words),
        "new": [f"step {w} {n}" for n, w in enumerate(words)],
    }
    times = turn_about(*(lambda texts=texts: [redactor.text(text, 4096) for text in texts] for texts in kinds.values()))
    return [
        Figure(f"A short harmless string, {kind}", f"{taken / len(words) * 1e6:.2f} µs")
        for kind, taken in zip(kinds, times, strict=True)
    ]


def _growth() -> Figure:
    # Both are too long for the redactor to remember.
    times = {unit: _seconds(_filled(unit, 20_000), _filled(unit, 160_000), rounds=3) for unit in _HOSTILE}
    growth, unit = max((large / small, unit) for unit, (small, large) in times.items())
    measured = f"{growth:.1f}x the time, on {unit!r} repeated"
    return Figure(f"8x the input, worst of {len(_HOSTILE)} hostile texts", measured, "under 16x", growth < 16)


def run() -> list[Figure]:
    return [*_throughput(), _clipped(), *_calls(), _growth()]
