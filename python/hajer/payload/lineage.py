"""Where a run's commit lies in its branch's history, as a coded note."""

import re
from typing import NamedTuple

from hajer.payload.model import Payload

MOST_ANCESTORS = 30
_HASH = "[0-9a-f]{40,64}"
_NOTE = re.compile(
    rf"\[I_COMMIT\] ({_HASH}) at ([0-9]{{1,12}})(?: after((?: {_HASH}){{1,{MOST_ANCESTORS}}}))?(, unpushed)?"
)


class Lineage(NamedTuple):
    """`time` is the committer's, in seconds since 1970. `ancestors` are the nearest, and few in a shallow clone."""

    commit: str
    time: int
    ancestors: list[str]
    is_unpushed: bool = False


def lineage_note(lineage: Lineage) -> str:
    after = f" after {' '.join(lineage.ancestors[:MOST_ANCESTORS])}" if lineage.ancestors else ""
    return f"[I_COMMIT] {lineage.commit} at {lineage.time}{after}" + ", unpushed" * lineage.is_unpushed


def lineage_of(payload: Payload) -> Lineage | None:
    for match in filter(None, map(_NOTE.fullmatch, payload["warnings"])):
        return Lineage(match[1], int(match[2]), (match[3] or "").split(), bool(match[4]))
    return None
