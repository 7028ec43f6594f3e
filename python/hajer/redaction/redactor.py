"""The redactor: text, structured values and span attributes."""

import functools
import json
import os
from collections.abc import Iterable, Mapping

from hajer.redaction.catalog import Catalog
from hajer.redaction.known import secrets_in
from hajer.redaction.patterns import marker
from hajer.redaction.scrub import clip, scrub
from hajer.redaction.walker import Walker, hidden_by_name, is_card_number, unused_key
from hajer.settings import Settings

_DECLARED_IDS = frozenset({"hajer.workflow.id", "hajer.component.id", "hajer.tool.id", "gen_ai.tool.name"})
_SHAPED, _LABELLED = ("PRIVATE_KEY", "API_KEY", "JWT", "BASIC_AUTH"), ("URL_PASSWORD", "BEARER_TOKEN", "SECRET")
_LONGEST_ATTRIBUTE_NAME = 256
# An agent sends its instructions and tool definitions with every call, so long texts repeat too.
_SHORT, _MEMO_LONGEST, _MEMO_CHARS = 256, 16_384, 2_000_000
_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Redactor:
    """Safe to share between threads. When not `enabled` it still clips, and still hides `api_key`."""

    def __init__(
        self,
        *,
        enabled: bool = True,
        patterns: Iterable[tuple[str, str]] = (),
        api_key: str | None = None,
        home: str = "",
        secrets: tuple[str, ...] = (),
    ) -> None:
        self._enabled = enabled
        self._patterns, self._api_key, self._home, self._secrets = tuple(patterns), api_key, home, secrets
        self._catalog = Catalog(self._patterns, api_key, home, secrets, enabled=enabled)
        self._memo: dict[tuple[str, int], str] = {}
        self._memo_chars = 0

    def knowing(self, variables: Mapping[str, object]) -> "Redactor":
        """A redactor that also hides the secrets among these variables, wherever they appear."""
        if not (secrets := secrets_in(variables)):
            return self
        return _redactor(self._enabled, self._patterns, self._api_key, self._home, self._secrets + secrets)

    def text(self, text: str, limit: int) -> str:
        """Redacted, then clipped to at most `limit` characters."""
        if type(text) is not str:
            text = str.__str__(text)
        # A short text is kept whole, so that one entry serves every limit that it fits.
        if len(text) <= _SHORT and len(whole := self._scrub(text, _MEMO_LONGEST)) <= limit:
            return whole
        return self._scrub(text, max(limit, 0))

    def _scrub(self, text: str, limit: int) -> str:
        if len(text) > _MEMO_LONGEST:
            return scrub(self._catalog, text, limit)
        if (known := self._memo.get((text, limit))) is None:
            self._memo_chars += len(text) + _SHORT
            if self._memo_chars > _MEMO_CHARS:
                self._memo, self._memo_chars = {}, 0
            is_harmless = len(text) <= min(limit, _SHORT) and text.isascii() and not self._catalog.find(text)
            known = self._memo[text, limit] = text if is_harmless else scrub(self._catalog, text, limit)
        return known

    def credential_in(self, text: str) -> str | None:
        """The category of the first one. What merely follows a label, as in `password: str`, must look like one."""
        for start, end, category in self._catalog.find(text):
            if category in _SHAPED or (category in _LABELLED and self._is_distinctive(text[start:end])):
                return category
        return None

    def _is_distinctive(self, value: str) -> bool:
        is_placeholder = value.replace("_", "").isalpha() and value.isupper()
        return value in self._secrets or bool(secrets_in({"secret": value}) and not is_placeholder)

    def value(self, value: object, limit: int) -> object:
        """A redacted copy that JSON can hold, in about `limit` characters. An ellipsis marks what was left out."""
        return Walker(self.text, limit, enabled=self._enabled).copy(value)

    def serialized(self, value: object, limit: int) -> str:
        """A string as `text` gives it; anything else as clipped JSON of its redacted copy."""
        if isinstance(value, str):
            return self.text(value, limit)
        return clip(self._catalog, _JSON.encode(self.value(value, limit)), max(limit, 0))

    def attributes(self, attributes: Mapping[str, object], limit: int) -> dict[str, object]:
        """Span attributes, each bounded by `limit`. Declared ids are not touched."""
        redacted: dict[str, object] = {}
        for name, value in attributes.items():
            if name in _DECLARED_IDS or name.startswith("hajer.eval."):
                redacted[name] = value
                continue
            shown = self.text(name, _LONGEST_ATTRIBUTE_NAME)
            if shown in redacted:
                shown = unused_key(redacted, shown)
            redacted[shown] = self._attribute(name, value, limit)
        return redacted

    def _attribute(self, name: str, value: object, limit: int) -> object:
        if isinstance(value, int | float) and name.startswith("gen_ai.usage."):
            return value
        if self._enabled and (hidden := hidden_by_name(name, value)):
            return hidden
        if isinstance(value, str):
            return self.text(value, limit)
        if isinstance(value, int | float):
            return marker("CARD") if self._enabled and is_card_number(value) else value
        copied = self.value(value, limit)
        if isinstance(copied, list) and {type(item) for item in copied} in ({str, int}, {str, float}, {str, bool}):
            # An array has one type, and a marker or an ellipsis is a string.
            return [item if isinstance(item, str) else _JSON.encode(item) for item in copied]
        return copied


def redactor_for(settings: Settings) -> Redactor:
    home, secrets = os.path.expanduser("~"), secrets_in(os.environ)
    return _redactor(settings.redact_client, settings.redact_patterns, settings.api_key, home, secrets)


@functools.lru_cache(maxsize=4)
def _redactor(
    enabled: bool, patterns: tuple[tuple[str, str], ...], api_key: str | None, home: str, secrets: tuple[str, ...]
) -> Redactor:
    # With no home directory to be found, expanduser returns `~` itself.
    return Redactor(
        enabled=enabled, patterns=patterns, api_key=api_key, home="" if home == "~" else home, secrets=secrets
    )
