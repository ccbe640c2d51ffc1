"""An MCP server's session, when the calls of one agent's session reach several of our servers.

Its id is in a row, so that the MCP server sees one client. A process that is alone needs none.
"""

from datetime import timedelta
from typing import TYPE_CHECKING

from django.db.models import QuerySet
from django.utils import timezone

from agents.mcp.models import RemoteSession
from core.processes import leases
from orgs import secrets

if TYPE_CHECKING:
    from agents.mcp.over_http import Session

# How far a row's time of use may lag, which saves a write for each call.
SLACK = timedelta(minutes=1)
# After this, whichever process used it last must have died.
FORGOTTEN = timedelta(days=1)


def rows(server_id: str, session_id: str | None) -> QuerySet[RemoteSession]:
    found = RemoteSession.objects.filter(server=server_id)
    return found if session_id is None else found.filter(session=session_id)


def fingerprint(session: "Session") -> str:
    return secrets.digest(repr((session.url, sorted(session.headers.items()))))


def begin(server_id: str, session_id: str, session: "Session", seconds: float) -> None:
    if not leases.me.id:
        session.begin()
    elif not adopt(server_id, session_id, session, seconds):
        with leases.exclusively(f"greeting {server_id} {session_id}"):
            if adopt(server_id, session_id, session, seconds):
                return
            session.expire(session.id)
            session.begin()
            values = {"remote_id": session.id, "version": session.version}
            values |= {"fingerprint": fingerprint(session)}
            until = {"used_until": timezone.now() + timedelta(seconds=seconds)}
            RemoteSession.objects.update_or_create(
                values | until, server_id=server_id, session=session_id
            )


def adopt(server_id: str, session_id: str, session: "Session", seconds: float) -> bool:
    same = rows(server_id, session_id).filter(fingerprint=fingerprint(session))
    if (row := same.first()) is None:
        return False
    session.id, session.version = row.remote_id, row.version
    if row.used_until < (until := timezone.now() + timedelta(seconds=seconds)) - SLACK:
        same.update(used_until=until)
    return True


def forget(server_id: str, session_id: str | None, remote_id: str | None = None) -> None:
    if leases.me.id:
        found = rows(server_id, session_id)
        (found if remote_id is None else found.filter(remote_id=remote_id)).delete()


def may_end(server_id: str, session_id: str, idle_seconds: float) -> bool:
    """Whether one that has been idle here has been so everywhere. It is then forgotten."""
    if not leases.me.id:
        return True
    now = timezone.now()
    RemoteSession.objects.filter(used_until__lt=now - FORGOTTEN).delete()
    idle = rows(server_id, session_id).filter(used_until__lt=now - timedelta(seconds=idle_seconds))
    return bool(idle.delete()[0])
