"""Child processes that can be ended together with everything they started."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hajer.errors import InstallError


def start_group(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    folder: Path | None = None,
    given: bytes = b"",
    passed: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Its own group also keeps a terminal's Ctrl-C from reaching it before Hajer decides what that means.

    `given` is all of its standard input, and `passed` are descriptors that it inherits.
    """
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE if given else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=passed,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    if process.stdin:
        with contextlib.suppress(OSError), process.stdin as stream:  # Its exit code will say why it did not read.
            stream.write(given)
    return process


def kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/t", "/f", "/pid", str(process.pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def environment_without_key() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "HAJER_API_KEY"}


class Deadline:
    """The time left for an install."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self, doing: str) -> float:
        if (left := self._end - time.monotonic()) <= 0:
            raise self.missed(doing)
        return left

    def missed(self, doing: str) -> InstallError:
        return InstallError(
            f"the engine install passed its limit of {self._seconds} s while {doing};"
            " check the network, or raise HAJER_EVAL_INSTALL_TIMEOUT_S"
        )

    def run(
        self,
        doing: str,
        fix: str,
        command: Sequence[str | Path],
        folder: Path,
        cause: Callable[[list[str]], list[str]] = lambda lines: lines[-12:],
        /,
        **variables: str,
    ) -> bytes:
        """`cause` picks the lines of output to show if the command fails."""
        left = self.left(doing)
        try:
            process = start_group(command, environment_without_key() | variables, folder)
        except OSError as error:
            raise InstallError(f"cannot run {command[0]} while {doing}: {error.strerror}; {fix}") from error
        with process:
            try:
                output, _ = process.communicate(timeout=left)
            except subprocess.TimeoutExpired:
                raise self.missed(doing) from None
            finally:
                kill_group(process)
        if process.returncode:
            from hajer.redaction import Redactor  # A registry's address may hold a password.

            lines = [line for line in output.decode(errors="replace").splitlines() if line.strip()]
            shown = Redactor().text("\n".join(cause(lines)), 4000)
            raise InstallError(f"the engine install failed while {doing}; {fix}\n{shown}")
        return output
