"""The Members tab."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from core.errors import get_or_refuse
from core.pages import done, filtered, page
from orgs import accounts, groups, members
from orgs.access import member_view
from orgs.models import Group, Member


def members_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    found = Member.objects.visible_to(member).order_by("user__email")
    found = filtered(request, found, "user__email", "user__name")
    people = groups.people_by_group(member.org)
    joined: dict[int, list[Group]] = {}
    for group in Group.objects.visible_to(member).exclude(name=Group.EVERYONE).order_by("name"):
        for user in people[group.pk]:
            joined.setdefault(user.pk, []).append(group)
    rows = [(row, joined.get(row.user_id, [])) for row in found]
    return page(request, "orgs/members.html", tab="members", rows=rows, **context)


def access_member(member: Member, member_id: int) -> Member:
    return get_or_refuse(Member.objects.visible_to(member), pk=member_id)


@member_view
@require_GET
def member_list(request: HttpRequest, member: Member) -> HttpResponse:
    return members_page(request, member)


@member_view
@require_POST
def new_link(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    invited = access_member(member, id)
    response = members_page(request, member, invited=invited, link=accounts.invite(member, invited))
    response["HX-Push-Url"] = "false"
    return response


@member_view
@require_POST
def change_role(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    changed = members.change_role(member, access_member(member, id), request.POST.get("role", ""))
    return done(request, f"{changed.user} is now {changed.role}.", member.org.url("members"))


@member_view
@require_POST
def remove_member(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    removed = access_member(member, id)
    members.remove_member(member, removed)
    return done(request, f"Removed {removed.user}.", member.org.url("members"))
