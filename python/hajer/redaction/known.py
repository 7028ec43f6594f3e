"""Secrets that are known by their names in one place, and so can be sought where they appear without them."""

import os
from collections.abc import Mapping

from hajer.redaction.names import category_of, fitting_end, names_a_password
from hajer.redaction.patterns import compiled

# Anything plainer, such as `postgres` or `not-needed`, would blank out ordinary words and numbers.
_DISTINCTIVE = r"(?=.*[A-Za-z])(?=.*[0-9!#$%&*+?@^])\S{8,2048}|(?![~.]{0,2}/|.*\.(?:json|pem)\Z)\S{12,2048}"
_PASSPHRASE = r"[^\s/].{11,2048}"


def secrets_in(variables: Mapping[str, object]) -> tuple[str, ...]:
    """The distinctive values under secret-like names. One such as GOOGLE_APPLICATION_CREDENTIALS only names a file."""
    named = {value for name, value in variables.items() if isinstance(value, str) and _is_secret(name, value)}
    return tuple(sorted(value for value in named if not os.path.exists(value)))


def _is_secret(name: str, value: str) -> bool:
    category = category_of(name)
    if category == "API_KEY":
        return fitting_end(category, value) is not None
    pattern = f"{_DISTINCTIVE}|{_PASSPHRASE}" if names_a_password(name) else _DISTINCTIVE
    return category == "SECRET" and compiled(pattern).fullmatch(value) is not None
