"""One thin module a command."""

import os


def exit_at_once(number: int, _frame: object) -> None:
    """Ctrl-C while the command loads: there is nothing to undo, and an exception would print a traceback."""
    os._exit(128 + number)
