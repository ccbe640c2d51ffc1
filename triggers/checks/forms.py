import json
from typing import Any

from django import forms
from django.http import HttpRequest

from agents import permissions
from agents.forms import CODE, name_field, optional
from agents.models import Agent
from core.pages import Form, TextField, text_area
from daemon.wire import schemas
from orgs.models import Member
from triggers.checks import checks
from triggers.checks.models import Check

FIRST_SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string"}, "due": {"type": "string", "format": "date"}},
    "required": ["summary"],
    "additionalProperties": False,
}


class JsonField(TextField):
    def __init__(self, label: str, rows: int, help_text: str) -> None:
        widget = forms.Textarea({"rows": rows, **CODE})
        super().__init__(label=label, help_text=help_text, widget=widget)

    def clean(self, value: Any) -> Any:
        try:
            return schemas.decoded(super().clean(value))
        except schemas.Unfit as unfit:
            raise forms.ValidationError(f"This {unfit}.") from None


def check_picker(member: Member) -> forms.ChoiceField:
    """For the form of a schedule or a webhook."""
    own = checks.listed(member).filter(agent__in=Agent.objects.managed_by(member)).order_by("name")
    return forms.ChoiceField(
        label="Result",
        choices=[
            ("", "Any answer"),
            *((c.name, f"Must pass {c.name} ({c.agent.name})") for c in own),
        ],
        required=False,
        help_text="One of the agent's checks. A run then fails unless its result passes.",
    )


class CheckForm(Form):
    name = name_field("orders")
    schema = JsonField("JSON Schema", 12, "Formats such as date and email are checked too.")
    validator = text_area(
        "Validator command",
        2,
        "Optional. It runs sandboxed in a clean clone, with the result on standard input and the "
        'input files as "$@". Exit 0 accepts, and 1 sends the result back with what it printed.',
        placeholder='python3 checks/orders.py "$@"',
        **CODE,
    )
    tries = forms.IntegerField(label="Tries")
    validator_seconds = forms.IntegerField(label="Seconds for the validator or a script")
    keeps_script = forms.BooleanField(
        label="Keep a script for this job",
        required=False,
        help_text="The agent is asked for a script that reproduces its result. Once that result "
        "is accepted, the script runs first and the model only if it fails.",
    )
    confirm = forms.ChoiceField(label="A person confirms the result", choices=Check.Confirm.choices)
    outbound_url = optional(
        "Outbound webhook", "It gets the result, signed.", placeholder="https://", **CODE
    )

    def __init__(
        self, request: HttpRequest, member: Member, agent: Agent, check: Check | None = None
    ) -> None:
        stored = checks.settings_for(member, check) if check else vars(Check(schema=FIRST_SCHEMA))
        stored["schema"] = json.dumps(stored["schema"], indent=2, ensure_ascii=False)
        visible = Agent.objects.visible_to(member).exclude(pk=agent.pk).order_by("name")
        names = [other.name for other in visible if not permissions.call_refusal(agent, other)]

        def other_agent(field: str, label: str, help_text: str) -> forms.ChoiceField:
            offered = dict.fromkeys(filter(None, [stored.get(field), *names]))
            choices = [("", "None"), *((name, name) for name in offered)]
            help_text += "" if offered else f" First let {agent.name} call one, under Access."
            return forms.ChoiceField(
                label=label, choices=choices, required=False, help_text=help_text
            )

        fields = {
            "second_agent": other_agent(
                "second_agent", "Second agent", "It does the same task, and differences are marked."
            ),
            "next_agent": other_agent("next_agent", "Next agent", "It is given the result."),
        }
        super().__init__(request, editing=stored if check else None, initial=stored, fields=fields)
        if check:
            del self.fields["name"].widget.attrs["autofocus"]


class TestForm(Form):
    result = JsonField("A result", 8, "It is held against the saved schema. Nothing is stored.")
