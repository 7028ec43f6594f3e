"""The suites and obligations that a repository's runs have named, so that listing them reads no runs."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from sqlalchemy import Connection, select

from hajer.payload.encode import encode
from hajer.server.outline import Summary
from hajer.server.tables import sightings, text_key

# A `config` is a declared suite's id and its file's path.
Kind = Literal["suite", "config", "obligation"]


def sightings_in(summary: Summary, obligations: Iterable[str]) -> list[dict[str, object]]:
    """Sorted, so that two uploads take their locks in one order."""
    names: list[tuple[Kind, object]] = [("suite", summary["suite"])]
    if summary["config"] not in (None, summary["suite"]):
        names.append(("config", [summary["suite"], summary["config"]]))
    names += [("obligation", name) for name in sorted(obligations)]
    return [{"kind": kind, "name_key": text_key(name), "name": encode(name)} for kind, name in names]


def seen(connection: Connection, repository_id: int, kind: Kind) -> list[Any]:
    query = select(sightings.c.name).where(sightings.c.repository_id == repository_id, sightings.c.kind == kind)
    return [json.loads(name) for name in set(connection.scalars(query))]
