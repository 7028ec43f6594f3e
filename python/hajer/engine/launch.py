"""A running engine: its process, its output and the channel to the host inside it."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hajer.engine.install import Engine, quiet_environment
from hajer.engine.processes import environment_without_key, kill_group, start_group
from hajer.payload.encode import encode

if TYPE_CHECKING:
    from hajer.protocol import Notice, Options, Question

_TICK_SECONDS = 0.1


class Launch(NamedTuple):
    run_id: str
    arguments: Sequence[str]
    folder: Path
    work_folder: Path
    otlp_endpoint: str
    # None turns the response cache off.
    response_cache: Path | None
    options: "Options"
    variables: dict[str, str]
    manifest: Path | None
    declared_obligations: Sequence[str]


def _environment(launch: Launch, channel: str) -> dict[str, str]:
    defaults = {
        "PYTHONDONTWRITEBYTECODE": "1",
        # The usual five seconds would outlast a test.
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        # A traceparent sent to the model's vendor would make every trace wait for spans that never come.
        "ANTHROPIC_OPEN_TELEMETRY_PROPAGATION": "false",
    }
    logs = "0" if launch.options["verbose"] else "1"
    fixed = {
        "PROMPTFOO_TRACING_ENABLED": "true",
        "PROMPTFOO_OTEL_LOCAL_EXPORT": "false",
        "PROMPTFOO_DISABLE_DEBUG_LOG": logs,
        "PROMPTFOO_DISABLE_ERROR_LOG": logs,
        "PROMPTFOO_CACHE_PATH": str(launch.response_cache or launch.work_folder / "cache"),
        "HAJER_OTLP_ENDPOINT": launch.otlp_endpoint,
        "HAJER_EVAL_RUN_ID": launch.run_id,
        "HAJER_EVAL_HOOK_REPORT": channel,
        # For the suite's own hooks and for js/extension. The host reads its options from its standard input.
        "HAJER_EVAL_WORKFLOW": launch.options["workflow"] or "",
        "HAJER_EVAL_OBLIGATIONS": json.dumps(launch.options["obligations"]),
        "HAJER_EVAL_MANIFEST": str(launch.manifest or ""),
        "HAJER_EVAL_MANIFEST_OBLIGATIONS": json.dumps(list(launch.declared_obligations), separators=(",", ":")),
    }
    return defaults | environment_without_key() | launch.variables | quiet_environment(launch.work_folder) | fixed


class RunningEngine:
    """Use as a context manager: on the way out nothing that the engine started is left."""

    def __init__(self, engine: Engine, launch: Launch) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._token = os.urandom(16).hex()
        self._connection: socket.socket | None = None
        self._sending = threading.Lock()
        self._output: deque[bytes] = deque(maxlen=64)
        self._reader: threading.Thread | None = None
        # Not --verbose: its debug lines cut values short before they can be redacted. They go to the log file.
        flags = [] if launch.response_cache else ["--no-cache"]
        environment = _environment(launch, f"{self._listener.getsockname()[1]}:{self._token}")
        command = engine.command("--no-write", *flags, *launch.arguments)
        options, terminal = json.dumps(launch.options).encode(), launch.options["terminal"] or []
        self._process = start_group(command, environment, launch.folder, options, terminal)
        for descriptor in terminal:
            os.close(descriptor)

    def __enter__(self) -> "RunningEngine":
        return self

    def __exit__(self, *_: object) -> None:
        kill_group(self._process)
        self._process.wait()
        self._listener.close()
        if self._connection:
            self._connection.close()

    def read_output(self, echo: Callable[[str], None] | None) -> None:
        """Start draining what the engine and the app print. `echo` gets whole lines."""

        def drain() -> None:
            assert self._process.stdout
            pending = b""
            with self._process.stdout as stream:
                while chunk := os.read(stream.fileno(), 65536):
                    self._output.append(chunk)
                    if echo:
                        pending += chunk
                        # A private key is recognised only whole.
                        if pending.rfind(b"-----BEGIN") <= pending.rfind(b"-----END") or len(pending) > 1 << 16:
                            lines, _, pending = pending.rpartition(b"\n")
                            echo(lines.decode(errors="replace"))
            if echo:
                echo(pending.decode(errors="replace"))

        self._reader = threading.Thread(target=drain, daemon=True)
        self._reader.start()

    def output(self) -> str:
        """The last of it, once the engine has ended."""
        if self._reader:
            self._reader.join(1)
        return b"".join(self._output).decode(errors="replace")

    def messages(self) -> Iterator["Notice | Question | None"]:
        """Each message until the engine ends, and None whenever it has been quiet for a moment."""
        while self._connection is None:
            if not self._accept() and self._process.poll() is not None:
                return
        parts: list[bytes] = []
        while True:
            try:
                chunk = self._connection.recv(1 << 20)
            except TimeoutError:
                yield None
                continue
            except OSError:
                return
            if not chunk:
                return
            *lines, rest = chunk.split(b"\n")
            for line in lines:
                yield json.loads(b"".join([*parts, line]))
                parts = []
            parts.append(rest)

    def _accept(self) -> bool:
        self._listener.settimeout(_TICK_SECONDS)
        try:
            connection, _ = self._listener.accept()
        except TimeoutError:
            return False
        # Any local process can connect; only the engine knows the token.
        expected, token = f"{self._token}\n".encode(), b""
        connection.settimeout(30)
        with contextlib.suppress(OSError):
            while len(token) < len(expected) and (part := connection.recv(len(expected) - len(token))):
                token += part
        if token != expected:
            connection.close()
            return False
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(_TICK_SECONDS)
        self._connection = connection
        return True

    def reply(self, question: "Question", reply: object) -> None:
        """Safe from any thread."""
        assert self._connection
        answer = {"id": question["id"], "reply": reply}
        try:
            line = json.dumps(answer, allow_nan=False, separators=(",", ":")).encode()
        except ValueError:
            line = encode(answer)
        unsent = memoryview(line + b"\n")
        with self._sending, contextlib.suppress(OSError):  # An engine that has ended needs no answer.
            while unsent:
                with contextlib.suppress(TimeoutError):
                    unsent = unsent[self._connection.send(unsent) :]

    def interrupt(self) -> None:
        """Ask the engine to stop, and make sure of it a second later."""
        self._process.terminate()
        backstop = threading.Timer(1, kill_group, [self._process])
        backstop.daemon = True
        backstop.start()

    def wait(self) -> int:
        """The exit code as a shell would give it, once its workers are gone too."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        kill_group(self._process)
        code = self._process.wait()
        return code if code >= 0 else 128 - code
