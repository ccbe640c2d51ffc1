"""Registering, changing and removing MCP servers, and who may do what with one."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from pydantic import Field

from agents import named, placement
from agents.mcp import catalogue, credentials, enabling, tokens, upstream
from agents.mcp.models import ENABLE, MANAGE, SEE, Authorisation, McpServer
from core import outbound
from core.api import Body
from core.errors import Conflict, Forbidden, Invalid, check_fields, get_or_refuse
from orgs import audit, grants, hints, secrets
from orgs.access import check_may_act
from orgs.grants import Holders
from orgs.models import Group, Member

MAX_SERVERS = 200
MAX_ARGUMENTS = 200
PERMISSIONS = {"see": SEE, "enable": ENABLE, "manage": MANAGE}
OAUTH_FIELDS = ("oauth", "client_id", "client_secret", "scopes")
DESTINATION = {"url", "machine", "command", "args"}
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
OWN_HEADERS = {"host", "accept", "connection", "content-length", "content-type"}
OWN_HEADERS |= {"accept-encoding", "transfer-encoding", "mcp-session-id", "mcp-protocol-version"}


class Access(Body):
    """A part that is left out stays as it is. Admins have all three."""

    see: Holders = Holders()
    enable: Holders = Field(Holders(), description="They enable it for agents that they edit.")
    manage: Holders = Field(Holders(), description="They change, test and enable it.")


def access_server(member: Member, name: str) -> McpServer:
    rows = McpServer.objects.visible_to(member).select_related("machine", "org")
    server: McpServer = get_or_refuse(rows, name=name)
    return server


@transaction.atomic
def create_server(member: Member, values: dict[str, Any]) -> McpServer:
    check_may_act(member, "add an MCP server")
    if McpServer.objects.filter(org=member.org, removed_at=None).count() >= MAX_SERVERS:
        raise Invalid(f"An organisation may have {MAX_SERVERS} MCP servers.")
    server = store(member, McpServer(org=member.org, created_by=member.user), values)
    grants.assign(member, MANAGE, server, Holders(people=[member.user.email]), "name")
    grants.assign(member, SEE, server, Holders(groups=[Group.EVERYONE]), "name")
    return server


@transaction.atomic
def update_server(member: Member, server: McpServer, values: dict[str, Any]) -> McpServer:
    server.check_manager(member)
    named.lock(server)
    return store(member, server, values)


def store(member: Member, server: McpServer, values: dict[str, Any]) -> McpServer:
    """`values` may name, as `awaited`, secrets that are to be given later."""
    is_new, before = server._state.adding, McpServer(**snapshot(server))
    awaited = values.pop("awaited", ())
    given = lift_secrets(server, values) | values.pop("secrets", {})
    client_secret = values.pop("client_secret", None)
    changes = audit.assign(server, values)
    check_transport(server)
    # An address or a command may hold a key that we did not recognise, and admins read the log.
    changes |= dict.fromkeys(changes.keys() & {"url", "command", "args"}, "set")
    has_moved = assign_secrets(server, before, given, awaited)
    changes["secrets"] = secret_changes(server, before)
    if client_secret is None:
        client_secret = "" if has_moved else before.client_secret
    if client_secret != before.client_secret:
        server.sealed_client_secret = secrets.seal({"value": client_secret})
        changes["client_secret"] = "set" if client_secret else "removed"
    changes = {name: change for name, change in changes.items() if change}
    if server.machine and (changes.keys() & {*DESTINATION, "secrets"} or is_stranded(server)):
        placement.check_may_use(member, server.machine)  # A variable can run code too.
        server.placed_by = member.user
    if has_moved or changes.keys() & DESTINATION:
        server.generation += 1
    if has_moved or changes.keys() & {*DESTINATION, *OAUTH_FIELDS, "secrets"}:
        server.tested_at, server.testing_until, server.problem = None, None, ""
    check_name(server)
    server.save()
    if not is_new:
        follow_changes(server, before, changes)
    if changes:
        verb = "created" if is_new else "changed"
        audit.record(member, f"mcp_server.{verb}", server.name, **changes)
    hints.changed(server.org_id, "mcp")
    return server


def snapshot(server: McpServer) -> dict[str, Any]:
    return {field.attname: getattr(server, field.attname) for field in server._meta.fields}


def is_stranded(server: McpServer) -> bool:
    assert server.machine
    return not (server._state.adding or placement.still_holds(server.machine, server.placed_by_id))


def lift_secrets(server: McpServer, values: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, str] = {}
    if "url" in values:
        values["url"] = credentials.lift_from_url(values["url"].strip(), found)
    if values.keys() & {"command", "args"}:
        words = [values.get("command", server.command), *values.get("args", server.args)]
        values["command"], *values["args"] = credentials.lift_from_command(words, found)
    return found


def check_transport(server: McpServer) -> None:
    if bool(server.url) == bool(server.command or server.args):
        raise Invalid("Give either an address or a command.", "url")
    if server.url:
        if server.machine_id:
            raise Invalid("Only a command runs on a machine.", "machine")
        return
    if not server.command.strip():
        raise Invalid("Give the program to run.", "command")
    if server.machine_id is None:
        raise Invalid("Choose the machine that is to run this command.", "machine")
    if server.oauth:
        raise Invalid("OAuth is only for a server with an address.", "oauth")
    is_plain = all("\0" not in word and len(word) <= named.MAX_VALUE_CHARS for word in server.args)
    if len(server.args) > MAX_ARGUMENTS or not is_plain:
        limits = f"{MAX_ARGUMENTS} arguments of {named.MAX_VALUE_CHARS:,} characters"
        raise Invalid(f"A command may have {limits}, without NUL.", "command")


def recipient(server: McpServer, values: dict[str, str]) -> object:
    """Who would be given these secrets."""
    if not server.url:
        return server.machine_id
    try:
        return outbound.origin(credentials.fill(server.url, values))
    except Invalid as refusal:
        check_placeholders(server, values)
        raise Invalid(str(refusal), "url") from None


def assign_secrets(
    server: McpServer, before: McpServer, given: named.SecretChanges, awaited: Iterable[str] = ()
) -> bool:
    """Secrets do not follow a server to another origin or machine, where they could be read.

    Returns whether it has moved so.
    """
    old = secrets.unseal(before.sealed_secrets)
    new = {name.strip(): value.strip() for name, value in given.items() if value is not None}
    # One that has left the address would pass for a header, and those differ by more than case.
    unused = set(placeholders(before)) - set(placeholders(server)) if before.url else set()
    gone = {*given, *new, *unused}
    fold = str.lower if server.url else str
    kept = {name: value for name, value in old.items() if fold(name) not in map(fold, gone)}
    has_moved = recipient(server, kept | new) != recipient(before, old)
    values = new if has_moved else kept | new
    check_placeholders(server, dict.fromkeys(awaited, "") | values)
    if server.url:
        check_headers(values)
    else:
        named.check_variables(values, "secrets")
    if values != old:
        server.sealed_secrets = secrets.seal(values)
    return has_moved


def secret_changes(server: McpServer, before: McpServer) -> dict[str, str]:
    old, new = secrets.unseal(before.sealed_secrets), secrets.unseal(server.sealed_secrets)
    changed = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
    return {name: "set" if name in new else "removed" for name in changed}


def placeholders(server: McpServer) -> list[str]:
    return credentials.PLACEHOLDER.findall(" ".join([server.url, server.command, *server.args]))


def check_placeholders(server: McpServer, values: dict[str, str]) -> None:
    if missing := [name for name in placeholders(server) if name not in values]:
        raise Invalid(f"Give a secret named {missing[0]}, for ${{{missing[0]}}}.", "secrets")


def check_headers(headers: dict[str, str]) -> None:
    if len(headers) > named.MAX_VARIABLES:
        raise Invalid(f"There may be at most {named.MAX_VARIABLES}.", "secrets")
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise Invalid("A header's name is one word, such as Authorization.", "secrets")
        if name.lower() in OWN_HEADERS:
            raise Invalid(f"The gateway sets {name} itself.", "secrets")
        if not (value.isascii() and value.isprintable() and len(value) <= named.MAX_VALUE_CHARS):
            limit = f"at most {named.MAX_VALUE_CHARS:,} characters"
            raise Invalid(f"{name} must be one line of ASCII, of {limit}.", "secrets")


def check_name(server: McpServer) -> None:
    check_fields(server)
    others = McpServer.objects.filter(org=server.org_id, removed_at=None).exclude(pk=server.pk)
    if others.filter(name__iexact=server.name).exists():
        raise Conflict(f"The name {server.name} is taken by another MCP server.", "name")


def follow_changes(server: McpServer, before: McpServer, changes: dict[str, Any]) -> None:
    if server.generation != before.generation or changes.keys() & OAUTH_FIELDS:
        forget_sign_in(server)
    if server.generation != before.generation or "secrets" in changes:
        transaction.on_commit(lambda: upstream.stop(before))
    if "name" in changes:
        catalogue.rename_tools(server)
    if changes.keys() & {"name", "description"}:
        enabling.announce(server, server.enablements.values("agent"))


def forget_sign_in(server: McpServer) -> None:
    Authorisation.objects.filter(server=server).delete()
    server.sign_ins.all().delete()


def disconnect_accounts_of(instance: Member, **signal: Any) -> None:
    """Agents must not go on acting as somebody who has left."""
    given = {"authorisation__given_by": instance.user_id, "org": instance.org_id}
    for server in McpServer.objects.filter(**given):
        forget_sign_in(server)
        McpServer.objects.filter(pk=server.pk).update(problem=tokens.NOT_CONNECTED)
        why = f"{instance.user.email} left."
        audit.record_as("system", instance.org, "mcp_server.disconnected", server.name, reason=why)
        transaction.on_commit(partial(upstream.stop, server))


def access_of(server: McpServer) -> Access:
    given = grants.listed(McpServer, [server.pk])
    return Access(**{part: given[server.pk, name] for part, name in PERMISSIONS.items()})


@transaction.atomic
def change_access(member: Member, server: McpServer, wanted: Access) -> None:
    """Whoever loses the right to enable it also loses it for the agents that they gave it to."""
    server.check_manager(member)
    enablers = Member.objects.visible_to(member).filter(
        user__in=server.enablements.values("enabled_by")
    )
    entitled = [person for person in enablers if enabling.may_enable(person, server)]
    changes = {
        part: grants.assign(member, PERMISSIONS[part], server, getattr(wanted, part), part)
        for part in sorted(wanted.model_fields_set)
    }
    if changes := {part: change for part, change in changes.items() if change}:
        audit.record(member, "mcp_server.access_changed", server.name, **changes)
        hints.changed(server.org_id, "mcp")
    for person in entitled:
        if not enabling.may_enable(person, server):
            for enablement in server.enablements.filter(enabled_by=person.user_id):
                enabling.withdraw(member, enablement)


@transaction.atomic
def remove_server(member: Member, server: McpServer) -> None:
    if not server.is_overseen_by(member):
        raise Forbidden(
            f"Only its managers, its machine's owner or an admin can remove {server.name}."
        )
    enabling.announce(server, server.enablements.values("agent"))
    server.enablements.all().delete()
    server.tools.all().delete()
    forget_sign_in(server)
    McpServer.objects.filter(pk=server.pk).update(
        removed_at=timezone.now(),
        generation=F("generation") + 1,
        args=[],
        **dict.fromkeys(("sealed_secrets", "sealed_client_secret", "url", "problem"), ""),
    )
    audit.record(member, "mcp_server.removed", server.name)
    transaction.on_commit(lambda: upstream.stop(server))
