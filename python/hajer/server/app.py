"""The web application: its routes, its error answers, and its engine_commands."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote, urlencode

from anyio import to_thread
from sqlalchemy.exc import DBAPIError
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hajer.server import api, pages, signin, trace_api, trace_pages
from hajer.server.database import CONNECTIONS, Database, reason_of
from hajer.server.render import content_policy, render
from hajer.server.upkeep import keep_up
from hajer.settings import Settings

ROUTES = [*api.ROUTES, *signin.ROUTES, *pages.ROUTES, *trace_api.ROUTES, *trace_pages.ROUTES]
_log = logging.getLogger(__name__)


def create_app(database: Database, retention_days: int, settings: Settings) -> Starlette:
    handlers: dict[Any, Any] = {HTTPException: _refusal, DBAPIError: _database_down, ClientDisconnect: _hung_up}
    app = Starlette(
        routes=ROUTES, middleware=[Middleware(_with_safe_headers)], exception_handlers=handlers, lifespan=_lifespan
    )
    # Its redirects name a scheme and host, and behind a proxy the server knows neither.
    app.router.redirect_slashes = False
    app.state.database, app.state.retention_days, app.state.settings = database, retention_days, settings
    return app


@contextlib.asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    # No thread waits for a connection, and only so many payloads are parsed at once.
    to_thread.current_default_thread_limiter().total_tokens = CONNECTIONS
    upkeep = asyncio.create_task(keep_up(app.state.database, app.state.retention_days))
    yield
    upkeep.cancel()


def _with_safe_headers(app: ASGIApp) -> ASGIApp:
    headers = {
        "Content-Security-Policy": content_policy(),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await app(scope, receive, send_safely)

    return wrapped


async def _refusal(request: Request, error: HTTPException) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if error.status_code == 404 and path != (bare := "/" + path.strip("/")):
        return RedirectResponse(quote(bare) + (f"?{query}" if query else ""), 307)
    if path.startswith("/api/") and path.endswith(trace_api.OTLP_PATH):
        response = trace_api.otlp_refusal(request, error)
    elif path.startswith("/api/"):
        response = api.json_response({"error": error.detail}, error.status_code)
    elif error.status_code == 401 and "authorization" not in request.headers:
        destination = quote(path) + (f"?{query}" if query else "")
        return RedirectResponse("/sign-in" + (f"?{urlencode({'next': destination})}" if path != "/" else ""), 303)
    else:
        access = getattr(request.state, "access", None)
        response = render(request, "refusal.html", access, status=error.status_code, error=error)
    response.headers.update(error.headers or {})
    return response


async def _database_down(request: Request, error: DBAPIError) -> Response:
    _log.error("the database failed: %s", reason_of(error))
    return await _refusal(request, HTTPException(503, "the database failed; try again, or see the server's log"))


async def _hung_up(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=400)
