"""Who is asking, and what their role lets them do."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from core import rows
from core.errors import Forbidden, NotFound
from core.pages import from_script, is_refresh
from orgs.models import Member

P = ParamSpec("P")
LAST_ORG_COOKIE = "agentconsole_org"
COOKIE_SECONDS = 365 * 86400
# Called before anything is looked up for a member, by upper layers that keep facts about them.
visit_hooks: dict[str, Callable[[Member], None]] = {}


class ApiRequest(HttpRequest):
    auth: Member


@rows.prepared
def members_of(slug: str, user_id: int) -> QuerySet[Member]:
    return Member.objects.active().filter(org__slug=slug, user=user_id)


def member_of(slug: str, user_id: int) -> Member | None:
    return next(iter(members_of(slug, user_id)), None)


def note_visit(member: Member) -> None:
    for hook in visit_hooks.values():
        hook(member)


def check_admin(member: Member, wish: str) -> None:
    if not member.is_admin:
        raise Forbidden(f"Only an admin or owner can {wish}.")


def check_may_act(member: Member, wish: str) -> None:
    if not member.may_act:
        raise Forbidden(f"A viewer cannot {wish}. Ask an admin for another role.")


def ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if from_script(request):
        # Reloading brings the browser back here for the page that it shows.
        return HttpResponse(status=401, headers={"HX-Refresh": "true"})
    return redirect(f"{reverse('sign-in')}?{urlencode({'next': request.get_full_path()})}")


def reload_at(request: HttpRequest, url: str) -> HttpResponse:
    """For leaving the organisation to which the shell and its socket belong."""
    return HttpResponse(headers={"HX-Redirect": url}) if from_script(request) else redirect(url)


def set_cookie(
    response: HttpResponseBase, name: str, value: str, seconds: int = COOKIE_SECONDS
) -> None:
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="Lax")


def member_view(
    view: Callable[Concatenate[HttpRequest, Member, P], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Gives the view the signed-in member of the organisation that its URL names."""

    @wraps(view)
    def wrapper(request: HttpRequest, org: str, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return ask_to_sign_in(request)
        member = member_of(org, request.user.pk)
        if member is None:
            raise NotFound("There is no such organisation, or you are not in it.")
        request.META["member"] = member  # For the shell around the page.
        note_visit(member)
        response = view(request, member, *args, **kwargs)
        # A tab that only keeps itself up to date is not being used.
        if request.COOKIES.get(LAST_ORG_COOKIE) != org and not is_refresh(request):
            set_cookie(response, LAST_ORG_COOKIE, org)
        return response

    return wrapper
