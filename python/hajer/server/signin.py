"""Signing in with a team's key, and out again."""

import re
import secrets
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from hajer.server.accounts import SESSION_MS, access_by_key, access_by_session, end_session, start_session
from hajer.server.calls import SESSION_COOKIE, read_body
from hajer.server.render import FORM_COOKIE, render, set_cookie

# A browser reads `//host` and `/\host` as another site, and drops tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def sign_in_form(request: Request) -> Response:
    token = request.cookies.get(SESSION_COOKIE)
    with request.app.state.database.reading() as connection:
        problem = "ended" if token and not access_by_session(connection, token) else None
    return render(request, "sign-in.html", None, destination=request.query_params.get("next", "/"), problem=problem)


async def sign_in(request: Request) -> Response:
    form = await _own_form(request)
    destination = form.get("next", "/")
    token = await run_in_threadpool(_replace_session, request, form.get("key", "").strip())
    if token is None:
        return render(request, "sign-in.html", None, status=401, destination=destination, problem="refused")
    response = RedirectResponse(destination if _OWN_PATH.fullmatch(destination) else "/", 303)
    # The cookie outlives its session, so that the sign-in page can say why it is shown.
    set_cookie(request, response, SESSION_COOKIE, token, 10 * SESSION_MS // 1000)
    return response


async def sign_out(request: Request) -> Response:
    await _own_form(request)
    if SESSION_COOKIE in request.cookies:
        await run_in_threadpool(_end_session, request)
    response = RedirectResponse("/sign-in", 303)
    set_cookie(request, response, SESSION_COOKIE, "", 0)
    return response


def _replace_session(request: Request, key: str) -> str | None:
    database = request.app.state.database
    with database.reading() as connection:
        access = access_by_key(connection, key.removeprefix("HAJER_API_KEY="))
    if access is None:
        return None
    with database.writing() as connection:
        end_session(connection, request.cookies.get(SESSION_COOKIE, ""))
        return start_session(connection, access)


def _end_session(request: Request) -> None:
    with request.app.state.database.writing() as connection:
        end_session(connection, request.cookies[SESSION_COOKIE])


async def _own_form(request: Request) -> dict[str, str]:
    """The fields of a form that one of our own pages posted."""
    form = dict(parse_qsl((await read_body(request, 16_384)).decode(errors="replace")))
    expected = request.cookies.get(FORM_COOKIE, "").encode()
    if not (expected and secrets.compare_digest(form.get("token", "").encode(), expected) and _same_origin(request)):
        raise HTTPException(
            403, "the form did not come from this site, or cookies are blocked; reload it and try again"
        )
    return form


def _same_origin(request: Request) -> bool:
    """The token alone is not enough: a page on another port or a sibling domain can set our cookies."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


ROUTES = [
    Route("/sign-in", sign_in_form),
    Route("/sign-in", sign_in, methods=["POST"]),
    Route("/sign-out", sign_out, methods=["POST"]),
]
