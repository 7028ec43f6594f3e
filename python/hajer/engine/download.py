"""Downloading Node and checking it, which nodeenv does not."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import httpx
import nodeenv

from hajer.engine.processes import Deadline
from hajer.errors import InstallError, NoNodeError
from hajer.proxies import EnvironmentTransport

_FIX = "set HAJER_EVAL_NODE to Node 22.22 or newer, or HAJER_EVAL_NODE_MIRROR to a mirror of Node's releases"


def archive_name(version: str) -> str:
    """The file that nodeenv will look for on this platform."""
    try:
        return str(nodeenv.get_node_bin_url(version).rpartition("/")[2])
    except KeyError:
        raise NoNodeError(
            "Node has no build for this processor; set HAJER_EVAL_NODE to one of 22.22 or newer"
        ) from None


def download_node(version: str, mirror: str | None, copy: Path, deadline: Deadline) -> None:
    """Put a checked archive where `nodeenv --mirror <copy>` finds it."""
    name = archive_name(version)
    host = "unofficial-builds.nodejs.org" if "musl" in name or "riscv" in name else "nodejs.org"
    release = f"{mirror or f'https://{host}/download/release'}/v{version}"
    sums = b"".join(_fetch(f"{release}/SHASUMS256.txt", deadline)).decode(errors="replace")
    expected = next((line.split()[0] for line in sums.splitlines() if line.split()[1:] == [name]), None)
    if expected is None:
        raise InstallError(f"SHASUMS256.txt of Node {version} does not list {name}; {_FIX}")
    archive = copy / f"v{version}" / name
    archive.parent.mkdir(parents=True)
    digest = hashlib.sha256()
    with archive.open("wb") as stream:
        for chunk in _fetch(f"{release}/{name}", deadline):
            digest.update(chunk)
            stream.write(chunk)
    if digest.hexdigest() != expected.lower():
        raise InstallError(
            f"{name} does not match its checksum in SHASUMS256.txt, so it was not installed; try again, or {_FIX}"
        )


def _fetch(url: str, deadline: Deadline) -> Iterator[bytes]:
    shown = re.sub("(?<=//)[^/]*@", "", url, count=1)
    doing = "downloading Node"
    try:
        with (
            httpx.Client(transport=EnvironmentTransport(), follow_redirects=True) as client,
            client.stream("GET", url, timeout=min(deadline.left(doing), 60)) as response,
        ):
            if response.status_code != 200:
                raise InstallError(f"cannot download {shown}: HTTP {response.status_code}; {_FIX}")
            for chunk in response.iter_bytes():
                deadline.left(doing)
                yield chunk
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        deadline.left(doing)
        cause, _, fix = (str(error) or type(error).__name__).partition("; ")
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            fix = "name its certificate authority in SSL_CERT_FILE"
        raise InstallError(f"cannot download {shown}: {cause}; {fix or 'try again'}, or {_FIX}") from error
