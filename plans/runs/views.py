"""Starting a run, and its page."""

import shlex
from typing import Any

from django.conf import settings
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from approvals import requests
from core.errors import Conflict, Forbidden, Invalid, NotFound
from core.pages import done, form_view, is_refresh, number, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member
from plans import plans, standing
from plans.engine.groups import commands_for
from plans.engine.models import Command
from plans.models import Plan
from plans.reading import read_whole
from plans.runs import progress, runs
from plans.runs.forms import RunForm, StartForm
from plans.runs.models import PlanRun, RunGroup
from plans.views import tab_page
from sessions import blocks
from sessions.models import Session

RUNS_SHOWN = 100
COMMANDS_SHOWN = 200
State, Step = PlanRun.State, RunGroup.State


@member_view
@require_GET
def run_list(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    plan = plans.access(member, name)
    rows = runs.listed(member).filter(plan=plan).order_by("-created_at")
    over = Count("groups", filter=Q(groups__state__in=RunGroup.OVER))
    rows = rows.annotate(over=over, total=Count("groups"), used=Sum("groups__tokens"))
    return tab_page(request, member, plan, "runs", runs=rows[:RUNS_SHOWN])


@member_view
@form_view
def start(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        return done(request, "Started.", runs.start(member, plan, values).path)

    plan = plans.access(member, name)
    check_may_act(member, "run a plan")
    form = StartForm(request, member, read_whole(plan.current).defaults, plan.repository_id)
    if form.is_bound and not form.agents:
        raise Forbidden("Only an editor of a coding agent can run a plan.")
    return form.submit(save) or tab_page(
        request, member, plan, "start", form=form, **outlook(plan, form)
    )


def outlook(plan: Plan, form: StartForm) -> dict[str, Any]:
    """What a run with the form's settings would do."""
    try:
        groups = standing.groups_of(plan, form["budget"].value())
    except (Conflict, Invalid) as refusal:
        return {"obstacle": str(refusal)}
    groups = groups[max(number(str(form["first_group"].value())), 1) - 1 :]
    commands: dict[str, tuple[str, int, Command]] = {}
    for group in groups:
        for kind, own in zip(
            ("Test", "Gate"), commands_for(group, form["testing"].value()), strict=True
        ):
            for command in own:
                commands.setdefault(command.text, (kind, group.number, command))
    return {
        "group_count": len(groups),
        "estimated": sum(group.tokens for group in groups),
        "commands": list(commands.values())[:COMMANDS_SHOWN],
        "unshown": max(len(commands) - COMMANDS_SHOWN, 0),
    }


@member_view
@require_GET
def run_page(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    return show(request, member, runs.access(member, id))


def show(request: HttpRequest, member: Member, run: PlanRun, **context: Any) -> HttpResponse:
    groups = list(run.groups.defer("sliced", "trial", "commands", "handoff", "handoff_data"))
    group = chosen_group(request, run, groups)
    readable = Session.objects.visible_to(member)
    session = readable.filter(pk=group.session_id).first() if group else None
    is_at_work = run.state == State.RUNNING and group and group.state not in RunGroup.OVER
    is_watching = session and request.GET.get("tab", "session" if is_at_work else "") == "session"
    if session and is_watching and not is_refresh(request):
        context["blocks"], context["older"] = blocks.page(session)
    card = run.card if run.card and run.card.state == "pending" else None
    return page(
        request,
        "plans/run.html",
        run=run,
        groups=groups,
        group=group and run.groups.defer("sliced").get(pk=group.pk),
        session=session,
        is_watching=is_watching,
        # The transcript has its own copy of a card.
        card=card
        and not (is_watching and session and card.session_id == session.pk)
        and requests.card(card),
        has_card=bool(card),
        waiting=progress.why_waiting(run),
        over=sum(each.state in RunGroup.OVER for each in groups),
        estimated=sum(each.estimated_tokens for each in groups if each.state != Step.SKIPPED),
        actual=sum(each.tokens for each in groups),
        scale=max(1, *(max(each.tokens, each.estimated_tokens) for each in groups)),
        sees_plan=Plan.objects.visible_to(member).filter(pk=run.plan_id).exists(),
        terminal_line=terminal_line(run),
        **context,
    )


def chosen_group(request: HttpRequest, run: PlanRun, groups: list[RunGroup]) -> RunGroup | None:
    """Unless the reader has picked one, or all, the page follows the run."""
    wanted = request.GET.get("group")
    if wanted == "all" or (wanted is None and run.state == State.FINISHED):
        return None
    if wanted is None:
        halted = (g for g in groups if g.number == run.halted_at and run.state != State.RUNNING)
        return next(halted, None) or next((g for g in groups if g.state not in RunGroup.OVER), None)
    if not 1 <= number(wanted) <= len(groups):
        raise NotFound("The run has no such group.")
    return groups[number(wanted) - 1]


def terminal_line(run: PlanRun) -> str:
    words = ["agentconsole", "plan", "run", run.plan.folder or ".", "--agent", run.agent.name]
    return shlex.join([*words, "--plan", run.plan.name, "--url", settings.PUBLIC_URL])


@member_view
@form_view
def edit(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        return done(request, "Saved.", runs.change(member, run, values).path)

    run = runs.access(member, id)
    form = RunForm(request, editing=vars(run))
    return form.submit(save) or show(request, member, run, form=form)


@member_view
@require_POST
def act(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    run = runs.access(member, id)
    match request.POST.get("do"):
        case "stop":
            runs.stop(member, run)
        case "resume" | "resolve" as wish:
            runs.go_on(member, run, agent_resolves=wish == "resolve")
        case "retry" | "afresh" as wish:
            runs.try_again(member, run, afresh=wish == "afresh")
        case _:
            raise Invalid("There is no such action.")
    return stay()


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    runs.delete(member, run := runs.access(member, id))
    sees_plan = Plan.objects.visible_to(member).filter(pk=run.plan_id).exists()
    url = member.org.url("plan-runs", run.plan.name) if sees_plan else member.org.url("plans")
    return done(request, "Deleted the run.", url)
