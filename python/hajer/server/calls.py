"""What every route shares: who is asking, the request's body, and refusals."""

from collections.abc import Callable
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hajer.server.accounts import Access, access_by_key, access_by_session
from hajer.server.database import Database
from hajer.settings import positive_integer

SESSION_COOKIE = "hajer_session"


class Call(NamedTuple):
    """A request from a known team. A handler reads and writes under `access.team_id` only."""

    request: Request
    access: Access
    database: Database
    retention_days: int
    body: bytes

    def number(self, name: str, default: int = 1, most: int = 1_000_000) -> int:
        try:
            return positive_integer(self.request.query_params.get(name, str(default)), most)
        except ValueError:
            raise HTTPException(400, f"{name} must be a whole number from 1 to {most}") from None


def guarded(path: str, handler: Callable[[Call], Response], *, post_bytes: int | None = None) -> Route:
    """A route that needs a key or session. With `post_bytes` it takes a POST of up to that size, and only a key."""

    async def endpoint(request: Request) -> Response:
        access = request.state.access = await run_in_threadpool(_identify, request, by_session=post_bytes is None)
        if request.path_params.get("team", access.team_id) != access.team_id:
            raise HTTPException(403, "the key belongs to another team; check HAJER_TEAM_ID")
        body = b"" if post_bytes is None else await read_body(request, post_bytes)
        state = request.app.state
        return await run_in_threadpool(handler, Call(request, access, state.database, state.retention_days, body))

    return Route(path, endpoint, methods=["GET" if post_bytes is None else "POST"], name=handler.__name__)


async def read_body(request: Request, max_bytes: int) -> bytes:
    refusal = HTTPException(413, f"the body is over {max_bytes} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise refusal
    body = bytearray()
    async for chunk in request.stream():
        if len(body) + len(chunk) > max_bytes:
            raise refusal
        body += chunk
    return bytes(body)


def _identify(request: Request, *, by_session: bool) -> Access:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    token, access = request.cookies.get(SESSION_COOKIE), None
    with request.app.state.database.reading() as connection:
        if scheme.lower() == "bearer":
            access = access_by_key(connection, key.strip())
        elif token and by_session:
            access = access_by_session(connection, token)
    if access is None:
        message = "the key is missing, unknown or revoked; check HAJER_API_KEY"
        if token and by_session and not scheme:
            message = "the session has ended; sign in again at /sign-in"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    return access
