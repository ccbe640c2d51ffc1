"""Connections, and the chats that the rest of the file names.

One that comes with no credentials is paused and knows no bot. Its chats can be arranged already.
"""

from functools import partial
from typing import Any, Literal

from agentconsole.config.secrets import Secrets
from agentconsole.config.section import AGENTS, PLACES, Applying, Part, Section, Values, fields_of
from core import outbound
from core.api import Body
from core.errors import Invalid, check_fields
from orgs import audit, hints
from orgs.access import check_admin
from orgs.models import Member, Organisation
from platforms import catalogue, chats, connections
from platforms.console import overview
from platforms.console.connection_api import PlatformChange
from platforms.models import Connection

WISH = "manage connections"


class ConnectionEntry(Body):
    name: str
    platform: str
    base_url: str = ""
    events: Literal["socket", "webhook"] = "socket"
    secrets: Secrets = {}


def usual(values: Values) -> Values:
    traits = catalogue.platforms().get(values["platform"])
    return {"base_url": traits.base_url, "events": traits.ways[0]} if traits else {}


def save(applying: Applying, connection: Connection | None, values: Values) -> Connection:
    member, given = applying.member, values.pop("secrets", {})
    check_admin(member, WISH)
    if connection is None:
        connection = unconnected(applying, values)
    elif fixed := sorted(values.keys() & {"platform", "base_url"}):
        raise Invalid("This cannot change. Add another connection.", fixed[0])
    verb = "created" if connection._state.adding else "changed"
    known = [credential.name for credential in connection.traits.credentials]
    if {*given, *applying.awaited} - set(known):
        raise Invalid(f"{connection.traits.title} takes: {', '.join(known)}.", "secrets")
    changes = audit.assign(connection, values)
    check_fields(connection)
    if connection.events not in (ways := connection.traits.ways):
        raise Invalid(f"{connection.traits.title} sends events only by {ways[0]}.", "events")
    if (given or connection.bot) and (renewed := connections.assign_credentials(connection, given)):
        changes["credentials"] = dict.fromkeys(renewed, "set")
        identify(applying, connection)
    if changes:
        connection.save()
        connections.reconnect(connection)
        audit.record(member, f"connection.{verb}", connection.name, **changes)
        hints.changed(connection.org_id, "connection")
    if not connection.sealed_secrets:
        applying.notes.append(f"{connection.name} is paused until it has its credentials.")
    return connection


def unconnected(applying: Applying, values: Values) -> Connection:
    if not (defaults := usual(values)):
        raise Invalid(f"Choose one of: {', '.join(catalogue.platforms())}.", "platform")
    url = values["base_url"] = (
        values.get("base_url", "").strip().rstrip("/") or defaults["base_url"]
    )
    values.setdefault("events", defaults["events"])
    if url != defaults["base_url"]:
        outbound.split(url)
        applying.ask(("address", url), partial(outbound.check, url), list[str]())
    return Connection(org=applying.member.org, platform=values.pop("platform"), paused=True)


def identify(applying: Applying, connection: Connection) -> None:
    def question() -> Any:
        connections.identify(connection)
        return connection.bot

    connection.paused = connection.paused and bool(connection.bot)
    connection.bot = applying.ask(("bot", connection.name), question, connection.bot)
    if connection.bot:
        connections.check_unique(connection)
    test = partial(connections.test_connection, applying.member, connection)
    applying.afterwards(("test", connection.pk), test)


def agent_part(key: str) -> Part[Connection]:
    def save_agent(applying: Applying, connection: Connection, name: str) -> None:
        member = applying.member
        check_admin(member, WISH)
        changes = audit.assign(connection, {key: connections.find_agent(member, name, key)})
        connection.save(update_fields=[key])
        audit.record(member, "connection.changed", connection.name, **changes)
        hints.changed(connection.org_id, "connection")

    return Part(
        of="connections",
        key=key,
        order=AGENTS + 80,
        shape=str,
        default="",
        show=lambda member, connection: overview.name_if_present(getattr(connection, key)),
        save=save_agent,
    )


def show_platforms(member: Member, org: Organisation) -> Values:
    return {name: {"visibility_follows": False} for name in sorted(overview.unfollowed(member))}


def save_platforms(applying: Applying, org: Organisation, wanted: Values) -> None:
    for name, settings in wanted.items():
        platform = overview.find_platform(name).name
        chats.set_following(applying.member, platform, follows=settings["visibility_follows"])


SECTIONS = [
    Part(
        of="",
        key="platforms",
        order=PLACES,
        shape=dict[str, PlatformChange],
        default={},
        show=show_platforms,
        save=save_platforms,
    ),
    Section(
        key="connections",
        noun="connection",
        order=PLACES + 10,
        entry=ConnectionEntry,
        rows=Connection.objects.visible_to,
        show=lambda member, row: fields_of(row, ConnectionEntry, secrets=row.secret_names),
        save=save,
        defaults=usual,
    ),
    agent_part("default_agent"),
    agent_part("stranger_agent"),
]
