"""A payload together with what is known about it beyond its own keys."""

from pathlib import Path
from typing import NamedTuple

from hajer.payload.model import Payload
from hajer.project.details import ResultDetails


class Run(NamedTuple):
    """`details` has one entry for each of the payload's results. Every review works without it."""

    payload: Payload
    path: Path | None = None
    details: list[ResultDetails] | None = None
