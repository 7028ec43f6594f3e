"""Field names that say their value is sensitive."""

import functools

from hajer.redaction.patterns import compiled

# Each is matched against the end of a name, written as lower-case words with one space before each.
_SECRET = (
    r"(?:password|passwd|passphrase|passcode| pass (?:word|phrase|code)| pwd|secret|token|apikey| credentials?"
    r"| authorization| auth| cookies?| cvv| cvc| pin| otp| totp| jwt| bearer| (?:card )?security code| pin code"
    r"| (?:db|database|smtp|mail|user|admin|redis|ftp|proxy) pass| (?:amz|goog) signature| sig| connection string"
    r"|(?:api|access|secret|private|signing|encryption|master|account|subscription|license|auth|client|app|ssh"
    r"|session|service|openai|anthropic|stripe|aws|azure|gemini|google|groq|mistral|cohere|openrouter) ?keys?"
    r"|(?:access|refresh|auth|api) tokens| passwords| secrets)"
    r"(?: (?:value|hash|base|confirm|confirmation|string|header|data|b64|pem|json|old|new"
    r"|prod|production|live|test|dev))?$"
)
_HARMLESS = (
    r" (?:page|next|continuation|pagination|sync|cursor|eos|bos|pad|unk|sep|stop|first|last|per|max|unexpected"
    r"|input|output|prompt|completion|total|cancellation) token$| prior (?:auth|authorization)$"
)
_PHONE = r"(?:phone| mobile| tel| fax)(?: number| no)?$"
_SSN = r" (?:ssn|social security(?: number| no)?)$"
# The keys that hold the name in a pair such as {"name": "password", "value": "..."}.
LABEL_KEYS = ("name", "key", "field", "label", "header", "type", "id")


def is_value_name(name: str) -> bool:
    return name.endswith(("value", "Value", "values", "Values"))


def names_a_secret(label: object) -> bool:
    """Whether a piece of data is itself a secret-like name, and not a sentence that ends in one."""
    return isinstance(label, str) and len(label) <= 64 and label.count(" ") < 3 and category_of(label) == "SECRET"


def category_of(name: str) -> str | None:
    """SECRET, PHONE, SSN or None, for a name in any case style. Only its last words count."""
    return _category_of(name[-64:])


@functools.lru_cache(maxsize=2048)
def _category_of(name: str) -> str | None:
    name = compiled(r"\[redacted:\w+\]").sub(" x ", name)  # A marker's category is not a name.
    words = " " + " ".join(compiled("b64|[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall(name)).lower()
    if compiled(_SECRET).search(words):
        return None if compiled(_HARMLESS).search(words) else "SECRET"
    if compiled(_PHONE).search(words):
        return "PHONE"
    return "SSN" if compiled(_SSN).search(words) else None


def is_number_for(category: str, value: str) -> bool:
    """Whether a value under a PHONE or SSN name is such a number, and not, say, a model of phone."""
    pattern = r"(?:[0-9][ -]?){9}" if category == "SSN" else r"[+(]{0,2}(?:[0-9][ ().-]{0,2}){7,15}"
    return compiled(pattern).fullmatch(value) is not None
