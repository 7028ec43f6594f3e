"""Keeping telemetry's troubles out of the application."""

_warned: set[str] = set()


def warn_once(message: str) -> None:
    # logging, not warnings: `-W error` would turn a warning into an exception inside the app.
    if message not in _warned and len(_warned) < 100:
        _warned.add(message)
        import logging

        logging.getLogger("hajer").warning("hajer: %s", message)


def swallow(error: Exception, doing: str) -> None:
    """The error's text is left out, since it may hold the app's data."""
    warn_once(f"{doing} failed with {type(error).__name__}; the application carries on")
