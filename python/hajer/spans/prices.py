"""What model calls cost, by the price list that comes with genai-prices. Nothing is fetched."""

import functools
import importlib
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from hajer.spans.model import ReceivedSpan
from hajer.spans.usage import Tokens, tokens_of

_FIX = "return `cost` from the provider"


class Charge(NamedTuple):
    """All that a call's price depends on."""

    models: tuple[str, ...]
    provider: str | None
    host: str | None
    tokens: Tokens | None


class UnknownCostError(Exception):
    """Its text is the cause and the fix."""


def charges_of(calls: Iterable[ReceivedSpan]) -> list[Charge]:
    """A call that failed and reported no usage is free."""

    def charge(call: ReceivedSpan) -> Charge:
        def texts(*keys: str) -> list[str]:
            return [value for key in keys if isinstance(value := call.attributes.get(key), str) and value]

        provider, host = texts("gen_ai.provider.name", "gen_ai.system"), texts("server.address")
        models = tuple(dict.fromkeys(texts("gen_ai.response.model", "gen_ai.request.model")))
        return Charge(models, next(iter(provider), None), next(iter(host), None), tokens_of(call))

    return [charge(call) for call in calls if tokens_of(call) or not call.failed]


def cost_of(charges: list[Charge]) -> float:
    """In US dollars. Raises UnknownCostError unless every call has a price."""
    if not charges:
        raise UnknownCostError(f"the trace has no model call; {_FIX}")
    return round(sum(map(_price, charges)), 12)


@functools.cache
def load_prices_meanwhile() -> None:
    """The list takes half a second to load."""

    def load() -> None:
        with suppress(ImportError):
            # The user's plugins, such as Logfire's, would take longer than the list.
            vars(importlib.import_module("pydantic.plugin._loader"))["get_plugins"] = tuple
            importlib.import_module("genai_prices.data")

    threading.Thread(target=load, daemon=True).start()


@functools.lru_cache(maxsize=4096)
def _price(charge: Charge) -> float:
    name = next(iter(charge.models), "a model with no name")
    if (tokens := charge.tokens) is None:
        raise UnknownCostError(f"a call of {name} gave no token counts; have a stream include its usage, or {_FIX}")
    try:
        from genai_prices import Usage, calc_price
    except ImportError:
        raise UnknownCostError("genai-prices is not installed; install Hajer with its `evals` extra") from None
    # The host first: many vendors are reached through OpenAI's client.
    sellers = [{"provider_api_url": f"https://{charge.host}"}] if charge.host else []
    sellers += [{"provider_id": charge.provider}] if charge.provider else []
    for seller in [*sellers, {}]:
        for model in charge.models:
            with suppress(LookupError, ValueError), warnings.catch_warnings(action="ignore"):
                usage = Usage(
                    input_tokens=tokens.input,
                    output_tokens=tokens.output,
                    cache_read_tokens=tokens.cached or None,
                    cache_write_tokens=tokens.cache_written or None,
                )
                return float(calc_price(usage, model, **seller).total_price)  # type: ignore[call-overload]
    raise UnknownCostError(f"genai-prices has no price for {name}; upgrade it, or {_FIX}")
