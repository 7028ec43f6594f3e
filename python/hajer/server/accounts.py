"""Teams, their keys, and the sessions made from keys. Of a key or a session, only a digest is stored."""

import hashlib
import re
import secrets
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from hajer.errors import HajerError
from hajer.server.database import upsert
from hajer.server.tables import DAY_MS, api_keys, now_ms, sessions, teams

SESSION_MS = 14 * DAY_MS
_KEY = re.compile("(hajer_[0-9a-f]{8})_[0-9a-f]+")
_HOLDERS = (
    select(teams.c.id, teams.c.name, api_keys.c.id).join_from(teams, api_keys).where(api_keys.c.revoked_at.is_(None))
)


class Access(NamedTuple):
    """Whose key or session a request carries."""

    team_id: str
    team_name: str
    key_id: str


class Key(NamedTuple):
    """`id` is the start of the key, which is no secret."""

    id: str
    team_name: str
    team_id: str
    created_at: int
    revoked_at: int | None


def checked_name(name: str, what: str) -> str:
    if not 0 < len(name) <= 200 or not name.isprintable() or name != name.strip():
        raise HajerError(f"{what} must be 1 to 200 printable characters, with no space at either end")
    return name


def find_team(connection: Connection, name: str) -> str:
    team_id: str | None = connection.scalar(select(teams.c.id).where(teams.c.name == checked_name(name, "--team")))
    if team_id is None:
        raise HajerError(
            f"there is no team named {name!r}; `hajer server key list` shows the teams, "
            "and `hajer server key create --team NAME` makes one"
        )
    return team_id


def create_key(connection: Connection, team_name: str) -> tuple[str, str]:
    """The new key and its team's id. The team is created if needed."""
    team = {"id": f"team_{secrets.token_hex(8)}", "name": checked_name(team_name, "--team")}
    connection.execute(upsert(connection, teams).on_conflict_do_nothing(), team)
    team_id, key_id = find_team(connection, team_name), f"hajer_{secrets.token_hex(4)}"
    key = f"{key_id}_{secrets.token_hex(24)}"
    connection.execute(insert(api_keys).values(id=key_id, team_id=team_id, digest=_digest(key), created_at=now_ms()))
    return key, team_id


def list_keys(connection: Connection, team_name: str | None) -> list[Key]:
    query = select(api_keys.c.id, teams.c.name, teams.c.id, api_keys.c.created_at, api_keys.c.revoked_at).join(teams)
    if team_name is not None:
        query = query.where(teams.c.id == find_team(connection, team_name))
    return [Key(*row) for row in connection.execute(query.order_by(teams.c.name, api_keys.c.created_at))]


def revoke_key(connection: Connection, key_or_id: str) -> str:
    """The revoked key's id."""
    key_id = without_secrets(key_or_id.strip())
    if key_id not in set(connection.scalars(select(api_keys.c.id))):
        raise HajerError("no key has that id; `hajer server key list` shows the ids")
    active = update(api_keys).where(api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None))
    connection.execute(active.values(revoked_at=now_ms()))
    connection.execute(delete(sessions).where(sessions.c.key_id == key_id))
    return key_id


def without_secrets(text: str) -> str:
    """`text` with each key cut down to its id."""
    return _KEY.sub(r"\1", text)


def access_by_key(connection: Connection, key: str) -> Access | None:
    row = connection.execute(_HOLDERS.where(api_keys.c.digest == _digest(key))).first()
    return Access(*row) if row else None


def access_by_session(connection: Connection, token: str) -> Access | None:
    query = _HOLDERS.join(sessions).where(sessions.c.digest == _digest(token), sessions.c.expires_at > now_ms())
    row = connection.execute(query).first()
    return Access(*row) if row else None


def start_session(connection: Connection, access: Access) -> str:
    token, now = secrets.token_urlsafe(32), now_ms()
    connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
    connection.execute(
        insert(sessions).values(digest=_digest(token), key_id=access.key_id, expires_at=now + SESSION_MS)
    )
    return token


def end_session(connection: Connection, token: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == _digest(token)))


def _digest(secret: str) -> str:
    # The secrets are long and random, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
