"""Secrets that are known by their names in one place, and so can be sought where they appear without them."""

import os
from collections.abc import Mapping

from hajer.redaction.names import category_of
from hajer.redaction.patterns import compiled

# Anything plainer, such as `postgres` or `changeme`, would blank out ordinary words and numbers.
_DISTINCTIVE = r"(?=.*[A-Za-z])(?=.*[0-9])\S{8,2048}"


def secrets_in(variables: Mapping[str, object]) -> tuple[str, ...]:
    """The distinctive values under secret-like names. One such as GOOGLE_APPLICATION_CREDENTIALS only names a file."""
    named = (value for name, value in variables.items() if isinstance(value, str) and category_of(name) == "SECRET")
    return tuple(
        sorted({each for each in named if compiled(_DISTINCTIVE).fullmatch(each) and not os.path.exists(each)})
    )
