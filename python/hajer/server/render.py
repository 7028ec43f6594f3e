"""Pages from templates, and the cookies that go with them."""

import base64
import functools
import hashlib
import re
import secrets
import shlex
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from hajer.review.html import assets, make_environment
from hajer.review.phrases import percent
from hajer.review.steps import duration_ms
from hajer.server.accounts import Access
from hajer.server.outline import MARKS, short, web_url
from hajer.server.repositories import link_command
from hajer.server.tables import text_key, timestamp

# Its value is repeated in each form, where another site cannot read it.
FORM_COOKIE = "hajer_form"
_TOKEN = re.compile("[0-9a-f]{32}")
_TEMPLATES = Path(__file__).parent / "templates"


def render(request: Request, template: str, access: Access | None, *, status: int = 200, **context: object) -> Response:
    def here(anchor: str, **changes: object) -> str:
        """This page's address with some parameters changed, or dropped for None."""
        query = {name: value for name, value in {**request.query_params, **changes}.items() if value is not None}
        return f"?{urlencode(query)}#{anchor}"

    known = request.cookies.get(FORM_COOKIE, "")
    token = known if _TOKEN.fullmatch(known) else secrets.token_hex(16)
    page = _environment().get_template(template).render(access=access, token=token, here=here, **context)
    response = HTMLResponse(page, status)
    if token != known:
        set_cookie(request, response, FORM_COOKIE, token, None)
    return response


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int | None) -> None:
    # Lax, so that a link from a pull request arrives signed in. Behind a proxy, only the Origin may tell of TLS.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")


def content_policy() -> str:
    own = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    policy = assets().policy.replace("style-src ", f"style-src 'sha256-{own}' ")
    return f"{policy}; form-action 'self'; frame-ancestors 'none'"


def address_key(name: str) -> str:
    """Stands for uploaded text in an address."""
    return text_key(short(name))


@functools.cache
def _style() -> Markup:
    return Markup("".join((_TEMPLATES / name).read_text("utf-8") for name in ("platform.css", "traces.css")))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = make_environment(_TEMPLATES)
    environment.globals.update(platform_style=_style(), marks=MARKS, link_command=link_command)
    environment.filters.update(
        key=address_key,
        quoted=shlex.quote,
        share=percent,
        span_duration=duration_ms,
        timestamp=timestamp,
        web_url=web_url,
    )
    return environment
