from django import forms
from django.http import HttpRequest

from agents.models import SCRIPT_RUNTIME, Agent
from core.pages import Form
from orgs.models import Member
from plans.engine.groups import PROFILES
from plans.engine.settings import Defaults
from plans.runs.models import PlanRun
from plans.runs.runs import LIMITS

BUDGETS = [(name, f"{name.capitalize()}: {p.tokens:,} tokens") for name, p in PROFILES.items()]


def count(name: str, label: str, help_text: str, **attrs: str) -> forms.IntegerField:
    return forms.IntegerField(
        label=label,
        help_text=help_text,
        min_value=1,
        max_value=LIMITS[name],
        required=name != "max_tokens",
        widget=forms.NumberInput(attrs),
    )


class RunForm(Form):
    """What can still be changed once it has begun."""

    hitl = forms.ChoiceField(label="Pause mode", choices=PlanRun.Hitl.choices)
    parallel = count("parallel", "Groups at once", "Those that do not depend on each other.")
    max_tries = count("max_tries", "Tries for each group", "Failures go back to the agent.")
    max_tokens = count("max_tokens", "Token limit", "For the whole run.", placeholder="None")


class StartForm(RunForm):
    agent = forms.ChoiceField(help_text="Its editors follow the run, and so read the plan.")
    budget = forms.ChoiceField(label="Budget for each group", choices=BUDGETS)
    testing = forms.ChoiceField(choices=PlanRun.Testing.choices)
    first_group = forms.IntegerField(
        label="Begin at group", min_value=1, help_text="After 1, it uses the last run's branch."
    )
    new_branch = forms.BooleanField(
        label="Begin a new branch, even after group 1",
        help_text="For when the earlier groups have been merged into the base branch.",
        required=False,
    )

    def __init__(
        self, request: HttpRequest, member: Member, defaults: Defaults, repository_id: str | None
    ) -> None:
        initial = {"parallel": 1, "max_tries": 3, "first_group": 1, **defaults._asdict()}
        super().__init__(request, initial=initial | request.GET.dict())
        agents = Agent.objects.edited_by(member).exclude(runtime=SCRIPT_RUNTIME).order_by("name")
        able = agents.exclude(repository=None)
        self.agents = sorted(able, key=lambda agent: agent.repository_id != repository_id)
        self.fields["agent"].choices = [(a.name, a.name) for a in self.agents]  # type: ignore[attr-defined]
