"""The server process."""

import contextlib
import logging
import re
import socket

import uvicorn

from hajer.errors import HajerError
from hajer.server.accounts import without_secrets
from hajer.server.app import create_app
from hajer.server.database import open_database
from hajer.server.settings import load_server_settings
from hajer.settings import load_settings


class _KeylessFormatter(logging.Formatter):
    """A query may name a customer, and a path holds a key if HAJER_API_KEY and HAJER_TEAM_ID are swapped."""

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(re.sub(r"\?\S*(?= HTTP/)", "", super().format(record)))


def serve(host: str, port: int) -> None:
    settings, server_settings = load_settings(), load_server_settings()
    handler = logging.StreamHandler()
    handler.setFormatter(_KeylessFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)

    with open_database(server_settings.database_url) as database, _listen(host, port) as listener:
        app = create_app(database, server_settings.trace_retention_days, settings)
        config = uvicorn.Config(app, log_config=None, server_header=False, ws="none", timeout_graceful_shutdown=30)
        address = f"[{host}]" if ":" in host else host
        print(f"Serving http://{address}:{listener.getsockname()[1]} from {database}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not host:
        raise HajerError("--host is empty; give 127.0.0.1 for this machine only, or 0.0.0.0 for every network")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise HajerError(f"cannot listen on {host} port {port}: {reason}; choose another --host or --port") from error
    # Connections inherit this. Without it, a response's body waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
