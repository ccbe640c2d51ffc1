"""Organisations and the people in them."""

from typing import Any

from django.db import transaction
from django.db.models import F

from core.errors import Conflict, Forbidden, Invalid, check_fields, get_or_refuse
from orgs import audit, grants, groups, hints
from orgs.access import check_admin
from orgs.models import Group, Member, Organisation, Role, SignInLink, User

DEFAULT_ORG = Organisation.DEFAULT
OPERATOR = "command line"


@transaction.atomic
def ensure_org(slug: str, name: str = "") -> Organisation:
    org = Organisation.objects.filter(slug=slug).first()
    if org is None:
        org = Organisation(slug=slug, name=name or ("My team" if slug == DEFAULT_ORG else slug))
        check_fields(org)
        org.save()
        groups.add(org, Group.EVERYONE)
    return org


@transaction.atomic
def create_org(actor: Member, slug: str, name: str) -> Member:
    """Returns the actor as its owner."""
    check_may_create_orgs(actor)
    if Organisation.objects.filter(slug__iexact=slug).exists():
        raise Conflict("Another organisation has this short name.", "slug")
    org = ensure_org(slug, name)
    audit.record(actor, "organisation.created", slug, name=org.name)
    return enrol(org, actor.user.email, Role.OWNER, by=actor.user.email)


@transaction.atomic
def update_org(actor: Member, values: dict[str, Any]) -> Organisation:
    check_admin(actor, "change the settings")
    org = actor.org
    changes = audit.assign(org, values)
    check_fields(org)
    if changes:
        org.save(update_fields=list(changes))
        audit.record(actor, "settings.changed", org.slug, **changes)
        hints.changed(org.pk, "settings")
    return org


def access_member(actor: Member, email: str) -> Member:
    return get_or_refuse(Member.objects.visible_to(actor), user__email=email.strip().lower())


def find_user(email: str) -> User | None:
    return User.objects.filter(email=email.strip().lower()).first()


def is_taken(email: str) -> bool:
    """An account that was never used, and is in no organisation, holds no address."""
    user = find_user(email)
    return user is not None and (
        user.last_login is not None or user.has_usable_password() or user.memberships.exists()
    )


def new_user(email: str, name: str = "", *, verified: bool = False) -> User:
    """For an address that is not taken."""
    user = find_user(email) or User(email=email.strip().lower())
    user.name, user.email_verified = name, verified
    user.set_unusable_password()
    check_fields(user)
    user.save()
    user.resets.all().delete()
    return user


@transaction.atomic
def enrol(org: Organisation, email: str, role: str, *, by: str, **how: str) -> Member:
    """Adds a member without asking who may. `by` and `how` are for the audit log."""
    user = find_user(email) or new_user(email)
    if org.members.filter(user=user).exists():
        raise Conflict(f"{user.email} is a member already.", "email")
    member = Member(org=org, user=user, role=role)
    check_fields(member)
    member.save()
    if org.departures.filter(user=user).delete()[0]:
        end_sign_ins(user)  # One that outlived the removal would open this organisation again.
    org.invitations.filter(email=user.email).delete()
    user.groups.add(groups.everyone(org).holder_id)
    audit.record_as(by, org, "member.added", user.email, role=role, **how)
    hints.changed(org.pk, "members")
    return member


@transaction.atomic
def add_member(actor: Member, email: str, role: str) -> Member:
    check_may_grant(actor, role)
    user = find_user(email)
    if user is None or not is_taken(email):
        new_user(email)
    # Whoever made the account elsewhere may hold it without owning the address.
    elif not actor.org.members.filter(user=user).exists() and (
        user.memberships.exists() or not actor.org.departures.filter(user=user).exists()
    ):
        raise Invalid("This address cannot be added directly. Send it an invitation.", "email")
    return enrol(actor.org, email, role, by=actor.user.email)


@transaction.atomic
def change_role(actor: Member, member: Member, role: str) -> Member:
    check_may_grant(actor, role)
    check_may_grant(actor, member.role)
    return set_role(member, role, by=actor.user.email)


@transaction.atomic
def set_role(member: Member, role: str, *, by: str) -> Member:
    if role != Role.OWNER:
        check_not_last_owner(member)
    if changes := audit.assign(member, {"role": role}):
        check_fields(member)
        member.save(update_fields=["role"])
        void_links_beyond_role(member)
        audit.record_as(by, member.org, "member.changed", member.user.email, **changes)
        hints.changed(member.org_id, "members")
        hints.access_changed(member.user_id)
    return member


def void_links_beyond_role(member: Member) -> None:
    """A link works only while whoever made it could make it again."""
    member.invitations.exclude(role__in=member.grantable_roles).delete()
    member.issued_links.exclude(member__role__in=member.grantable_roles).delete()
    if member.role == Role.OWNER:
        SignInLink.objects.filter(member=member, issuer__role=Role.ADMIN).delete()


@transaction.atomic
def remove_member(actor: Member, member: Member) -> None:
    check_may_grant(actor, member.role)
    end_membership(actor, member, "member.removed")


@transaction.atomic
def leave(member: Member) -> None:
    end_membership(member, member, "member.left")


def end_membership(actor: Member, member: Member, action: str) -> None:
    """Their tokens, their links and the invitations that they made go with the row."""
    check_not_last_owner(member)
    org, user = member.org, member.user
    lost = grants.revoke_all(org, user)
    audit.record(actor, action, user.email, role=member.role, **({"grants": lost} if lost else {}))
    user.groups.remove(*org.groups.values_list("holder", flat=True))
    org.departures.create(user=user)
    hints.changed(org.pk, "members")
    hints.access_changed(user.pk)
    member.delete()
    if not user.memberships.exists():
        user.resets.all().delete()
        end_sign_ins(user)


def end_sign_ins(user: User) -> None:
    User.objects.filter(pk=user.pk).update(sign_in_epoch=F("sign_in_epoch") + 1)
    user.refresh_from_db(fields=["sign_in_epoch"])
    hints.access_changed(user.pk)


def check_may_create_orgs(actor: Member) -> None:
    if not actor.may_create_orgs:
        raise Forbidden(
            "Only the operator, or an owner in the server's first organisation, can create another."
        )


def check_may_grant(actor: Member, role: str) -> None:
    check_admin(actor, "manage members")
    if role == Role.OWNER and actor.role != Role.OWNER:
        raise Forbidden("Only an owner can add, change or remove an owner.")


def check_not_last_owner(member: Member) -> None:
    owners = Member.objects.visible_to(member).filter(role=Role.OWNER)
    if list(owners.values_list("pk", flat=True)) == [member.pk]:
        raise Conflict("This is the last owner. Make someone else an owner first.")


def as_choices(member: Member) -> list[tuple[str, str]]:
    """Everyone in the organisation by their address, for a form that names people."""
    users = (row.user for row in Member.objects.visible_to(member).order_by("user__email"))
    return [(u.email, f"{u.name} ({u.email})" if u.name else u.email) for u in users]
