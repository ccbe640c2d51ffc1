"""What people do with a run: start it, go on, try again, stop, change and delete it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import slugify

from agents import agents, repositories
from agents.models import Agent, Repository
from approvals import requests
from approvals.models import Approval
from core.errors import Conflict, Forbidden, Invalid, check_fields, get_or_refuse
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member
from plans.models import Plan
from plans.runs import cards, commands, landing, progress, records, script, working
from plans.runs.models import PlanRun, RunGroup
from sessions import calls, reach
from sessions.transcript import writing

State, Cause, Step = PlanRun.State, PlanRun.Cause, RunGroup.State
LIMITS = {"parallel": 8, "max_tries": 10, "max_tokens": 10**12}
CHANGEABLE = ("hitl", *LIMITS)
SETTINGS = ("budget", "testing", "first_group", *CHANGEABLE)


def listed(member: Member) -> QuerySet[PlanRun]:
    related = ("org", "plan", "agent__machine", "repository", "started_by", "card")
    return PlanRun.objects.visible_to(member).select_related(*related)


def access(member: Member, run_id: str) -> PlanRun:
    return get_or_refuse(listed(member), pk=run_id)


def check_settings(run: PlanRun) -> None:
    check_fields(run)
    for name, most in LIMITS.items():
        if (value := getattr(run, name)) is not None and not 1 <= value <= most:
            raise Invalid(f"Choose a number from 1 to {most:,}.", name)


def repository_for(plan: Plan, agent: Agent) -> Repository:
    repository = plan.repository or agent.repository
    if repository is None:
        raise Invalid(f"{agent.name} has no repository, and a run needs one to push to.", "agent")
    # The agent may have it under another name.
    where = (repository.url, repository.remote_id)
    same = (each for each in reach.of_agent(agent) if repositories.is_at(each, *where))
    repository = next(same, repository)
    if why := progress.obstacle(agent, repository):
        raise Conflict(why, "agent")
    return repository


def start(member: Member, plan: Plan, values: dict[str, Any]) -> PlanRun:
    """`values` has the `agent`'s name, any of SETTINGS, and perhaps `new_branch`."""
    check_may_act(member, "run a plan")
    agent = agents.access_agent(member, values["agent"])
    if not agent.is_edited_by(member):
        raise Forbidden(f"Only an editor of {agent.name} can run a plan with it.", "agent")
    run = PlanRun(org=member.org, plan=plan, edition=plan.current, agent=agent)
    run.repository, run.started_by = repository_for(plan, agent), member.user
    run.branch = f"plan/{slugify(plan.name) or 'run'}-{run.pk[:8]}"
    run.base_branch = plan.branch if plan.repository else ""
    for name in SETTINGS:
        if values.get(name) is not None:
            setattr(run, name, values[name])
    check_settings(run)
    earlier = None if run.first_group == 1 or values.get("new_branch") else last_like(member, run)
    groups = script.groups(run, earlier)
    check_groups(run, groups)
    if earlier:
        follow(earlier, run, groups)
    with transaction.atomic():
        get_or_refuse(Plan.objects.filter(removed_at=None).select_for_update(), pk=plan.pk)
        check_is_alone(run)
        run.save(force_insert=True)
        RunGroup.objects.bulk_create(groups)
        settings = {name: getattr(run, name) for name in SETTINGS}
        record(member, run, "started", agent=agent.name, **settings)
        progress.advance(run.pk)
    return access(member, run.pk)


def check_groups(run: PlanRun, groups: list[RunGroup]) -> None:
    if not groups:
        raise Invalid("The plan has no stories, so there is nothing to run.")
    if not 1 <= run.first_group <= len(groups):
        raise Invalid(f"With this budget the groups are 1 to {len(groups)}.", "first_group")
    for group in groups:
        if group.number < run.first_group:
            group.state = Step.SKIPPED
        elif any(len(each["command"]) > commands.MAX_CHARS for each in group.commands):
            most = f"{commands.MAX_CHARS:,} characters"
            raise Invalid(f"A command of group {group.number} has more than {most}.")


def last_like(member: Member, run: PlanRun) -> PlanRun | None:
    same = listed(member).filter(plan=run.plan_id, repository=run.repository_id)
    return same.exclude(commit="").order_by("created_at").last()


def follow(earlier: PlanRun, run: PlanRun, groups: list[RunGroup]) -> None:
    """One that begins part of the way in goes on from the last run's branch and handoffs."""
    run.branch, run.commit, run.gates = earlier.branch, earlier.commit, earlier.gates
    over = earlier.groups.filter(state__in=RunGroup.OVER).defer("sliced")
    before = {(group.number, group.title): group for group in over}
    for group in groups[: run.first_group - 1]:
        if same := before.get((group.number, group.title)):
            group.handoff, group.handoff_data = same.handoff, same.handoff_data


def check_is_alone(run: PlanRun) -> None:
    others = PlanRun.objects.under_way().filter(plan=run.plan_id).exclude(pk=run.pk)
    if other := others.filter(Q(agent=run.agent_id) | Q(branch=run.branch)).first():
        raise Conflict(f"The run {other.pk} of this plan is still {other.state}. Stop it first.")


def record(member: Member, run: PlanRun, verb: str, **about: Any) -> None:
    audit.record(member, f"plan.run_{verb}", run.plan.name, run=run.pk, **about)
    hints.changed(run.org_id, "plan")


@contextmanager
def driving(member: Member, run: PlanRun) -> Iterator[PlanRun]:
    """The run as it is now. Afterwards it takes its next step, and `run` is read again."""
    access(member, run.pk)
    check_may_act(member, "work with a run")
    with records.locked(run.pk) as current:
        progress.follow_card(current)
        yield current
        progress.catch_up(current)
    run.refresh_from_db()


def set_values(member: Member, run: PlanRun, values: dict[str, Any]) -> None:
    if changes := audit.assign(run, {n: values[n] for n in CHANGEABLE if n in values}):
        check_settings(run)
        run.save(update_fields=CHANGEABLE)
        records.update(run, version=run.version + 1)
        record(member, run, "changed", **changes)


def change(member: Member, run: PlanRun, values: dict[str, Any]) -> PlanRun:
    """`values` has any of CHANGEABLE. They hold from its next step."""
    with driving(member, run) as current:
        set_values(member, current, values)
    return run


def check_can_resume(run: PlanRun) -> None:
    if why := progress.obstacle(run.agent, run.repository):
        raise Conflict(why)
    check_is_alone(run)


def go_on(member: Member, run: PlanRun, *, agent_resolves: bool = False) -> PlanRun:
    """After a pause or a stop. It approves no commands: for those it brings the card back."""
    with driving(member, run) as current:
        if not current.can_go_on:
            way = " Try again instead." if current.can_try_again else ""
            raise Conflict(f"This run is {current.state}, not paused or stopped.{way}")
        check_can_resume(current)
        card, cause = current.card, current.cause
        if card and cause == Cause.COMMANDS:
            raise Conflict(f"Its commands must be approved first, on the card {card.pk}.")
        record(member, current, "resumed")
        is_allowed = cause == Cause.HANDOFF or agent_resolves
        if card and is_allowed and card.expires_at > timezone.now():
            current.card = requests.decide(member, card.pk, Approval.Decision.ALLOW_ONCE)
        else:
            cards.withdraw(current, f"{member.user} let the run go on.")
            progress.resume(current, agent_resolves=agent_resolves)
    return run


def try_again(member: Member, run: PlanRun, *, afresh: bool = False) -> PlanRun:
    """After a failure, with as many tries as at first. `afresh` gives the group a new session."""
    with driving(member, run) as current:
        if not (current.can_try_again or (afresh and current.can_go_on)):
            raise Conflict(f"This run is {current.state}. Only one that has failed is tried again.")
        check_can_resume(current)
        cards.withdraw(current, f"{member.user} had the group tried again.")
        groups = records.unfinished(current)
        if afresh and groups:
            group = next((g for g in groups if g.number == current.halted_at), groups[0])
            stop_group(group, str(member.user))
            working.begin_afresh(group)
        record(member, current, "retried", afresh=afresh)
        progress.resume(current)
    return run


def stop(member: Member, run: PlanRun) -> PlanRun:
    """Its sessions keep their worktrees, so it can go on later. A failed run stays failed."""
    with driving(member, run) as current:
        if not current.can_stop:
            raise Conflict(f"This run is {current.state} already.")
        cards.withdraw(current, f"{member.user} stopped the run.")
        for group in records.unfinished(current):
            stop_group(group, str(member.user))
        if current.is_under_way:
            detail = f"Stopped by {member.user}."
            records.update(current, state=State.STOPPED, cause="", detail=detail)
        record(member, current, "stopped")
    return run


def stop_group(group: RunGroup, by: str) -> None:
    landing.cancel(group)
    if group.session and group.state == Step.WORKING:
        with writing(group.session.pk) as transcript:
            calls.stop_everything(transcript, by)
        records.update(group, state=Step.WAITING)


def delete(member: Member, run: PlanRun) -> None:
    """Its sessions and its branch stay."""
    access(member, run.pk)
    check_may_act(member, "delete a run")
    with records.locked(run.pk) as current:
        if current.is_under_way:
            raise Conflict("This run is still under way. Stop it first.")
        for group in records.unfinished(current):
            stop_group(group, str(member.user))
        record(member, current, "deleted")
        current.delete()


def check_none_under_way(plan: Plan, **signal: Any) -> None:
    if plan.runs.filter(state__in=PlanRun.UNDER_WAY).exists():
        raise Conflict(f"A run of {plan.name} is still under way. Stop it first.")
