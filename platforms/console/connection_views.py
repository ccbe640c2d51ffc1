"""Admins' pages: connections, and the switch for each platform."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.db import transaction
from django.db.models import Count, Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string
from django.views.decorators.http import require_GET, require_POST

from core.errors import Invalid, Unavailable
from core.pages import Form, done, filtered, form_view, number, page, stay
from orgs.access import check_admin, member_view
from orgs.models import Member
from platforms import catalogue, chats, connections
from platforms.console import arranging, linking, overview
from platforms.console.connection_forms import ConnectionForm
from platforms.contract import Manifest, Traits
from platforms.models import Connection
from sessions.models import Seat

APP_NAME = "Agents"
SHOWN = 50


def manifest(traits: Traits, name: str, webhook_url: str) -> Manifest | None:
    return import_string(traits.manifest)(name, webhook_url) if traits.manifest else None


def frame(connection: Connection) -> dict[str, Any]:
    written = manifest(connection.traits, connection.bot_name, connection.webhook_url)
    return {"connection": connection, "manifest": written}


@contextmanager
def outages_in_the_form() -> Iterator[None]:
    try:
        yield
    except Unavailable as refusal:
        raise Invalid(str(refusal), refusal.field) from None


@member_view
@require_GET
def connection_list(request: HttpRequest, member: Member) -> HttpResponse:
    places = Count("chats", filter=Q(chats__partner=None, chats__is_gone=False))
    rows = filtered(request, overview.managed(member), "name", "platform")
    return page(
        request,
        "platforms/connections/list.html",
        connections=rows.annotate(place_count=places).order_by("name"),
        failing=overview.failing(member),
        platforms=sorted(catalogue.platforms().values(), key=lambda traits: traits.title),
        is_choosing=request.path == member.org.url("new-connection"),
    )


@member_view
@form_view
def create(request: HttpRequest, member: Member, platform: str) -> HttpResponse:
    @outages_in_the_form()
    def save(_: dict[str, Any]) -> HttpResponse:
        made = connections.create_connection(member, form.values() | {"platform": platform})
        return done(request, f"Added {made}.", member.org.url("connection", made.name))

    check_admin(member, "manage connections")
    traits = overview.find_platform(platform)
    form = ConnectionForm(request, member, traits, None)
    return form.submit(save) or page(
        request,
        "platforms/connections/new.html",
        form=form,
        traits=traits,
        steps=linking.steps(member, traits),
        manifest=manifest(traits, APP_NAME, ""),
    )


@member_view
@require_GET
def connection_page(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    connection = connections.access_connection(member, name)
    posts, events = overview.failures(connection)
    seats = Seat.objects.filter(agent__removed_at=None).select_related("agent")
    groups = arranging.visible_chats(member).filter(connection=connection, partner=None)
    groups = groups.prefetch_related(Prefetch("place__seats", seats))
    return page(
        request,
        "platforms/connections/overview.html",
        failed_posts=posts.order_by("-pk")[:SHOWN],
        failed_events=events.order_by("-pk")[:SHOWN],
        failed=posts.count() + events.count(),
        chats=groups.order_by("is_gone", "place__name")[:SHOWN],
        shown=SHOWN,
        linked=connection.accounts.linked().count(),
        **frame(connection),
    )


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    @outages_in_the_form()
    def save(_: dict[str, Any]) -> HttpResponse:
        # A copy, since a refusal leaves what was typed in it.
        copy = connections.access_connection(member, name)
        saved = connections.update_connection(member, copy, form.values())
        return done(request, "Saved.", member.org.url("connection", saved.name))

    connection = connections.access_connection(member, name)
    form = ConnectionForm(request, member, connection.traits, connection)
    return form.submit(save) or page(
        request, "platforms/connections/settings.html", form=form, **frame(connection)
    )


@member_view
@require_POST
def check(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    tested = connections.test_connection(member, connections.access_connection(member, name))
    failed = sum(not result["passed"] for result in tested.checks)
    return stay(f"{failed} of {len(tested.checks)} checks failed." if failed else "All is well.")


@member_view
@require_POST
def pause(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    connection, paused = connections.access_connection(member, name), "resume" not in request.POST
    connections.update_connection(member, connection, {"paused": paused})
    return stay("Paused." if paused else "Resumed.")


@member_view
@require_POST
def retry(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    post = number(request.POST["post"]) if "post" in request.POST else None
    count = connections.retry(member, connections.access_connection(member, name), post)
    return stay(f"Trying {count} again." if count else "Nothing has failed.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    connections.remove_connection(member, connections.access_connection(member, name))
    return done(request, f"Removed {name}.", member.org.url("connections"))


@member_view
@form_view
def platform_settings(request: HttpRequest, member: Member) -> HttpResponse:
    @transaction.atomic
    def save(values: dict[str, Any]) -> HttpResponse:
        for name, follows in values.items():
            chats.set_following(member, name, follows=follows)
        return done(request, "Saved.", request.path)

    check_admin(member, "change settings")
    fields = {
        name: forms.BooleanField(label=f"Visibility follows {traits.title}", required=False)
        for name, traits in catalogue.platforms().items()
    }
    unfollowed = overview.unfollowed(member)
    form = Form(request, editing={name: name not in unfollowed for name in fields}, fields=fields)
    return form.submit(save) or page(request, "platforms/connections/visibility.html", form=form)
