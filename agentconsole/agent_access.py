"""An agent's Access tab and its API: its permissions, together with the places that it is in."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET
from ninja import Router
from pydantic import BaseModel, Field

from agents import agents, permissions
from agents.agents import access_managed
from agents.forms import HoldersField
from agents.models import Agent, PlaceKind, Repository
from core.pages import Form, done, form_view, page, picker
from orgs.access import ApiRequest, member_view
from orgs.models import Member
from platforms.console import arranging
from platforms.models import Chat, Connection
from sessions import places
from sessions.models import Place

router = Router(tags=["Agents"])
ANY = "*"
PLACES = (
    (PlaceKind.DIRECT, "Direct conversations"),
    (PlaceKind.PRIVATE, "Private places"),
    (PlaceKind.PUBLIC, "Public places"),
    (PlaceKind.EXTERNAL, "External places"),
)


class Access(permissions.Access):
    rooms: list[str] = Field([], description="Rooms and chats where it is allowed by name.")


class RightsOut(BaseModel):
    """Each says why the person has that right, and is empty if they lack it."""

    email: str
    see: str
    use: str
    edit: str
    manage: str


class AccessOut(Access):
    effective: list[RightsOut]


def describe(member: Member, agent: Agent) -> Access:
    rooms = places.allowed_by_name(member, agent)
    return Access(**dict(permissions.describe(member, agent)), rooms=rooms)


@transaction.atomic
def change(member: Member, agent: Agent, wanted: Access) -> None:
    if "rooms" in wanted.model_fields_set:  # First, since an editor may be removing themselves.
        places.allow_by_name(member, agent, wanted.rooms)
        chosen = places.shared_places(member).filter(name__in=wanted.rooms)
        Chat.objects.filter(place__in=chosen).update(is_arranged=True)
    permissions.change(member, agent, wanted)


def show_access(member: Member, agent: Agent) -> AccessOut:
    access = describe(member, agent)
    effective = [
        RightsOut(email=rights.member.user.email, **vars(rights))
        for rights in permissions.explain(member, access)
    ]
    return AccessOut(**dict(access), effective=effective)


@router.get("agents/{name}/access", response=AccessOut)
def get_access(request: ApiRequest, name: str) -> AccessOut:
    """Agents and rooms that you cannot see are left out, and a change leaves them as they are."""
    return show_access(request.auth, agents.access_agent(request.auth, name))


@router.patch("agents/{name}/access", response=AccessOut)
def change_access(request: ApiRequest, name: str, body: Access) -> AccessOut:
    agent = agents.access_agent(request.auth, name)
    change(request.auth, agent, body)
    return show_access(request.auth, agent)


def named_places(member: Member) -> QuerySet[Place]:
    """Without strangers' direct chats, which the connection's settings govern."""
    return places.shared_places(member).filter(chat__partner=None)


def whereabouts(member: Member, agent: Agent) -> dict[str, Any]:
    seats = agent.seats.exclude(place__platform="").filter(place__chat__partner=None)
    chats = arranging.visible_chats(member).values("place")
    is_visible = Q(place__in=named_places(member)) | Q(place__in=chats)
    hidden = list(seats.exclude(is_visible).values_list("open_to_all", flat=True))
    return {
        "seats": seats.filter(is_visible).select_related("place").order_by("place__name"),
        "hidden_seats": len(hidden),
        "hidden_open": sum(hidden),
        "open_doors": Connection.objects.filter(stranger_agent=agent).order_by("name"),
    }


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agent = agents.access_agent(member, name)
    access = describe(member, agent)
    return page(
        request,
        "agents/access.html",
        agent=agent,
        manages=agent.is_managed_by(member),
        access=access,
        rights=permissions.explain(member, access),
        kinds=[label for kind, label in PLACES if kind in access.places],
        calls=permissions.explain_calls(member, agent),
        **whereabouts(member, agent),
    )


def access_form(request: HttpRequest, member: Member, agent: Agent) -> Form:
    access = describe(member, agent)
    others = Agent.objects.visible_to(member).as_choices()
    agent_choices = [(ANY, "Any agent"), *others]
    rooms = [(place.name, str(place)) for place in named_places(member)]
    managed = Repository.objects.managed_by(member).values_list("name", flat=True)
    repositories = [(name, name) for name in sorted({*managed, *access.repositories})]
    fields = {
        "see": HoldersField(member, "Who may see it", "So do admins, and those named below."),
        "use": HoldersField(member, "Who may use it"),
        "edit": HoldersField(member, "Who may edit it", "They also decide its approvals."),
        "places": picker("Where it may be used", PLACES),
        "rooms": picker("Also in these places", rooms, "Whatever their kind. It joins them."),
        "read": picker("It may check out", repositories),
        "write": picker("It may check out and push to", repositories),
        "callees": picker("It may call", agent_choices, "If they take its calls."),
        "callers": picker("It takes calls from", agent_choices, "If they may call it."),
    }
    stored = dict(access)
    for level in ("read", "write"):
        stored[level] = [name for name, given in access.repositories.items() if given == level]
    for part in ("callees", "callers"):
        stored[part] = stored[part].agents + [ANY] * stored[part].any
    return Form(request, editing=stored, fields=fields)


def as_access(values: dict[str, Any]) -> Access:
    levels = {name: level for level in ("read", "write") for name in values.pop(level)}
    for part in ("callees", "callers"):
        names = [name for name in values[part] if name != ANY]
        values[part] = permissions.Agents(any=ANY in values[part], agents=names)
    return Access(**values, repositories=levels)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        offered = set(named_places(member).values_list("name", flat=True))
        values["rooms"] += set(places.allowed_by_name(member, agent)) - offered
        change(member, agent, as_access(values))
        if Agent.objects.visible_to(member).filter(pk=agent.pk).exists():
            return done(request, "Saved.", member.org.url("agent-access", name))
        return done(request, f"Saved. You no longer see {name}.", member.org.url("agents"))

    agent = access_managed(member, name)
    form = access_form(request, member, agent)
    return form.submit(save) or page(
        request, "agents/access_form.html", agent=agent, form=form, manages=True
    )
