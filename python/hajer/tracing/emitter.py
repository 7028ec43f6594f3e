"""Where this process's spans go. Decided at the first span, so after the application has loaded its .env."""

import os
from _thread import RLock
from typing import TYPE_CHECKING, cast

from hajer.tracing.guard import swallow, warn_once
from hajer.tracing.internals import global_provider

if TYPE_CHECKING:
    from hajer.tracing.pipeline import Pipeline

_lock = RLock()
_pipeline: "Pipeline | None" = None
_awaits_provider = False
_unusable = False


def pipeline() -> "Pipeline | None":
    """None while Hajer has nowhere to send spans and the application has no tracer provider."""
    global _pipeline, _unusable
    if _pipeline or _unusable or (_awaits_provider and global_provider() is None):
        return _pipeline
    with _lock:
        try:
            _pipeline = _pipeline or _build()
        except ImportError:
            _unusable = True
            warn_once("the OpenTelemetry SDK is not installed, so no spans are emitted; install the `evals` extra")
        except Exception as error:
            _unusable = True
            swallow(error, "setting up tracing")
    return _pipeline


def flush(timeout_ms: int | None = None) -> bool:
    """Send the finished spans now, waiting at most `timeout_ms` (default HAJER_TRACE_FLUSH_TIMEOUT_MS).

    False when some of them were not delivered in time.
    """
    try:
        return _pipeline.flush(timeout_ms) if _pipeline else True
    except Exception as error:
        swallow(error, "flushing spans")
        return False


def _build() -> "Pipeline | None":
    global _awaits_provider
    from importlib import import_module
    from importlib.util import find_spec

    from hajer.settings import read_settings, why_misdirected

    if not find_spec("opentelemetry.sdk"):
        raise ImportError("opentelemetry.sdk")
    settings, problems = read_settings()
    run_id = os.environ.get("HAJER_EVAL_RUN_ID")
    if run_id and (settings.otlp_endpoint or "").startswith("http://127.0.0.1:"):
        # By name, since the SDK may not depend on the code for evals, and production never loads it.
        return cast("Pipeline", import_module("hajer.evals.capture.eval_pipeline").EvalPipeline(settings))
    if not (settings.otlp_endpoint or settings.disabled or run_id) and (reason := why_misdirected(settings)):
        problems.append(reason)
    for problem in problems:
        # A default in place of a mistyped address or switch could send spans where they should not go.
        warn_once(f"{problem}; no spans are exported until that is fixed")
    has_destination = bool(settings.otlp_endpoint or (settings.api_key and settings.team_id))
    exports = has_destination and not (settings.disabled or problems or run_id)
    if not exports and global_provider() is None:
        _awaits_provider = True
        return None
    from hajer.tracing.pipeline import Pipeline

    return Pipeline(settings, exports=exports)


def _after_fork() -> None:
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
