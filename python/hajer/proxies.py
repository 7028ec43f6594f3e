"""The proxy and certificate variables, applied to each request that httpx sends.

httpx reads them all when a client is made, and fails on any that it cannot use, even one that no request needs.
"""

import functools
import importlib.util
import ipaddress
import os
import re
import ssl
import urllib.request
from typing import Any

import httpx


class EnvironmentTransport(httpx.BaseTransport):
    """Chooses a route for each request, since a redirect may need another. No error quotes a proxy's URL."""

    def __init__(self) -> None:
        self._transports: list[httpx.HTTPTransport] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        variable, proxy = _proxy_for(url) or (None, None)
        transport = httpx.HTTPTransport(verify=_certificates(url), proxy=proxy)
        self._transports.append(transport)
        if proxy is None:
            return transport.handle_request(request)
        if proxy.url.scheme.startswith("socks"):
            _limit_handshake(request)
        try:
            response = transport.handle_request(request)
            if response.status_code == 407:
                raise httpx.ProxyError("407 Proxy Authentication Required")
        except Exception as error:  # A bad host name and a bad SOCKS reply raise types of their own.
            kind = type(error) if isinstance(error, httpx.TimeoutException) else httpx.ProxyError
            raise kind(
                f"{str(error) or type(error).__name__}, through the proxy in {variable};"
                f" check that proxy's address and login, or add {url.host} to NO_PROXY"
            ) from error
        return response

    def close(self) -> None:
        for transport in self._transports:
            transport.close()


def bypasses_proxy(no_proxy: str, scheme: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY covers this address. An entry that makes no sense covers nothing."""
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.removeprefix(f"{scheme}://").removesuffix("/")
        if name.count(":") == 1 or "]:" in name:
            name = name.removesuffix(f":{port}")
        if name == "*" or _covers(re.sub(r"[\[\]]", "", name), host):
            return True
    return False


def _covers(name: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    except ValueError:
        domain = name.lstrip("*").strip(".")
        return f".{host.rstrip('.')}".endswith(f".{domain}")


def _proxy_for(url: httpx.URL) -> tuple[str, httpx.Proxy] | None:
    """The proxy, after the name of the variable that holds it."""
    # A proxy could not reach this machine, and would be shown the key.
    if _is_loopback(url.host):
        return None
    proxies = urllib.request.getproxies()
    key = next((key for key in (url.scheme, "all") if proxies.get(key, "").strip()), None)
    port = url.port or (443 if url.scheme == "https" else 80)
    if key is None or bypasses_proxy(proxies.get("no", ""), url.scheme, url.host, port):
        return None
    names = (name for name, value in os.environ.items() if (name.lower(), value) == (f"{key}_proxy", proxies[key]))
    variable = next(names, "the system's proxy setting")
    address = _parse(proxies[key].strip())
    if address is None:
        raise httpx.ProxyError(
            f"{variable} is not a valid URL; write it as http://user:password@host:port,"
            " with punctuation in the user and password percent-encoded"
        )
    fix = f"set {url.scheme}_proxy" if variable.islower() else f"set {url.scheme.upper()}_PROXY"
    fix += f" to an http:// proxy, or add {url.host} to NO_PROXY"
    if address.scheme not in ("http", "https", "socks5", "socks5h"):
        raise httpx.ProxyError(f"{variable} is not an http, https, socks5 or socks5h proxy; {fix}")
    if address.scheme.startswith("socks") and not importlib.util.find_spec("socksio"):
        raise httpx.ProxyError(f"{variable} is a SOCKS proxy, which needs socksio; run `pip install socksio`, {fix}")
    return variable, httpx.Proxy(address)


def _parse(text: str) -> httpx.URL | None:
    try:
        address = httpx.URL(text if "://" in text else f"http://{text}")
        usable = address.host and (address.port is None or 0 < address.port < 65_536)
    except (httpx.InvalidURL, ValueError):
        return None
    # A bare /, ? or # in a password would turn the user into the host.
    return address if usable and not re.search("[/?#].*@", text.split("://", 1)[-1]) else None


def _limit_handshake(request: httpx.Request) -> None:
    """httpcore reads a SOCKS proxy's replies with no timeout, so a silent one would be waited for without end."""
    outer = request.extensions.get("trace")

    def trace(event: str, info: dict[str, Any]) -> None:
        if event == "socks.connect_tcp.complete":
            stream = info["return_value"]
            stream.read = functools.partial(stream.read, timeout=request.extensions["timeout"]["read"])
        if outer:
            outer(event, info)

    request.extensions["trace"] = trace


def _certificates(url: httpx.URL) -> ssl.SSLContext:
    if url.scheme != "https":
        # Plain HTTP needs no certificates, and loading them is slow. This context trusts nobody.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise httpx.ConnectError(
            f"cannot load certificates: {error.strerror}; point SSL_CERT_FILE at a PEM file, or unset it"
        ) from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
