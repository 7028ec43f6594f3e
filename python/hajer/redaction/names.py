"""Field names that say their value is sensitive."""

import functools

from hajer.redaction.addresses import STREET
from hajer.redaction.labels import ACCOUNT, ACCOUNT_LABEL, BIRTH_LABELS, DATE
from hajer.redaction.patterns import compiled

_VARIANT = (
    r"(?: (?:value|hash|base|confirm|confirmation|string|header|data|b64|pem|json|old|new"
    r"|prod|production|live|test|dev))?$"
)
# Each is matched against the end of a name, written as lower-case words with one space before each.
_SECRET = (
    r"(?:password|passwd|passphrase|passcode| pass (?:word|phrase|code)| pwd|secret|token|apikey| credentials?"
    r"| authorization| auth| cookies?| cvv| cvc| pin| otp| totp| jwt| bearer| (?:card )?security code| pin code"
    r"| (?:db|database|smtp|mail|user|admin|redis|ftp|proxy) pass| (?:amz|goog) signature| sig| connection string"
    r"|(?:api|access|secret|private|signing|encryption|master|account|subscription|license|auth|client|app|ssh"
    r"|session|service|openai|anthropic|stripe|aws|azure|gemini|google|groq|mistral|cohere|openrouter) ?keys?"
    r"|(?:access|refresh|auth|api) tokens| passwords| secrets)" + _VARIANT
)
_HARMLESS = (
    r" (?:page|next|continuation|pagination|sync|cursor|eos|bos|pad|unk|sep|stop|first|last|per|max|unexpected"
    r"|input|output|prompt|completion|total|cancellation) token$| prior (?:auth|authorization)$"
)
# A variable such as WEATHER_KEY may hold a credential or an id, so its value decides.
_MAYBE_SECRET = rf"(?:keys?| pat| pass| pw){_VARIANT}"
_LOOKUP_KEY = (
    r" (?:cache|primary|foreign|sort|partition|hash|range|row|shard|index|unique|lookup|routing|object|s|storage"
    r"|idempotency|dedup|dedupe|lock|public|publishable|site|project|issue) key"
)
# A category, the end of its names, and its values: a phone's model or an account's type is not personal.
_PERSONAL = {
    "PHONE": (r"(?:phone| mobile| tel| fax)(?: number| no)?", r"[+(]{0,2}(?:[0-9][ ().-]{0,2}){6,14}[0-9]"),
    "SSN": (r" (?:ssn|social security(?: number| no)?)", r"(?:[0-9][ -]?){8}[0-9]"),
    "DATE_OF_BIRTH": (f" (?:{'|'.join(BIRTH_LABELS)})", DATE),
    "ACCOUNT_NUMBER": (f" (?:{ACCOUNT_LABEL}|routing number|sort code)", ACCOUNT),
    "ADDRESS": (" (?:street|address|line)", STREET),
}
_PERSONAL_NAME = "|".join(f"(?P<{category}>{ending})$" for category, (ending, _) in _PERSONAL.items())
# Beside this, a `token` is a piece of a model's answer.
PROBABILITY = "log_?[Pp]rob(?:ability)?"
# The keys that hold the name in a pair such as {"name": "password", "value": "..."}.
LABEL_KEYS = ("name", "key", "field", "label", "header", "type", "id")


def is_value_name(name: str) -> bool:
    return name.endswith(("value", "Value", "values", "Values"))


def credential_named(label: object) -> str | None:
    """SECRET or API_KEY, for a piece of data that is itself such a name, and not a sentence that ends in one."""
    category = category_of(label) if isinstance(label, str) and len(label) <= 64 and label.count(" ") < 3 else None
    return category if category in ("SECRET", "API_KEY") else None


def names_a_secret(label: object) -> bool:
    return credential_named(label) == "SECRET"


def category_of(name: str) -> str | None:
    """For a name in any case style. Only its last words count. Under all but SECRET, the value must fit too."""
    return _category_of(name[-64:])


@functools.lru_cache(maxsize=2048)
def _category_of(name: str) -> str | None:
    name = compiled(r"\[redacted:\w+\]").sub(" x ", name)  # A marker's category is not a name.
    words = " " + " ".join(compiled("b64|[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall(name)).lower()
    if compiled(_SECRET).search(words):
        return None if compiled(_HARMLESS).search(words) else "SECRET"
    if name.rpartition(" ")[2].isupper() and compiled(_MAYBE_SECRET).search(words):
        return None if compiled(_LOOKUP_KEY).search(words) else "API_KEY"
    personal = compiled(_PERSONAL_NAME).search(words)
    return personal.lastgroup if personal else None


def names_a_password(name: str) -> bool:
    """People choose these, so a value need not look like a key."""
    return compiled(r"(?i)(?:pass(?:[ _-]?(?:word|phrase|code)s?|wd)?|pwd)[\W\d]*$").search(name[-64:]) is not None


def fitting_end(category: str, text: str, start: int = 0) -> int | None:
    """Where the value at `start` ends, if it is one that a name of this category, other than SECRET, stands for."""
    if category == "API_KEY":
        value = compiled(r"[\w+/-]{16,2048}+(?:[.:][\w+/-]{8,2048}+){0,3}+=*+").match(text, start)
        return value.end() if value and _is_random(value[0]) else None
    value = compiled(rf"(?:{_PERSONAL[category][1]})(?!\w)").match(text, start)
    return value.end() if value else None


def _is_random(value: str) -> bool:
    """Words, as in `app-settings-v2`, seldom turn from letters to digits or to a lone capital."""
    turns = r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])|[a-z][A-Z](?![a-z])"
    return len(compiled(turns).findall(value, 0, 128)) >= 4 or bool(compiled("[0-9A-Fa-f]{32,}").fullmatch(value))
