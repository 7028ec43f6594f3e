"""The HTTP clients that model SDKs are built on. Each is patched where a request would leave the process.

A response that is being recorded is read whole before the app sees any of it, as it will be when it is replayed.
"""

import io
from contextlib import aclosing, closing
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from hajer.evals.replay.exchange import Exchange, Response
from hajer.tracing import internals
from hajer.tracing.imports import when_imported

# urllib3 calls itself to try again.
_SENDING = ContextVar("hajer_sending", default=False)


def patch_on_import() -> None:
    for name in ("httpx", "httpx2"):
        when_imported(name, _httpx)
    when_imported("urllib3", _urllib3)
    when_imported("urllib.request", _urllib)
    when_imported("aiohttp", _aiohttp)


def _httpx(httpx: Any) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def built(response: Response) -> Any:
        return httpx.Response(response.status, headers=response.headers, stream=httpx.ByteStream(response.body))

    def handle_request(transport: Any, request: Any) -> Any:
        exchange = Exchange(request.method, request.url, request.headers)
        if exchange.may_be_model_call and (response := exchange.recorded(request.read())):
            return built(response)
        if not exchange.is_recorded:
            return send(transport, request)
        with closing(send(transport, request)) as live:
            return built(exchange.keep(live.status_code, live.headers, live.read()))

    async def handle_async_request(transport: Any, request: Any) -> Any:
        exchange = Exchange(request.method, request.url, request.headers)
        if exchange.may_be_model_call and (response := await exchange.recorded_later(await request.aread())):
            return built(response)
        if not exchange.is_recorded:
            return await send_async(transport, request)
        with exchange.noting_cancellation():
            async with aclosing(await send_async(transport, request)) as live:
                body = await live.aread()
        return built(exchange.keep(live.status_code, live.headers, body))

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request


def _urllib3(urllib3: Any) -> None:
    send = urllib3.HTTPConnectionPool.urlopen

    def urlopen(pool: Any, method: str, url: str, body: Any = None, headers: Any = None, *args: Any, **kw: Any) -> Any:
        exchange = Exchange(
            method, f"{pool.scheme}://host{url}" if url.startswith("/") else url, headers or pool.headers
        )
        if _SENDING.get() or not exchange.may_be_model_call:
            return send(pool, method, url, body, headers, *args, **kw)
        if not (response := exchange.recorded(body)):
            if not exchange.is_recorded:
                return send(pool, method, url, body, headers, *args, **kw)
            token = _SENDING.set(True)
            try:
                live = send(pool, method, url, body, headers, *args, **kw | {"preload_content": False})
            finally:
                _SENDING.reset(token)
            response = exchange.keep(live.status, live.headers, live.read(decode_content=True))
            live.release_conn()
        preloads = kw.get("preload_content", True)
        return urllib3.HTTPResponse(
            io.BytesIO(response.body), response.headers, response.status, preload_content=preloads
        )

    urllib3.HTTPConnectionPool.urlopen = urlopen


def _urllib(urllib: Any) -> None:
    send = urllib.AbstractHTTPHandler.do_open

    def do_open(handler: Any, kind: Any, request: Any, **kwargs: Any) -> Any:
        exchange = Exchange(request.get_method(), request.full_url, dict(request.header_items()))
        if not (response := exchange.may_be_model_call and exchange.recorded(request.data)):
            if not exchange.is_recorded:
                return send(handler, kind, request, **kwargs)
            request.remove_header("Accept-encoding")  # This client does not decode.
            with send(handler, kind, request, **kwargs) as live:
                response = exchange.keep(live.status, live.headers, live.read())
        stream = io.BytesIO(response.on_the_wire())
        built = urllib.http.client.HTTPResponse(SimpleNamespace(makefile=lambda _: stream))
        built.begin()
        built.url, built.msg = request.full_url, built.reason
        return built

    urllib.AbstractHTTPHandler.do_open = do_open


def _aiohttp(aiohttp: Any) -> None:
    async def request(send: Any, session: Any, method: str, url: Any, **kwargs: Any) -> Any:
        exchange = Exchange(method, url, {**session.headers, **dict(kwargs.get("headers") or {})})
        if not exchange.may_be_model_call:
            return await send(session, method, url, **kwargs)
        body = kwargs.get("data") if kwargs.get("json") is None else session.json_serialize(kwargs["json"])
        if not (response := await exchange.recorded_later(body)):
            if not exchange.is_recorded:
                return await send(session, method, url, **kwargs)
            options = kwargs | {"auto_decompress": True, "raise_for_status": False}
            with exchange.noting_cancellation():
                async with await send(session, method, url, **options) as live:
                    content = await live.read()
            response = exchange.keep(live.status, live.headers, content)
        checks = session.raise_for_status if kwargs.get("raise_for_status") is None else kwargs["raise_for_status"]
        return await _over_loopback(aiohttp, send, response, checks)

    internals.around_aiohttp_requests(aiohttp.ClientSession, request)


async def _over_loopback(aiohttp: Any, send: Any, response: Response, raise_for_status: object) -> Any:
    """aiohttp has no public way to make a response, other than receiving one."""
    import asyncio

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(response.on_the_wire())
        writer.close()

    room = len(response.body) + 1024
    async with (
        await asyncio.start_server(answer, "127.0.0.1", 0) as server,
        aiohttp.ClientSession(read_bufsize=room, raise_for_status=raise_for_status) as own,
    ):
        received = await send(
            own, "GET", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", allow_redirects=False
        )
        await received.content.wait_eof()
        return received
