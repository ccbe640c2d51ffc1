import json
from typing import Any

from django import forms
from django.http import HttpRequest

from agents.models import SCRIPT_RUNTIME, Agent
from core.pages import Form
from orgs.models import Member
from sessions import places
from triggers.gates.models import Condition, Gate, Rule
from triggers.judgements import judgements
from triggers.judgements.models import Judgement
from triggers.judgements.starters import STARTERS

Use = Gate.Use
STARTER_FOR = {Use.SPAM: "spam", Use.REPLY: "needs-reply", Use.AGENT: "technical-or-billing"}
WITHOUT_AGENT = {Use.SPAM: "Nobody: hold it for a person", Use.REPLY: "Whichever would anyway"}
AGENT_LABELS = {Use.SPAM: "Only this moderator gets it", Use.REPLY: "This agent replies"}


class NewGateForm(Form):
    use = forms.ChoiceField(
        label="What it decides", choices=Use.choices, widget=forms.Select({"autofocus": True})
    )

    def __init__(self, request: HttpRequest, member: Member) -> None:
        managed = Agent.objects.managed_by(member).exclude(runtime=SCRIPT_RUNTIME)
        names, shared = managed.as_choices(), places.choices(member)
        advice = "" if shared else "First make a room, or connect a chat platform."
        fields = {
            "place": forms.ChoiceField(
                label="In", choices=shared, required=False, help_text=advice
            ),
            "agent": forms.ChoiceField(label="For new sessions of", choices=names, required=False),
        }
        super().__init__(request, fields=fields, initial=request.GET.dict())


class ConditionForm(Form):
    """With `is_rule`, it begins a rule, and also asks what follows from that."""

    answer = forms.ChoiceField()
    side = forms.ChoiceField(label="Is", choices=[("over", "at least"), ("under", "under")])
    percent = forms.IntegerField(label="% likely", min_value=0, max_value=100, initial=50)

    def __init__(self, request: HttpRequest, member: Member, gate: Gate, *, is_rule: bool) -> None:
        super().__init__(request, fields=outcome_fields(gate) if is_rule else {})
        self.member, groups = member, answers(member)
        self.fields["answer"] = forms.ChoiceField(
            label="When this answer", choices=groups, widget=forms.Select({"autofocus": True})
        )
        fitting = (
            options for name, options in groups if STARTER_FOR.get(Use(gate.use)) == name.split()[0]
        )
        self.initial["answer"] = next(fitting, [("", "")])[0][0]

    def rule(self, values: dict[str, Any]) -> Rule:
        """A starter that it names is added."""
        name, label, is_starter = json.loads(values.pop("answer"))
        condition = Condition(
            judgement=judgements.add_starter(self.member, name).name if is_starter else name,
            label=label,
            threshold=values.pop("percent") / 100,
            under=values.pop("side") == "under",
        )
        return Rule(when=[condition], **values)


def answers(member: Member) -> list[tuple[str, list[tuple[str, str]]]]:
    own = {j.name: j.labels for j in Judgement.objects.visible_to(member).order_by("name")}
    ready = {name: starter.labels for name, starter in STARTERS.items() if name not in own}
    return [
        (
            f"{name} (a starter, which will be added)" if name in ready else name,
            [(json.dumps([name, label, name in ready]), f"{name}: {label}") for label in labels],
        )
        for name, labels in (own | ready).items()
        if labels
    ]


def outcome_fields(gate: Gate) -> dict[str, forms.Field]:
    if gate.agent is None:
        use, names = Use(gate.use), [(agent.name, agent.name) for agent in gate.agents()]
        choices = [("", WITHOUT_AGENT[use]), *names] if use in WITHOUT_AGENT else names
        label = AGENT_LABELS.get(use, "This agent takes it")
        return {"agent": forms.ChoiceField(label=label, choices=choices, required=False)}
    runtimes = [info for info in gate.agent.host.runtimes() if info.name != SCRIPT_RUNTIME]
    offered = forms.TextInput({"placeholder": "The runtime's default", "list": "models"})
    fields: dict[str, forms.Field] = {
        "runtime": forms.CharField(label="The session runs on", max_length=100),
        "model": forms.CharField(
            label="With the model", max_length=200, required=False, widget=offered
        ),
    }
    if runtimes:
        choices = [(info.name, info.title) for info in runtimes]
        fields["runtime"] = forms.ChoiceField(label="The session runs on", choices=choices)
    return fields


class ThresholdForm(Form):
    threshold = forms.FloatField(min_value=0, max_value=1)
