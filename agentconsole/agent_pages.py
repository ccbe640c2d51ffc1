"""The pages that show agents together with their sessions and what those cost."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

from django.db.models import Case, Count, QuerySet, Sum, When
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_GET

from agentconsole.agent_access import named_places
from agents import agents, permissions
from agents.models import Agent, PlaceKind
from core.pages import filter_words, page
from core.planning import mostly
from orgs.access import member_view
from orgs.models import Member
from platforms.cards import reach
from sessions import listing
from sessions.models import Seat, Session
from triggers.models import Trigger
from triggers.usage import budgets
from triggers.usage.models import Tally, Terms
from triggers.usage.standings import Standing

CHART_DAYS = 14
COST_DAYS = 30
NEEDS_APPROVAL = "Needs approval"


@dataclass
class Activity:
    agent: Agent
    states: Counter[str] = field(default_factory=Counter)
    sessions_by_day: list[int] = field(default_factory=lambda: [0] * CHART_DAYS)
    cost: float = 0
    tokens: int = 0
    has_editor: bool = True
    spent: list[Standing] = field(default_factory=list)  # The budgets that stop it.
    works_in: list[str] = field(default_factory=list)

    @cached_property
    def findings(self) -> list[tuple[str, str]]:
        """Each a tone and a word, the most telling first."""
        runtime = self.agent.host.runtime(self.agent.runtime)
        has_key = runtime and set(runtime.key_variables) & set(self.agent.secret_names)
        kind = self.agent.host.kind
        checks = (
            (not self.has_editor, "waiting", "Has no editor"),
            (self.states[Session.State.WAITING], "waiting", NEEDS_APPROVAL),
            (self.agent.evicted, "bad", f"Not allowed on its {kind}"),
            (self.agent.paused, "idle", "Paused"),
            (not self.agent.host.online, "bad", f"{kind.capitalize()} offline"),
            (self.states[Session.State.RUNNING], "running", "Running"),
            (self.spent, "waiting", "Budget used up"),
            (self.states[Session.State.QUEUED], "queued", "Queued"),
            (not runtime or runtime.state != "ready", "bad", "Runtime missing"),
            (runtime and runtime.login == "signed_out" and not has_key, "bad", "Not signed in"),
        )
        return [(tone, word) for holds, tone, word in checks if holds] + [("idle", "Idle")]

    @property
    def status(self) -> tuple[str, str]:
        return self.findings[0]

    @property
    def needs_attention(self) -> bool:
        return self.status[0] in ("waiting", "bad")

    @property
    def obstacle(self) -> tuple[str, str] | None:
        """What holds it up, other than a request, which its editors are shown anyway."""
        tone, word = next(found for found in self.findings if found[1] != NEEDS_APPROVAL)
        return (tone, word) if tone in ("waiting", "bad") else None


def standings(
    member: Member, shown: QuerySet[Agent], terms: Terms, limits: list[Standing]
) -> list[Activity]:
    """Only what their status needs. Counts cover private sessions too."""
    # Prefetched, so that agents share what their pool or machine has found out about itself.
    rows = shown.select_related("repository").prefetch_related("machine", "pool")
    found = {agent.pk: Activity(agent) for agent in rows}
    live = Session.objects.filter(mostly("org", member.org_id), state__in=Session.LIVE)
    for agent_id, state in live.values_list("agent", "state"):
        if agent_id in found:
            found[agent_id].states[state] += 1
    unedited = Agent.objects.without_editors(member.org_id).filter(pk__in=shown)
    for agent_id in unedited.values_list("pk", flat=True):
        found[agent_id].has_editor = False
    spent = [one for one in limits if one.state == "used_up"]
    exempt = terms.exempt_ids
    for agent_id, activity in found.items():
        whose = [agent_id] if agent_id in exempt else [agent_id, None]
        activity.spent = [one for one in spent if one.budget.agent_id in whose]
    return list(found.values())


def activities(member: Member, shown: QuerySet[Agent]) -> list[Activity]:
    """Counts and sums cover private sessions too, but show nothing of their content."""
    now, terms = timezone.now(), Terms.of(member.org_id)
    limits = budgets.standings_for(member, terms)
    found = {activity.agent.pk: activity for activity in standings(member, shown, terms, limits)}
    # A day is 24 hours here, counted back from now.
    starts = [now - timedelta(days=age + 1) for age in range(CHART_DAYS)]
    ages = Case(*(When(created_at__gt=start, then=age) for age, start in enumerate(starts)))
    recent = Session.objects.filter(agent__in=shown.values("pk"), created_at__gt=starts[-1])
    for agent_id, age, count in recent.values_list("agent", ages).annotate(count=Count("*")):
        found[agent_id].sessions_by_day[-1 - age] = count
    since = terms.today - timedelta(days=COST_DAYS)
    tallies = Tally.objects.visible_to(member).filter(agent__in=shown.values("pk"), day__gt=since)
    sums = tallies.values_list("agent").annotate(Sum("cost"), Sum("tokens"))
    for agent_id, cost, tokens in sums:
        found[agent_id].cost, found[agent_id].tokens = cost, tokens
    return list(found.values())


def note_work(member: Member, rows: list[Activity]) -> None:
    """The places where each answers, then its triggers: only those that the member sees."""
    found = {row.agent.pk: row for row in rows}
    present = named_places(member).exclude(chat__is_gone=True)
    seats = Seat.objects.filter(place__in=present.values("pk"))
    answering = seats.exclude(answers=Seat.Answers.NOTHING).select_related("place")
    for seat in answering.order_by("place__name"):
        if row := found.get(seat.agent_id):
            seat.agent = row.agent
            row.works_in += [str(seat.place)] * seat.is_allowed
    triggers = Trigger.objects.visible_to(member).filter(paused=False).order_by("name")
    for agent_id, name in triggers.values_list("agent", "name"):
        if row := found.get(agent_id):
            row.works_in.append(name)
    for row in rows:
        row.works_in += ["Direct"] * (PlaceKind.DIRECT in row.agent.places)


@member_view
@require_GET
def agent_list(request: HttpRequest, member: Member) -> HttpResponse:
    show, words = request.GET.get("show", ""), filter_words(request).lower()
    rows = activities(member, Agent.objects.visible_to(member).order_by("name"))
    note_work(member, rows)
    edited = set(Agent.objects.edited_by(member).values_list("pk", flat=True))
    subsets = {
        "mine": [row for row in rows if row.agent.pk in edited],
        "attention": [row for row in rows if row.needs_attention],
    }
    return page(
        request,
        "agents/list.html",
        rows=[
            row
            for row in subsets.get(show, rows)
            if words in f"{row.agent.name} {row.agent.description}".lower()
        ],
        total=len(rows),
        attention=len(subsets["attention"]),
        show=show,
    )


@member_view
@require_GET
def agent_overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agent = agents.access_agent(member, name)
    sessions = listing.sessions_of(member).filter(agent=agent).order_by("-updated_at")
    return page(
        request,
        "agents/overview.html",
        agent=agent,
        activity=activities(member, Agent.objects.filter(pk=agent.pk))[0],
        sessions=sessions.select_related("conversation__place", "agent")[:10],
        triggers=Trigger.objects.visible_to(member).filter(agent=agent).order_by("kind", "name"),
        reach=reach.of(agent),
        may_use=permissions.may_use(member, agent),
        manages=agent.is_managed_by(member),
    )
