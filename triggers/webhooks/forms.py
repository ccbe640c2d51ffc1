from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, name_field, optional
from core.pages import Form, text_area
from orgs.models import Member
from triggers import forms as shared
from triggers import triggers
from triggers.checks.forms import check_picker
from triggers.forms import whole_number
from triggers.webhooks.models import Webhook, mapping_choices
from triggers.webhooks.reading import DEFAULT_PROMPT


def pickers(member: Member, place: str | None = None) -> dict[str, forms.Field]:
    place_help = "Whoever reads this place reads the sessions and the payloads."
    return shared.pickers(member, place, "Agent to wake", place_help)


class NewForm(Form):
    name = name_field("alerts")
    mapping = forms.ChoiceField(
        label="Sender",
        choices=mapping_choices,
        help_text="For alerts, each gets a thread, and its “resolved” follows there.",
    )


class SettingsForm(Form):
    name = forms.CharField()
    mapping = forms.ChoiceField(
        label="Sender",
        choices=mapping_choices,
        help_text="Another fills the fields below that you have not edited.",
    )
    filter = text_area(
        "Only when",
        3,
        "One condition a line, and all must hold. Empty lets everything through.",
        placeholder="commonLabels.severity is critical or warning",
        **CODE,
    )
    prompt = text_area(
        "Prompt",
        7,
        "{{ path }} is filled from the payload and marked as untrusted data. With no "
        "placeholder, the whole payload follows.",
        placeholder=DEFAULT_PROMPT,
    )
    headline = optional(
        "Headline",
        "Posted at once, and the session's title. It pings nobody, and outsiders get none.",
        placeholder="{{ service }}: {{ event }}",
        **CODE,
    )
    key = optional(
        "Key",
        "Deliveries with the same key go into one conversation. With none, each gets its own.",
        placeholder="{{ issue.id }}",
        **CODE,
    )
    ends_when = text_area(
        "A key ends when",
        1,
        "Conditions, as above. The delivery after that opens a new conversation.",
        placeholder="action is closed",
        **CODE,
    )
    key_hours = whole_number("Hours that a key lasts", "After its last delivery.")
    repeat_minutes = whole_number("Minutes to ignore repeats", "For those with no id. 0 is off.")
    max_kb = whole_number("Largest payload, in KB")
    per_minute = whole_number("Most deliveries a minute")

    def __init__(self, request: HttpRequest, member: Member, webhook: Webhook) -> None:
        stored = shared.stored(member, webhook)
        fields = pickers(member, stored["place"]) | {"check": check_picker(member)}
        super().__init__(request, editing=stored, fields=fields)

    def changes(self) -> dict[str, Any]:
        """With the place even if it is the same, which agrees to its present readers."""
        values = {name: self.cleaned_data[name] for name in (*self.changed_data, "place")}
        if values["place"] == triggers.HIDDEN_PLACE:
            del values["place"]
        return values


class TestForm(Form):
    payload = text_area("Payload", 10, "JSON or text, as the sender would send it.", **CODE)
    headers = text_area(
        "Headers",
        1,
        "One a line, if the settings use any.",
        placeholder="X-GitHub-Event: issues",
        **CODE,
    )

    def clean_headers(self) -> dict[str, str]:
        lines = [line.partition(":") for line in self.cleaned_data["headers"].splitlines() if line]
        if not all(colon for _, colon, _ in lines):
            raise forms.ValidationError("Write each as Name: value.")
        return {name.strip(): value.strip() for name, _, value in lines}
