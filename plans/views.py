"""The list of plans, and adding, changing and removing one."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from core.pages import done, form_view, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member
from plans import plans
from plans.forms import PlanForm
from plans.models import Plan
from plans.runs import runs


def tab_page(
    request: HttpRequest, member: Member, plan: Plan, template: str, **context: Any
) -> HttpResponse:
    context |= {"plan": plan, "edition": plan.current, "manages": plan.is_managed_by(member)}
    gaps = sum(plan.current.summary.get("gaps", {}).values())
    return page(request, f"plans/{template}.html", gap_count=gaps, **context)


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    """An agent's editors follow its runs even of plans that are not shared with them."""
    rows = list(plans.listed(member).order_by("name"))
    recent = list(runs.listed(member).order_by("-created_at")[:200])
    last = {run.plan_id: run for run in reversed(recent)}
    others = [run for run in recent if run.plan not in rows][:20]
    listed = [(plan, last.get(plan.pk)) for plan in rows]
    return page(request, "plans/list.html", rows=listed, runs=others, **context)


@member_view
@require_GET
def plan_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        plan = plans.add(member, *form.split(values))
        return done(request, f"Added {plan.name}.", member.org.url("plan", plan.name))

    check_may_act(member, "add a plan")
    form = PlanForm(request, member)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values, upload = form.split(values)
        saved = plans.change(member, plans.access(member, name), values, upload)
        if not saved.is_managed_by(member):
            return done(request, "Saved.", member.org.url("plans"))
        url = member.org.url("plan" if upload else "plan-settings", saved.name)
        return done(request, "Saved.", url)

    plan = plans.access_managed(member, name)
    form = PlanForm(request, member, plan)
    return form.submit(save) or tab_page(request, member, plan, "settings", form=form)


@member_view
@require_POST
def refresh(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    has_changed = plans.refresh(member, plan := plans.access(member, name))
    commit = plan.current.commit[:7]
    return stay(f"Read it at {commit}." if has_changed else f"It is the same at {commit}.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    plans.remove(member, plans.access(member, name))
    return done(request, f"Removed {name}.", member.org.url("plans"))
