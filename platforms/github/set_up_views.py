"""The way to GitHub and back: make the app, store it, install it."""

import json
from dataclasses import asdict
from typing import Any

from csp.decorators import csp_replace
from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from agents.forms import CODE, optional
from agents.models import Agent
from core import outbound
from core.errors import NotFound, Unavailable, get_or_refuse
from core.pages import Form, done, form_view, page
from orgs.access import check_admin, member_view
from orgs.models import Member, check_name
from orgs.provider_views import leave
from platforms import connections
from platforms.github import TRAITS, set_up
from platforms.models import Connection

ERRAND = "github-app"


class AppForm(Form):
    owner = optional(
        "Organisation on GitHub",
        "The one that owns the repositories. Its members can then link their accounts. Leave it "
        "empty for your own: others can link only once you make the app public in its settings.",
        placeholder="acme",
        **CODE,
    )
    name = forms.CharField(
        max_length=64, validators=[check_name], help_text="Its places' names begin with it."
    )
    base_url = optional(
        "GitHub Enterprise address", "It cannot be changed later.", placeholder=TRAITS.base_url
    )

    def __init__(self, request: HttpRequest, member: Member) -> None:
        ways = [(Connection.Events.SOCKET, "Polling: needs no public address")]
        if not settings.PUBLIC_URL_IS_LOOPBACK:
            ways.insert(0, (Connection.Events.WEBHOOK, "Webhook: GitHub calls this server"))
        names = Agent.objects.visible_to(member).as_choices()
        fields = {
            "events": forms.ChoiceField(label="How events arrive", choices=ways),
            "default_agent": forms.ChoiceField(
                help_text="Joins a repository when a member first mentions the app there.",
                choices=[("", "None"), *names],
                required=False,
            ),
        }
        super().__init__(request, initial={"name": TRAITS.name}, fields=fields)


@member_view
@form_view
def new_app(request: HttpRequest, member: Member) -> HttpResponse:
    def send_off(values: dict[str, Any]) -> HttpResponse:
        plan = set_up.plan(member, values)
        request.session[ERRAND] = asdict(plan)
        context = {"url": plan.url, "manifest": json.dumps(set_up.manifest(member, plan))}
        # The policy also holds for GitHub's redirects, which may lead to a company's sign-in.
        targets = ["https:", "{}://{}:{}".format(*outbound.origin(plan.base_url))]
        response = page(request, "platforms/github/set_up_leaving.html", **context)
        csp_replace({"form-action": targets})(lambda request: response)(request)
        return response

    check_admin(member, "manage connections")
    form = AppForm(request, member)
    return form.submit(send_off) or page(request, "platforms/github/set_up_app.html", form=form)


@member_view
@require_GET
def app_made(request: HttpRequest, member: Member) -> HttpResponse:
    """The state shows that this browser asked, so nobody can slip an app of theirs in."""
    check_admin(member, "manage connections")
    kept = request.session.get(ERRAND)
    if not kept or (kept["state"], kept["org"]) != (request.GET.get("state"), member.org_id):
        raise NotFound("This set-up is finished, or did not start in this browser.")
    plan = set_up.Plan(**kept)
    try:
        if not plan.sealed:
            set_up.redeem(member, plan, request.GET.get("code", "")[:200])
            request.session[ERRAND] = asdict(plan)
            request.session.save()  # A response of 5xx would not save it.
        connection = set_up.connect(member, plan)
    except Unavailable as trouble:
        raise Unavailable(f"{trouble} Nothing is lost: reload this page to try again.") from None
    del request.session[ERRAND]
    return leave(request, TRAITS.title, set_up.install_url(connection))


@member_view
@require_GET
def installed(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    """Anyone could make up what GitHub adds to this address, so we ask it instead."""
    check_admin(member, "manage connections")
    ours = Connection.objects.visible_to(member).filter(platform=TRAITS.name)
    connection = connections.test_connection(member, get_or_refuse(ours, pk=id))
    count = connection.chats.filter(is_gone=False).count()
    toast = f"The app is on {count} {'repository' if count == 1 else 'repositories'}."
    return done(request, toast, member.org.url("connection", connection.name))
