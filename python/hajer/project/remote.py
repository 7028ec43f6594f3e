"""Repository URLs. urlsplit is no use here: git accepts forms, and people paste passwords, that it misreads."""

import re


def without_credentials(url: str) -> str:
    """An SSH user stays, since it is no secret and the URL needs it. Over HTTP the user is often the token."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return re.sub(r"^([^/:@]+):.*@(?=[^/:@]+:)", r"\1@", url)
    authority = rest.partition("/")[0]
    # After a colon, a slash may be part of a password, so everything up to the last @ goes.
    credentials, at, _ = (rest if ":" in authority else authority).rpartition("@")
    place = re.split("[?#]", rest[len(credentials) + len(at) :])[0]
    user = credentials.partition(":")[0] if "ssh" in scheme.lower() else ""
    return f"{scheme}://{user}@{place}" if user else f"{scheme}://{place}"


def is_local(url: str) -> bool:
    return url.startswith("file://") or not re.match(r"[^/\\]{2,}:", url)


def owner_and_name(url: str) -> str | None:
    """None when the URL's path has more or fewer than two parts."""
    match = re.fullmatch(r"(?:[\w+]+://[^/]+/|[^/:]+:)([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return match[1] if match else None
