"""A stored version names things by their ids, so that it outlasts a new name.

Turning the ids back into names is also what keeps a private room from an editor who is not in it.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from django.db.models import QuerySet

from agentconsole.config.section import Values
from agentconsole.config.sections.places import known_places
from agents.mcp.models import McpServer
from agents.models import Agent, Machine, Named, Pool, Repository
from agents.skills.models import Library
from orgs.models import Group, Member

Table = Mapping[str, str]
LISTS = {"seats": "place", "mcp_servers": "server", "skills": "library"}


def known_to(member: Member) -> dict[str, QuerySet[Any]]:
    """An agent's editors see the name of whatever it has, but for places and other agents."""
    own = {"machine": Machine, "pool": Pool, "repository": Repository}
    own |= {"server": McpServer, "library": Library}
    rows = {kind: model._default_manager.filter(org=member.org_id) for kind, model in own.items()}
    return rows | {
        "place": known_places(member),
        "agent": Agent.objects.visible_to(member),
        "group": Group.objects.visible_to(member),
    }


def names(member: Member) -> dict[str, Table]:
    return {
        kind: {str(key): name for key, name in rows.values_list("pk", "name")}
        for kind, rows in known_to(member).items()
    }


def present_names(member: Member) -> dict[str, Table]:
    """Without what was removed, whose names are free again, and without people who have left."""
    emails = Member.objects.visible_to(member).values_list("user__email", flat=True)
    return {"person": {email: email for email in emails}} | {
        kind: {str(key): name for key, name in present(rows).values_list("pk", "name")}
        for kind, rows in known_to(member).items()
    }


def ids(member: Member) -> dict[str, Table]:
    tables = present_names(member).items()
    return {kind: {name: key for key, name in table.items()} for kind, table in tables}


def present(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(removed_at=None) if issubclass(rows.model, Named) else rows


def translated(entry: Values, tables: Mapping[str, Table]) -> Values:
    """One way or the other. What a table lacks is left out."""
    entry = deepcopy(entry)
    for kind in entry.keys() & {"machine", "pool", "repository"}:
        put(entry, kind, tables[kind].get(entry[kind]))
    for key, kind in LISTS.items():
        table = tables[kind]
        items = [i | {kind: table[i[kind]]} for i in entry.get(key, ()) if i[kind] in table]
        if key != "skills":  # Their order decides between two skills of one name.
            items.sort(key=lambda item: item[kind])
        put(entry, key, items)
    access = entry.get("access", {})
    table, levels = tables["repository"], access.get("repositories", {}).items()
    put(access, "repositories", dict(sorted((table[r], v) for r, v in levels if r in table)))
    for key in access.keys() & {"callers", "callees"}:
        put(access[key], "agents", among(access[key].get("agents", []), tables["agent"]))
        put(access, key, access[key])
    for holders in (access.get("see", {}), access.get("use", {}), entry.get("contacts", {})):
        put(holders, "people", people_among(holders.get("people", []), tables))
        put(holders, "groups", among(holders.get("groups", []), tables["group"]))
    put(entry, "access", access)
    put(entry, "contacts", entry.get("contacts"))
    editors = entry["editors"]
    entry["editors"] = sorted(people_among(editors, tables) + among(editors, tables["group"]))
    return entry


def people_among(words: list[str], tables: Mapping[str, Table]) -> list[str]:
    """With no table of people, those who have left are kept."""
    return among(words, tables.get("person") or {word: word for word in words if "@" in word})


def among(words: list[str], table: Table) -> list[str]:
    return sorted(table[word] for word in words if word in table)


def put(values: Values, key: str, value: Any) -> None:
    """As in an export, what is empty is left out."""
    if value:
        values[key] = value
    else:
        values.pop(key, None)
