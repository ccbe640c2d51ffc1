"""What admins do to a connection. None of it holds a transaction while it asks the platform."""

from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.models import Agent
from core import lanes, outbound
from core.errors import (
    Conflict,
    Invalid,
    NotFound,
    Refusal,
    check_fields,
    get_or_refuse,
)
from orgs import audit, hints, secrets
from orgs.access import check_admin
from orgs.models import Member
from platforms import adapters, catalogue, chats, inbox, runner
from platforms.contract import Check, PlatformError
from platforms.models import Chat, Connection, Inbound
from sessions import outbox
from sessions.models import Outgoing

MAX_CREDENTIAL_CHARS = 4000
MAX_CHECKED_CHATS = 20
CHANGEABLE = [
    "name",
    "events",
    "default_agent",
    "stranger_agent",
    "paused",
    "sealed_secrets",
    "bot",
]


def access_connection(member: Member, name: str) -> Connection:
    check_admin(member, "manage connections")
    return get_or_refuse(Connection.objects.visible_to(member), name=name)


def create_connection(member: Member, values: dict[str, Any]) -> Connection:
    """Takes `platform` and `base_url`, and all that `update_connection` does."""
    check_admin(member, "manage connections")
    traits = catalogue.platforms().get(values.pop("platform"))
    if traits is None:
        raise Invalid(f"Choose one of: {', '.join(catalogue.platforms())}.", "platform")
    base_url = (values.pop("base_url", "") or traits.base_url).strip().rstrip("/")
    try:
        outbound.check(base_url)
    except Refusal as refusal:
        raise type(refusal)(str(refusal), "base_url") from None
    connection = Connection(org=member.org, platform=traits.name, base_url=base_url)
    given = values.get("credentials", {})
    lacking = {c.needed_for for c in traits.credentials if not given.get(c.name)}
    values.setdefault("events", traits.ways[-1 if "socket" in lacking else 0])
    return update_connection(member, connection, values)


def update_connection(member: Member, connection: Connection, values: dict[str, Any]) -> Connection:
    """Agents are given by name. A credential that is left out or empty stays as it is."""
    check_admin(member, "manage connections")
    is_new, given = connection._state.adding, values.pop("credentials", {})
    for field in values.keys() & {"default_agent", "stranger_agent"}:
        values[field] = find_agent(member, values[field], field)
    changes = audit.assign(connection, values)
    check_fields(connection)
    if connection.events not in (ways := connection.traits.ways):
        raise Invalid(f"{connection.traits.title} sends events only by {ways[0]}.", "events")
    if renewed := assign_credentials(connection, given):
        changes["credentials"] = dict.fromkeys(renewed, "set")
        identify(connection)
    with transaction.atomic():
        check_unique(connection)
        if is_new:
            changes |= {"platform": connection.platform, "base_url": connection.base_url}
        connection.save(update_fields=None if is_new else CHANGEABLE)
        if changes.keys() & {"credentials", "events", "paused"}:
            reconnect(connection)
        if changes:
            verb = "created" if is_new else "changed"
            audit.record(member, f"connection.{verb}", connection.name, **changes)
        hints.changed(connection.org_id, "connection")
    return test_connection(member, connection) if renewed else connection


def find_agent(member: Member, name: str | None, field: str) -> Agent | None:
    agent = Agent.objects.visible_to(member).filter(name=name).first() if name else None
    if name and agent is None:
        raise Invalid(f"There is no agent {name[:100]}.", field)
    return agent


def assign_credentials(connection: Connection, given: dict[str, str]) -> list[str]:
    """Returns the names of those that changed."""
    wanted = {credential.name: credential for credential in connection.traits.credentials}
    if given.keys() - wanted.keys():
        raise Invalid(f"{connection.traits.title} takes: {', '.join(wanted)}.", "credentials")
    before = secrets.unseal(connection.sealed_secrets)
    after = before | {name: value.strip() for name, value in given.items() if value.strip()}
    for name, credential in wanted.items():
        value = after.get(name, "")
        if not value and credential.needed_for in ("always", connection.events):
            raise Invalid(f"{credential.label} is missing.", name)
        if len(value) > MAX_CREDENTIAL_CHARS:
            raise Invalid(f"{credential.label} is too long. Copy it again.", name)
        if not (credential.is_multiline or all("!" <= c <= "~" for c in value)):
            raise Invalid(f"{credential.label} is one word. Copy it again.", name)
    connection.sealed_secrets = secrets.seal(after)
    return [name for name in after if before.get(name) != after[name]]


def identify(connection: Connection) -> None:
    field = connection.traits.credentials[0].name
    with adapters.refusals(field):
        bot = adapters.build(connection).identify()
    if connection.bot and (bot.id, bot.workspace) != (
        connection.bot["id"],
        connection.bot["workspace"],
    ):
        raise Conflict("This is another bot's. Add a connection for it instead.", field)
    connection.bot = asdict(bot)


def check_unique(connection: Connection) -> None:
    others = Connection.objects.exclude(pk=connection.pk)
    if others.filter(org=connection.org_id, name__iexact=connection.name).exists():
        raise Conflict(f"The name {connection.name} is taken by another connection.", "name")
    for other in others.filter(platform=connection.platform, base_url=connection.base_url):
        if all(other.bot.get(key) == connection.bot[key] for key in ("id", "workspace")):
            field = connection.traits.credentials[0].name
            raise Conflict("This bot is connected already, and would lose half its events.", field)


def reconnect(connection: Connection) -> None:
    health = Connection.Health.PAUSED if connection.paused else Connection.Health.CONNECTING
    same = Connection.objects.filter(pk=connection.pk)
    same.update(revision=F("revision") + 1, health=health, problem="")
    connection.refresh_from_db()
    lanes.try_again(
        outgoing(connection).filter(state=Outgoing.State.PENDING, error__gt=""), outbox.TASK
    )
    transaction.on_commit(runner.poke)


def test_connection(member: Member, connection: Connection) -> Connection:
    """Asks the platform about the set-up, and learns of the chats that the bot is in."""
    check_admin(member, "manage connections")
    adapter = adapters.of(connection)
    try:
        for described in adapter.chats():
            chats.record(connection, described)
        present = connection.chats.filter(is_gone=False, partner=None).order_by("-created_at")
        checks = adapter.check([chats.as_described(chat) for chat in present[:MAX_CHECKED_CHATS]])
    except PlatformError as error:
        checks = [Check(f"{connection.traits.title} answers", False, str(error))]
    connection.checks, connection.checked_at = [asdict(check) for check in checks], timezone.now()
    connection.save(update_fields=["checks", "checked_at"])
    hints.changed(connection.org_id, "connection")
    return connection


def outgoing(connection: Connection) -> QuerySet[Outgoing]:
    keys = Chat.objects.filter(connection=connection).values("place__key")
    return Outgoing.objects.filter(platform=connection.platform, address__in=keys)


def failed_posts(posts: QuerySet[Outgoing]) -> QuerySet[Outgoing]:
    """Without those that no retry could send."""
    return posts.filter(state=Outgoing.State.FAILED).exclude(progress__has_key="is_void")


def failures(connection: Connection) -> tuple[QuerySet[Outgoing], QuerySet[Inbound]]:
    """Their text is for the place's readers, whom an admin may not be among."""
    return failed_posts(outgoing(connection)), connection.inbox.filter(state=Inbound.State.FAILED)


@transaction.atomic
def retry(member: Member, connection: Connection, post: int | None = None) -> int:
    """That failed post, or else all failed posts and events."""
    check_admin(member, "manage connections")
    posts, events = failures(connection)
    if post is None:
        count = lanes.try_again(posts, outbox.TASK) + lanes.try_again(events, inbox.TASK)
    elif not (count := lanes.try_again(posts.filter(pk=post), outbox.TASK)):
        raise NotFound("There is no such failed post. It may have been retried already.")
    if count:
        audit.record(member, "connection.retried", connection.name, deliveries=count)
        hints.changed(connection.org_id, "connection")
    return count


@transaction.atomic
def remove_connection(member: Member, connection: Connection) -> None:
    """Its sessions stay, for those whose right to read them needs no word from the platform."""
    check_admin(member, "manage connections")
    for chat in connection.chats.select_related("place"):
        chats.detach(chat.place)
    audit.record(member, "connection.removed", connection.name)
    hints.changed(connection.org_id, "connection")
    adapters.forget(connection)
    connection.delete()
    transaction.on_commit(runner.poke)
