from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router
from ninja.security import HttpBearer
from pydantic import BaseModel

from core.api import Body, Page, Paging, paged
from core.errors import NotFound
from orgs import accounts, audit_api, members, people_api, sign_in_api
from orgs.access import ApiRequest, note_visit
from orgs.models import ApiToken, Member, Organisation, RoleName

router = Router(tags=["Organisation"])
for part in (people_api, sign_in_api, audit_api):
    router.add_router("", part.router)


class TokenAuth(HttpBearer):
    """Never cookies: ninja exempts its views from the CSRF check."""

    def authenticate(self, request: HttpRequest, token: str) -> Member | None:
        member = accounts.member_for_token(token)
        org = request.resolver_match.kwargs.get("org") if request.resolver_match else None
        if member and org not in (None, member.org.slug):
            raise NotFound("There is no such organisation, or this token is not for it.")
        if member:
            note_visit(member)
        return member


class MemberOut(BaseModel):
    email: str
    name: str
    role: str
    org: str
    email_verified: bool


class NewMember(Body):
    email: str
    role: RoleName = "member"


class AddedMember(MemberOut):
    sign_in_link: str | None


class RoleChange(Body):
    role: RoleName


def show_member(member: Member) -> MemberOut:
    user = member.user
    return MemberOut(
        email=user.email,
        name=user.name,
        role=member.role,
        org=member.org.slug,
        email_verified=user.email_verified,
    )


@router.get("members", response=Page[MemberOut])
def list_members(request: ApiRequest, paging: Query[Paging]) -> Page[MemberOut]:
    return paged(Member.objects.visible_to(request.auth), paging, show_member)


@router.post("members", response={201: AddedMember})
def add_member(request: ApiRequest, body: NewMember) -> AddedMember:
    member = members.add_member(request.auth, body.email, body.role)
    link = accounts.invite(request.auth, member) if accounts.is_unclaimed(member) else None
    return AddedMember(**dict(show_member(member)), sign_in_link=link)


@router.get("members/{email}", response=MemberOut)
def get_member(request: ApiRequest, email: str) -> MemberOut:
    return show_member(members.access_member(request.auth, email))


@router.patch("members/{email}", response=MemberOut)
def change_role(request: ApiRequest, email: str, body: RoleChange) -> MemberOut:
    member = members.access_member(request.auth, email)
    return show_member(members.change_role(request.auth, member, body.role))


@router.delete("members/{email}", response={204: None})
def remove_member(request: ApiRequest, email: str) -> None:
    members.remove_member(request.auth, members.access_member(request.auth, email))


class TokenOut(BaseModel):
    id: int
    name: str
    created_at: datetime
    used_at: datetime | None


class NewToken(Body):
    name: str


class CreatedToken(TokenOut):
    token: str


def show_token(token: ApiToken) -> TokenOut:
    return TokenOut.model_validate(token, from_attributes=True)


@router.get("tokens", response=Page[TokenOut])
def list_tokens(request: ApiRequest, paging: Query[Paging]) -> Page[TokenOut]:
    return paged(request.auth.tokens.all(), paging, show_token)


@router.post("tokens", response={201: CreatedToken})
def create_token(request: ApiRequest, body: NewToken) -> CreatedToken:
    token, value = accounts.create_token(request.auth, body.name)
    return CreatedToken(**dict(show_token(token)), token=value)


@router.delete("tokens/{int:id}", response={204: None})
def revoke_token(request: ApiRequest, id: int) -> None:
    accounts.revoke_token(request.auth, id)


class Settings(Body):
    name: str = ""
    approval_seconds: int = 0
    reminder_seconds: int = 0
    silence_seconds: int = 0
    cancel_seconds: int = 0
    lease_seconds: int = 0
    idle_runtime_seconds: int = 0
    idle_worktree_seconds: int = 0
    max_hops: int = 0
    max_automatic_turns: int = 0
    transcript_days: int = 0
    file_days: int = 0
    screenshot_days: int = 0


def show_settings(org: Organisation) -> Settings:
    return Settings.model_validate(org, from_attributes=True)


@router.get("settings", response=Settings)
def get_settings(request: ApiRequest) -> Settings:
    return show_settings(request.auth.org)


@router.patch("settings", response=Settings)
def change_settings(request: ApiRequest, body: Settings) -> Settings:
    """Fields that are left out stay as they are."""
    return show_settings(members.update_org(request.auth, body.given()))


class OrgOut(BaseModel):
    slug: str
    name: str
    role: str


class NewOrg(Body):
    slug: str
    name: str = ""


def show_org(member: Member) -> OrgOut:
    return OrgOut(slug=member.org.slug, name=member.org.name, role=member.role)


@router.get("organisations", response=Page[OrgOut])
def list_organisations(request: ApiRequest, paging: Query[Paging]) -> Page[OrgOut]:
    """The caller's own. Each needs a token of its own."""
    return paged(request.auth.memberships(), paging, show_org)


@router.post("organisations", response={201: OrgOut})
def create_organisation(request: ApiRequest, body: NewOrg) -> OrgOut:
    """For owners of `default`. The caller owns the new one."""
    return show_org(members.create_org(request.auth, body.slug, body.name))


@router.post("leave", response={204: None})
def leave(request: ApiRequest) -> None:
    """Ends the caller's membership, and with it this token."""
    members.leave(request.auth)
