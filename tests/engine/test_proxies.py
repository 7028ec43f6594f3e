"""The Node download and the platform's client under the same proxy variables."""

import hashlib
import os
import sys

import pytest

from hajer import proxies
from hajer.client import platform
from hajer.engine.download import archive_name, download_node
from hajer.engine.processes import Deadline
from hajer.errors import HajerError, InstallError
from hajer.settings import Settings
from scripted_platform import reply, scripted_platform

SOCKS, CLOSED = "socks5://ann:hunter2@127.0.0.1:9", "http://ann:hunter2@127.0.0.1:9"


@pytest.fixture(autouse=True)
def remote_loopback(monkeypatch):
    """Loopback stands in for another machine, and socksio is not installed."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(proxies, "_is_loopback", lambda host: False)
    monkeypatch.setitem(sys.modules, "socksio", None)


def release(handler):
    sums = f"{hashlib.sha256(b'node').hexdigest()}  {archive_name('1.2.3')}".encode()
    reply(200, sums if handler.path.endswith(".txt") else b"node")(handler)


@pytest.fixture(params=["download", "platform"])
def fetch(request, tmp_path, monkeypatch):
    def run(url, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        if request.param == "download":
            download_node("1.2.3", url, tmp_path, Deadline(60))
        else:
            platform.get(Settings(base_url=url), "/runs", {})

    return run


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"NO_PROXY": "fd00::/8"}, False),
        ({"HTTP_PROXY": "http://{proxy}", "NO_PROXY": "fd00::/8,[::1]:80,<local>,a:b:c"}, True),
        ({"HTTP_PROXY": "http://{proxy}", "ALL_PROXY": SOCKS, "HTTPS_PROXY": "::"}, True),
        ({"http_proxy": "{proxy}", "HTTP_PROXY": CLOSED}, True),
        ({"ALL_PROXY": "http://{proxy}"}, True),
        ({"ALL_PROXY": SOCKS, "NO_PROXY": "fd00::/8, 127.0.0.0/8"}, False),
    ],
)
def test_only_the_proxy_that_a_request_needs_has_to_be_usable(fetch, variables, proxied):
    with scripted_platform(release) as origin, scripted_platform(release) as proxy:
        address = proxy.url.removeprefix("http://")
        fetch(origin.url, {name: value.format(proxy=address) for name, value in variables.items()})
    assert (bool(proxy.requests), bool(origin.requests)) == (proxied, not proxied)


def test_https_asks_https_proxy_for_a_tunnel_whatever_all_proxy_holds(fetch, monkeypatch):
    with scripted_platform(407) as proxy:
        handler = proxy.RequestHandlerClass
        monkeypatch.setattr(handler, "do_CONNECT", handler.do_GET, raising=False)
        with pytest.raises(HajerError, match=r"407.*the proxy in HTTPS_PROXY; check that proxy's address and login"):
            fetch("https://127.0.0.1:9", {"HTTPS_PROXY": proxy.url.replace("//", "//ann:a%23b@"), "ALL_PROXY": SOCKS})
    (request,) = proxy.requests
    assert (request.method, request.path) == ("CONNECT", "127.0.0.1:9")
    assert request.headers["Proxy-Authorization"] == "Basic YW5uOmEjYg=="


@pytest.mark.parametrize(
    ("variable", "value", "fix"),
    [
        ("ALL_PROXY", SOCKS, "`pip install socksio`, set HTTPS_PROXY to an http:// proxy"),
        ("all_proxy", "socks://ann:hunter2@127.0.0.1:9", "set https_proxy to an http:// proxy"),
        ("HTTPS_PROXY", "http://ann:hunter2#1@127.0.0.1:9", "percent-encoded"),
        ("HTTPS_PROXY", "http://127.0.0.1:9/hunter2@127.0.0.1:9", "percent-encoded"),
        ("HTTPS_PROXY", "http://ann:hunter2@127.0.0.1:99999", "host:port"),
        ("HTTPS_PROXY", "http://", "host:port"),
        ("HTTPS_PROXY", CLOSED, "add 127.0.0.1 to NO_PROXY"),
        ("SSL_CERT_FILE", "/absent.pem", "at a PEM file"),
    ],
)
def test_a_setting_that_stops_a_request_is_named_with_its_fix_and_no_password(fetch, variable, value, fix):
    with pytest.raises(HajerError) as caught:
        fetch("https://127.0.0.1:9", {variable: value})
    assert variable in str(caught.value)
    assert fix in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_redirect_takes_its_own_route(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", CLOSED)
    with scripted_platform(reply(302, Location="http://127.0.0.1:9/moved")) as mirror:
        monkeypatch.setenv("NO_PROXY", mirror.url.removeprefix("http://"))
        with pytest.raises(InstallError, match="through the proxy in HTTP_PROXY"):
            download_node("1.2.3", mirror.url, tmp_path, Deadline(60))
    assert len(mirror.requests) == 1


@pytest.mark.parametrize(
    ("host", "covering", "others"),
    [
        (
            "a.corp.test",
            "* corp.test .corp.test *.corp.test A.Corp.Test. corp.test:443 https://a.corp.test/",
            "orp.test b.a.corp.test corp.test:80 http://a.corp.test . fd00::/8",
        ),
        ("10.1.2.3", "10.1.2.3 10.0.0.0/8 10.1.2.9/24 10.1.2.3:443", "10.1.2.30 10.2.0.0/16 10.0.0.0/99 ::/0"),
        ("fd00::443", "fd00::/8 fd00:0::443 [fd00::443] [fd00::443]:443", "fe80::/10 [fd00::443]:80 0.0.0.0/0"),
    ],
)
def test_no_proxy_takes_domains_addresses_networks_and_ports(host, covering, others):
    entries = f"{covering} {others}".split()
    assert [entry for entry in entries if proxies.bypasses_proxy(entry, "https", host, 443)] == covering.split()
