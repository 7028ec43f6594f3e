"""The line to the host: a JSON message on each line, each way. See hajer/protocol.py."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from hajer.protocol import Reply

_MARK = b"\n\x1ehajer "
# Under --debug the host passes the user's terminal as these descriptors.
_TERMINAL = (3, 4, 5)


class Line:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self.requests, self.replies = requests, replies

    def send(self, reply: Reply) -> None:
        try:
            text = json.dumps(reply, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            text = json.dumps(
                {**reply, "data": None, "error": f"the result is not JSON ({error}); return plain values"}
            )
        self.replies.write(_MARK + text.encode() + b"\n")
        self.replies.flush()

    def close(self) -> None:
        self.requests.close()
        self.replies.close()


def take_standard_streams(*, debugs: bool) -> Line:
    """Unless it `debugs`, whatever the app prints goes to the engine's log, and it reads nothing."""
    line = Line(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    for number, source in enumerate(_TERMINAL if debugs else (os.open(os.devnull, os.O_RDONLY), 2)):
        os.dup2(source, number)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    return line
