"""Ways in: one-time links, passwords and API tokens."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from core import rows
from core.errors import Conflict, Forbidden, Invalid, NotFound, check_fields, get_or_refuse
from orgs import audit, hints, members, secrets
from orgs.models import ApiToken, Member, Organisation, Role, SignInLink, User

LINK_LIFETIME = timedelta(days=7)
# Noting every use would make each read a write.
TOKEN_USE_PRECISION = timedelta(minutes=5)


@transaction.atomic
def new_link(org: Organisation, member: Member | None, issuer: Member | None = None) -> str:
    """Replaces any earlier link for the same member."""
    token = secrets.new_token("acl")
    SignInLink.objects.filter(org=org, member=member).delete()
    SignInLink.objects.create(
        org=org,
        member=member,
        issuer=issuer,
        digest=secrets.digest(token),
        expires_at=timezone.now() + LINK_LIFETIME,
    )
    # Looking among all routes would import every view, which doubles the time of `add-user`.
    return settings.PUBLIC_URL + reverse("link", "orgs.entrance_urls", [token])


def needs_first_owner(org: Organisation) -> bool:
    return not org.members.filter(role=Role.OWNER).exists()


def is_unclaimed(member: Member) -> bool:
    """Whether the account is still no more than an address that an admin typed."""
    user = member.user
    return user.last_login is None and not user.email_verified and user.memberships.count() == 1


@transaction.atomic
def invite(actor: Member, member: Member) -> str:
    members.check_may_grant(actor, member.role)
    # With a link to an account in use, an admin could read that person's direct conversations.
    if not is_unclaimed(member):
        raise Forbidden(
            f"Only {member.user.email} may open this account. For a new link, the operator runs "
            "`agentconsole add-user` with their address."
        )
    audit.record(actor, "member.invited", member.user.email)
    return new_link(member.org, member, actor)


def access_link(token: str) -> SignInLink:
    link = SignInLink.objects.filter(
        digest=secrets.digest(token), expires_at__gt=timezone.now()
    ).first()
    if link is None or (link.member is None and not needs_first_owner(link.org)):
        raise NotFound("This link has been used or has expired. Sign in, or ask for a new one.")
    return link


@transaction.atomic
def use_link(token: str) -> Member:
    link = access_link(token)
    if link.member is None:
        raise Invalid("This link creates the first owner.")
    link.delete()
    note_first_use(link.member.user)
    return link.member


def note_first_use(user: User) -> None:
    """The account is in use from now on, so no link that an admin may hold still opens it."""
    if User.objects.filter(pk=user.pk, last_login=None).update(last_login=timezone.now()):
        SignInLink.objects.filter(member__user=user, issuer__isnull=False).delete()


@transaction.atomic
def create_first_owner(token: str, email: str, password: str) -> Member:
    link = access_link(token)
    link.delete()
    if members.is_taken(email):
        raise Invalid(
            "This address has an account. Run `agentconsole add-user` with `--role owner` for it.",
            "email",
        )
    user = members.new_user(email, verified=True)  # Only the operator saw the link.
    owner = members.enrol(link.org, email, Role.OWNER, by=user.email)
    set_password(owner, password)
    return owner


@transaction.atomic
def set_password(member: Member, password: str, current: str | None = None) -> None:
    """`current` is None for someone who has just proved who they are by a one-time link."""
    user = member.user
    if current is not None and not user.check_password(current):
        raise Invalid("This is not your current password.", "current")
    store_password(user, password)
    audit.record_everywhere(user, "password.set")


def store_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), "password") from None
    user.set_password(password)
    user.save(update_fields=["password"])
    user.resets.all().delete()
    hints.access_changed(user.pk)  # Django ends the person's other sign-ins.


def reclaim(user: User, *, by: str) -> None:
    """Hands the account to the owner of its address. Whoever held it keeps no way in."""
    if user.last_login:
        audit.record_everywhere(user, "account.reclaimed", by=by)
    user.identities.all().delete()
    user.resets.all().delete()
    ApiToken.objects.filter(member__user=user).delete()
    SignInLink.objects.filter(member__user=user).delete()
    user.set_unusable_password()
    user.email_verified = True
    user.save(update_fields=["password", "email_verified"])
    hints.access_changed(user.pk)


@transaction.atomic
def rename(member: Member, name: str) -> None:
    if changes := audit.assign(member.user, {"name": name}):
        check_fields(member.user)
        member.user.save(update_fields=["name"])
        audit.record_everywhere(member.user, "account.renamed", **changes)


@transaction.atomic
def create_token(member: Member, name: str) -> tuple[ApiToken, str]:
    value = secrets.new_token("act")
    token = ApiToken(member=member, name=name, digest=secrets.digest(value))
    check_fields(token)
    token.save()
    note_first_use(member.user)
    audit.record(member, "token.created", name)
    return token, value


@transaction.atomic
def revoke_token(member: Member, token_id: int) -> None:
    token = get_or_refuse(member.tokens.all(), pk=token_id)
    audit.record(member, "token.revoked", token.name)
    token.delete()


@rows.prepared
def tokens_with(digest: str) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(digest=digest).select_related("member__user", "member__org")


def member_for_token(value: str) -> Member | None:
    token = next(iter(tokens_with(secrets.digest(value))), None)
    if token is None:
        return None
    now = timezone.now()
    if token.used_at is None or now - token.used_at > TOKEN_USE_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
    return token.member if token.member.user.is_active else None


@transaction.atomic
def admit(
    slug: str, email: str, role: str | None, *, as_token: bool, reclaiming: bool = False
) -> tuple[Member, str]:
    """For the operator: finds or adds the member, and makes a token or a link for them."""
    org = members.ensure_org(slug)
    member = find_or_enrol(org, email, role, reclaiming=reclaiming)
    if as_token:
        return member, create_token(member, members.OPERATOR)[1]
    audit.record_as(members.OPERATOR, org, "member.invited", member.user.email)
    return member, new_link(org, member)


def find_or_enrol(
    org: Organisation, email: str, role: str | None, *, reclaiming: bool = False
) -> Member:
    """On the operator's word, which counts as proof of a new address."""
    user = members.find_user(email) or members.new_user(email, verified=True)
    is_unused = user.last_login is None and not user.has_usable_password()
    if reclaiming or (is_unused and not user.email_verified):
        reclaim(user, by=members.OPERATOR)
    member = org.members.filter(user=user).first()
    if member is None:
        if not user.email_verified and not org.departures.filter(user=user).exists():
            raise Conflict(
                f"Whoever uses the account {user.email} has not proved that the address is theirs. "
                "Have an admin invite them, or add --reclaim, which first ends the account's "
                "password, sign-ins, tokens and linked identities."
            )
        member = members.enrol(org, email, role or Role.MEMBER, by=members.OPERATOR)
    elif role:
        members.set_role(member, role, by=members.OPERATOR)
    return member
