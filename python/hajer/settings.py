"""Every HAJER_* setting of the SDK and the command, read and validated in one place."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hajer.errors import HajerError

_HOSTED = "api.hajer.ai"
# As `hajer server` makes them. One that was copied short, or with its quotes, is still one.
SERVER_KEY = "hajer_[0-9a-f]{8}_[0-9a-f]{16,}"


class Settings(NamedTuple):
    """Each field is read from the variable `HAJER_<FIELD>`. An empty variable counts as unset."""

    api_key: str | None = None
    team_id: str | None = None
    base_url: str = f"https://{_HOSTED}"
    otlp_endpoint: str | None = None
    disabled: bool = False
    capture_content: bool = False
    redact_client: bool = True
    redact_patterns: tuple[tuple[str, str], ...] = ()
    trace_flush_timeout_ms: int = 2000
    cache_dir: str = ""
    eval_node: str | None = None
    eval_node_mirror: str | None = None
    eval_runs_keep: int = 20
    eval_upload_attempts: int = 3
    eval_upload_backoff_initial_ms: int = 200
    eval_upload_backoff_max_ms: int = 30_000
    eval_upload_deadline_ms: int = 30_000
    eval_upload_max_bytes: int = 8_388_608
    eval_output_max_chars: int = 4096
    eval_spans_max: int = 256
    eval_git_timeout_s: int = 5
    eval_install_timeout_s: int = 600
    eval_otlp_port: int = 4318
    eval_isolate: bool = False
    eval_fork: bool = True

    def __repr__(self) -> str:
        return "Settings(...)"  # Keeps the key out of logs and tracebacks.


def load_settings(environ: Mapping[str, str] = os.environ) -> Settings:
    """The settings, or one error that lists every bad variable."""
    settings, problems = read_settings(environ)
    if problems:
        raise HajerError("\n".join(problems))
    return settings


def read_settings(environ: Mapping[str, str] = os.environ) -> tuple[Settings, list[str]]:
    """The settings and their problems, for the SDK, which may not raise. A bad variable keeps its default."""
    values: dict[str, Any] = {"cache_dir": _default_cache_dir(environ)}
    problems = []
    for field, default in Settings._field_defaults.items():
        name = f"HAJER_{field.upper()}"
        if text := environ.get(name, "").strip():
            try:
                values[field] = (_PARSERS.get(field) or _PARSERS_BY_TYPE[type(default)])(text)
            except ValueError as error:
                problems.append(f"{name} {error}")
    return Settings(**values), problems


def why_misdirected(settings: Settings) -> str | None:
    """Why nothing may go to `base_url`: a key from the team's own server is not meant for the hosted platform."""
    from urllib.parse import urlsplit

    if re.search(SERVER_KEY, settings.api_key or "") and urlsplit(settings.base_url).hostname == _HOSTED:
        return (
            f"HAJER_API_KEY was made by `hajer server`, but HAJER_BASE_URL is the default, {_HOSTED}, not that server"
        )
    return None


def positive_integer(text: str, most: int = 2**31 - 1) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or not 0 < int(text) <= most:
        raise ValueError(f"must be a positive integer of at most {most}, not {text!r}")
    return int(text)


def _switch(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError(f"must be 1 or 0, not {text!r}")
    return text.lower() in ("1", "true", "yes", "on")


def _token(text: str) -> str:
    if not re.fullmatch("[!-~]+", text):
        raise ValueError("must be ASCII with no spaces or line breaks; copy it again")
    return text


def _url(text: str) -> str:
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s\x00-\x1f?#]", text):
        # The value is not shown, since it may hold a password.
        raise ValueError("must be an http:// or https:// URL with no query, such as https://hajer.example.com")
    return text.rstrip("/")


def _folder(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text))


def _patterns(text: str) -> tuple[tuple[str, str], ...]:
    import json

    try:
        patterns = json.loads(text)
    except ValueError:
        patterns = None
    if not isinstance(patterns, dict) or not all(isinstance(pattern, str) for pattern in patterns.values()):
        raise ValueError('must be a JSON object of regular expressions, such as {"EMPLOYEE_ID": "EMP-[0-9]{6}"}')
    for category, pattern in patterns.items():
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,39}", category):
            raise ValueError(f"has the category {category!r}; use at most 40 letters, digits and underscores")
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"has a bad regular expression under {category}: {error}") from None
    return tuple(patterns.items())


def _default_cache_dir(environ: Mapping[str, str]) -> str:
    base = environ.get("XDG_CACHE_HOME", "")
    return _folder(os.path.join(base if os.path.isabs(base) else os.path.join("~", ".cache"), "hajer"))


_PARSERS_BY_TYPE: dict[type, Callable[[str], object]] = {bool: _switch, int: positive_integer}
_PARSERS: dict[str, Callable[[str], object]] = {
    "api_key": _token,
    "team_id": _token,
    "base_url": _url,
    "otlp_endpoint": _url,
    "redact_patterns": _patterns,
    "cache_dir": _folder,
    "eval_node": os.path.expanduser,
    "eval_node_mirror": _url,
    "eval_otlp_port": lambda text: positive_integer(text, most=65_535),
}
