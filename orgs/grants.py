"""The only module that calls django-guardian.

Its listing shortcut honours global grants, which its object check does not. So lists and checks
both ask its tables here, in one way.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from django.contrib.auth import models as auth
from django.db.models import Model, Q, QuerySet
from guardian import shortcuts, utils
from guardian.ctypes import get_content_type
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase
from pydantic import Field

from core.api import Body
from core.errors import Invalid
from orgs.compiled import USER, Compiled, compiled
from orgs.models import Group, Member, Organisation, Role, User

M = TypeVar("M", bound=Model)


class Holders(Body):
    """Those to whom one permission is given."""

    people: list[str] = Field([], description="Email addresses.")
    groups: list[str] = Field([], description="Names. `everyone` is the whole organisation.")

    @property
    def names(self) -> list[str]:
        return [*map(label_of_group, self.groups), *self.people]


def label_of_group(name: str) -> str:
    return name if name == Group.EVERYONE else f"group {name}"


@cache
def tables(model: Any) -> tuple[Any, Any]:
    """The model's grants to people, and to groups."""
    people, groups = utils.get_user_obj_perms_model(model), utils.get_group_obj_perms_model(model)
    return people._default_manager, groups._default_manager


def held_by(user_id: int, model: type[Model], *permissions: str) -> Q:
    """Rows on which the user has any of these, whatever their role."""
    own, shared = (ids({USER: user_id}) for ids in held_ids(model, permissions))
    return Q(pk__in=own) | Q(pk__in=shared)


@cache
def held_ids(model: Any, permissions: tuple[str, ...]) -> tuple[Compiled, Compiled]:
    """In person, and through a group."""
    people, groups = (t.filter(permission__codename__in=permissions) for t in tables(model))
    own, shared = people.filter(user=USER), groups.filter(group__user=USER)
    return compiled(own.values("content_object")), compiled(shared.values("content_object"))


def granted(member: Member, permission: str, rows: QuerySet[M]) -> QuerySet[M]:
    """For a permission to act, which no grant gives to a viewer."""
    held = held_by(member.user_id, rows.model, permission)
    return rows.filter(held) if member.may_act else rows.none()


def has(member: Member, permission: str, row: Model) -> bool:
    return granted(member, permission, type(row)._default_manager.filter(pk=row.pk)).exists()


def acting_users(org_id: Any) -> QuerySet[User]:
    members = Member.objects.filter(org=org_id).exclude(role=Role.VIEWER)
    return User.objects.filter(is_active=True, pk__in=members.values("user"))


def holders(permission: str, row: Model, org_id: int) -> QuerySet[User]:
    """Those whose grant counts today, in person or through a group."""
    given = {"permission__codename": permission, "content_object": row.pk}
    people, groups = (table.filter(**given) for table in tables(type(row)))
    held = Q(pk__in=people.values("user")) | Q(pk__in=groups.values("group__user"))
    return acting_users(org_id).filter(held).order_by("email")


def held_by_anyone(org_id: int, model: type[Model], permission: str) -> Q:
    people, groups = (table.filter(permission__codename=permission) for table in tables(model))
    users = acting_users(org_id)
    own, shared = people.filter(user__in=users), groups.filter(group__user__in=users)
    return Q(pk__in=own.values("content_object")) | Q(pk__in=shared.values("content_object"))


def listed(model: type[Model], keys: Iterable[Any]) -> dict[tuple[Any, str], Holders]:
    """By a row's key and a permission, in two queries however many rows there are."""
    found: dict[tuple[Any, str], Holders] = defaultdict(Holders)
    people, groups = (table.filter(content_object__in=keys) for table in tables(model))
    for rows, column, part in (
        (people, "user__email", "people"),
        (groups, "group__team__name", "groups"),
    ):
        values = rows.order_by(column).values_list("content_object", "permission__codename", column)
        for key, permission, name in values:
            getattr(found[key, permission], part).append(name)
    return found


def assign(actor: Member, permission: str, row: Model, wanted: Holders, field: str) -> Any:
    """Gives the permission to these and nobody else. Describes any change for the audit log."""
    emails = {email.strip().lower() for email in wanted.people}
    members = Member.objects.visible_to(actor).filter(user__email__in=emails)
    groups = Group.objects.visible_to(actor).filter(name__in=wanted.groups)
    if unknown := sorted(emails - {member.user.email for member in members}):
        raise Invalid(f"{unknown[0][:100]} is not a member here.", field)
    if unknown := sorted(set(wanted.groups) - {group.name for group in groups}):
        raise Invalid(f"There is no group {unknown[0][:100]}.", field)
    before = listed(type(row), [row.pk])[row.pk, permission]
    for member in members if not permission.startswith("view_") else ():
        if not member.may_act and member.user.email not in before.people:
            raise Invalid(f"{member.user.email} is only a viewer. Change their role first.", field)
    after = Holders(people=sorted(emails), groups=sorted(set(wanted.groups)))
    if set(before.names) == set(after.names):
        return None
    stored = auth.Permission.objects.get(content_type=get_content_type(row), codename=permission)
    given = {"content_object": row, "permission": stored}
    to_people, to_groups = tables(type(row))
    for table in (to_people, to_groups) if before.names else ():
        table.filter(**given).delete()
    to_people.bulk_create(to_people.model(user=member.user, **given) for member in members)
    to_groups.bulk_create(to_groups.model(group_id=group.holder_id, **given) for group in groups)
    return {"from": before.names, "to": after.names}


def held_by_agent(agent_id: str, model: type[Model], *permissions: str) -> Q:
    """An agent is no user. It holds its grants through a Django group that bears its id."""
    held = tables(model)[1].filter(permission__codename__in=permissions, group__name=agent_id)
    return Q(pk__in=held.values("content_object"))


def agents_holding(permission: str, row: Model) -> Any:
    """Their ids, for a permission that only agents are given."""
    held = tables(type(row))[1].filter(permission__codename=permission, content_object=row.pk)
    return held.values("group__name")


def assign_to_agents(permission: str, row: Model, agent_ids: Iterable[str]) -> None:
    tables(type(row))[1].filter(permission__codename=permission, content_object=row.pk).delete()
    for agent_id in agent_ids:
        shortcuts.assign_perm(permission, auth.Group.objects.get_or_create(name=agent_id)[0], row)


def members_with_groups(actor: Member) -> list[tuple[Member, set[str]]]:
    names: dict[int, set[str]] = defaultdict(set)
    for user_id, name in Group.objects.visible_to(actor).values_list("holder__user", "name"):
        names[user_id].add(name)
    members = Member.objects.visible_to(actor).order_by("user__email")
    return [(member, names[member.user_id]) for member in members]


def why_held(member: Member, groups: set[str], given: Holders) -> str:
    """How the member comes to be among these, or ""."""
    if member.user.email in given.people:
        return "By name"
    shared = [name for name in given.groups if name in groups]
    if Group.EVERYONE in shared:
        return "Everyone"
    return f"In {shared[0]}" if shared else ""


def revoke_all(org: Organisation, holder: User | Group) -> list[str]:
    """Describes for the audit log what they held."""
    is_person = isinstance(holder, User)
    base = UserObjectPermissionBase if is_person else GroupObjectPermissionBase
    whose = {"user": holder} if is_person else {"group__team": holder}
    lost = []
    for model in (model for model in base.__subclasses__() if not model._meta.abstract):
        held = model.objects.filter(content_object__org=org, **whose)
        pairs = held.values_list("permission__codename", "content_object__name")
        lost += [f"{permission.replace('_', ' ')} {name}" for permission, name in pairs]
        held.delete()
    return sorted(lost)
