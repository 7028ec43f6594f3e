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


class guarded:
    """A block whose errors are swallowed."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            swallow(error, self._doing)
        return isinstance(error, Exception)


class Block:
    """A `with` block that also works as `async with`.

    Not contextlib's: that assigns to a passing exception, which turns a frozen dataclass's into another error.
    """

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        raise NotImplementedError

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)
