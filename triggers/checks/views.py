import json
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from agents import agents, permissions
from agents.models import Agent
from core.pages import done, form_view, page, stay
from orgs.access import member_view
from orgs.models import Member
from sessions.action_views import composed
from triggers import pages
from triggers.checks import checks, demands, forms, scripts
from triggers.checks.models import Check


def list_page(request: HttpRequest, member: Member, agent: Agent, **context: Any) -> HttpResponse:
    rows = checks.listed(member, agent.name).annotate(kept=Count("scripts")).order_by("name")
    context |= {"agent": agent, "manages": agent.is_managed_by(member), "rows": rows}
    return page(request, "checks/list.html", **context)


def tab_page(
    request: HttpRequest, member: Member, check: Check, tab: str, **context: Any
) -> HttpResponse:
    context |= {"check": check, "manages": check.is_managed_by(member), "tab": tab}
    return page(request, f"checks/{tab}.html", **context)


def overview_page(
    request: HttpRequest, member: Member, check: Check, secret: str = ""
) -> HttpResponse:
    context = {
        "shown": checks.settings_for(member, check),
        "schema": json.dumps(check.schema, indent=2, ensure_ascii=False),
        "may_use": permissions.may_use(member, check.agent),
        "secret": secret,
    }
    if check.is_managed_by(member):
        context["users"] = checks.users_of(check)
    return pages.showing(
        secret, tab_page(request, member, check, "overview", **context), check.path
    )


@member_view
@require_GET
def check_list(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return list_page(request, member, agents.access_agent(member, name))


@member_view
@form_view
def create(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        check = checks.create(member, values | {"agent": agent.name})
        if check.outbound_url:
            return overview_page(request, member, check, check.secret)
        return done(request, f"Added {check.name}.", check.path)

    agent = agents.access_managed(member, name)
    form = forms.CheckForm(request, member, agent)
    return form.submit(save) or page(
        request, "checks/new.html", agent=agent, manages=True, form=form
    )


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return overview_page(request, member, checks.access(member, name))


@member_view
@require_POST
def start(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    check = checks.access(member, name)
    text, file_ids, key = composed(request, member)
    result = demands.start_session(member, check.agent, text, demands.Demand(check), file_ids, key)
    return redirect(member.org.url("session", result.session_id))


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        had_address, changed = check.outbound_url, {key: values[key] for key in form.changed_data}
        saved = checks.change(member, checks.access(member, name), changed)
        if saved.outbound_url and not had_address:
            checks.renew_secret(member, saved)  # The page has not shown the one that it has.
            return overview_page(request, member, saved, saved.secret)
        return done(request, "Saved.", member.org.url("check-settings", saved.name))

    check = checks.access_managed(member, name)
    form = forms.CheckForm(request, member, check.agent, check)
    return form.submit(save) or tab_page(request, member, check, "settings", form=form)


@member_view
@form_view
def test(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def show(values: dict[str, Any]) -> HttpResponse:
        problems = demands.problems(check.schema, values["result"])
        return tab_page(request, member, check, "test", form=form, problems=problems, is_tried=True)

    check, form = checks.access_managed(member, name), forms.TestForm(request)
    return form.submit(show) or tab_page(request, member, check, "test", form=form)


@member_view
@require_POST
def renew_secret(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    checks.renew_secret(member, check := checks.access(member, name))
    return overview_page(request, member, check, check.secret)


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    checks.remove(member, check := checks.access(member, name))
    return done(request, f"Removed {name}.", member.org.url("checks", check.agent.name))


@member_view
@require_GET
def script_list(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    check = checks.access(member, name)
    return tab_page(request, member, check, "scripts", scripts=scripts.listed(member, check))


@member_view
@require_POST
def share_script(request: HttpRequest, member: Member, name: str, id: str) -> HttpResponse:
    is_shared = request.POST.get("is_shared") == "true"
    scripts.share(member, checks.access(member, name), id, is_shared=is_shared)
    return stay("It now serves everyone." if is_shared else "It serves only its asker again.")


@member_view
@require_POST
def forget_script(request: HttpRequest, member: Member, name: str, id: str) -> HttpResponse:
    scripts.forget(member, checks.access(member, name), id)
    return stay("Forgotten. The agent does the job next time.")
