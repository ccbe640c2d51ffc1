"""People, groups, and the organisation's own settings."""

import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, create_model

from agentconsole.config.section import PEOPLE, Applying, Part, Section, Values, fields_of
from core.api import Body
from core.errors import Conflict
from orgs import accounts, api, groups, members
from orgs.grants import Holders
from orgs.models import Group, Member, Organisation, Role, RoleName, User

Email = Annotated[str, AfterValidator(lambda email: email.strip().lower())]
Emails = Annotated[list[Email], AfterValidator(lambda emails: sorted(set(emails)))]
# Addresses and groups in one list.
Name = Annotated[str, AfterValidator(lambda name: name.strip().lower() if "@" in name else name)]
Names = Annotated[list[Name], AfterValidator(lambda names: sorted(set(names)))]


class Person(Body):
    email: Email
    role: RoleName = "member"


class Team(Body):
    name: str
    members: Emails = []


# Not its name, which like its slug says which organisation it is.
DEFAULTS: dict[str, Any] = {
    name: (int, getattr(Organisation(), name))
    for name in api.Settings.model_fields
    if name != "name"
}
Settings = create_model("Settings", __base__=Body, **DEFAULTS)


def names_of(holders: Holders) -> list[str]:
    return [name for name in holders.people + holders.groups if name != members.OPERATOR]


def holders_of(names: list[str]) -> Holders:
    people = [name for name in names if "@" in name]
    return Holders(people=people, groups=[name for name in names if name not in people])


def whoever_applies(member: Member) -> list[str]:
    """The organisation's owners stand in for the command line, or failing them its admins."""
    if not member.is_operator:
        return [member.user.email]
    others = Member.objects.visible_to(member).exclude(pk=member.pk)
    chosen = others.filter(role=Role.OWNER) or others.filter(role=Role.ADMIN)
    return [each.user.email for each in chosen]


def save_person(applying: Applying, person: Member | None, values: Values) -> Member:
    actor, email, role = applying.member, applying.given["email"], values.get("role", Role.MEMBER)
    if person is None:
        command = shlex.join(["agentconsole", "add-user", email, "--org", actor.org.slug])
        how = f" For a link, run: {command}" if actor.is_operator else ""
        applying.notes.append(f"{email} is new here, and needs a sign-in link or a provider.{how}")
        return (
            admit(actor, email, role)
            if actor.is_operator
            else members.add_member(actor, email, role)
        )
    if actor.is_operator:
        return members.set_role(person, role, by=members.OPERATOR)
    return members.change_role(actor, person, role)


def admit(operator: Member, email: str, role: str) -> Member:
    try:
        return accounts.find_or_enrol(operator.org, email, role)
    except Conflict:
        raise Conflict(
            "Whoever uses this account has not proved that the address is theirs. Have an admin "
            f"invite them, or first run `add-user --org {operator.org.slug} --reclaim` for them."
        ) from None


def show_group(member: Member, group: Group) -> Values:
    people = User.objects.filter(groups=group.holder_id, is_active=True)
    return {"name": group.name, "members": [user.email for user in people]}


def save_group(applying: Applying, group: Group | None, values: Values) -> Group:
    if group is None:
        return groups.create_group(applying.member, values["name"], values.get("members", ()))
    return groups.update_group(applying.member, group, values)


SECTIONS = [
    Part(
        of="",
        key="settings",
        order=PEOPLE,
        shape=Settings,
        show=lambda member, org: fields_of(org, Settings),
        save=lambda applying, org, values: members.update_org(applying.member, values),
    ),
    Section(
        key="people",
        noun="person",
        order=PEOPLE + 10,
        entry=Person,
        identity=("email",),
        rows=lambda member: Member.objects.visible_to(member).exclude(user__email=members.OPERATOR),
        show=lambda member, person: {"email": person.user.email, "role": person.role},
        save=save_person,
        rank=lambda person: person.get("role") != Role.OWNER,  # The last owner cannot step down.
        is_needed=lambda person, named: person["email"] in named,
    ),
    Section(
        key="groups",
        noun="group",
        order=PEOPLE + 20,
        entry=Team,
        rows=lambda member: Group.objects.visible_to(member).exclude(name=Group.EVERYONE),
        show=show_group,
        save=save_group,
    ),
]
