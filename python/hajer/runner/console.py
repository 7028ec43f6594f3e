"""What a run prints while it goes."""

import os
import shutil
import sys
import time

import click

from hajer.review.terminal import use_color
from hajer.text import plain

_QUIET_SECONDS = 0.7


class Console:
    def __init__(self, *, progress: bool = True) -> None:
        self.color = use_color()
        self._shows_progress = progress and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._drawn = False
        self._held: list[str] = []

    def hold(self, line: str) -> None:
        """A summary line waits until another suite runs, since the totals go above the last one."""
        self._held.append(line)

    def release(self) -> None:
        held, self._held = self._held, []
        self.out(*held)

    def out(self, *lines: str) -> None:
        """Lines that are already safe for a terminal."""
        self.clear()
        if lines:
            click.echo("\n".join(lines))

    def err(self, text: str) -> None:
        self.clear()
        click.echo(plain(text), err=True)

    def say(self, text: str) -> None:
        self.err(f"hajer eval: {text}")

    def progress(self, label: str, done: int, total: int, bad: int, seconds: float) -> None:
        if not self._shows_progress or time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + 0.1
        state = "starting"
        if total:
            filled = 20 * done // total
            state = f"[{'#' * filled}{'.' * (20 - filled)}] {done}/{total}" + (f", {bad} not passed" if bad else "")
        line = f"{label}: {state}, {seconds:.0f} s"[: shutil.get_terminal_size().columns - 1]
        click.echo(f"\r{line}\x1b[K", nl=False, err=True)
        self._drawn = True

    def clear(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", nl=False, err=True)
            self._drawn = False
