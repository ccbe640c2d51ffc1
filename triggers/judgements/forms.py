from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, name_field, optional
from agents.mcp.forms import concealed
from agents.models import Agent
from core.pages import Form, picker, text_area
from orgs.models import Member
from triggers.judgements import judgements, settings
from triggers.judgements.models import NO, YES, Judgement

SHARE = "share-"
KINDS = [("yes_no", "Yes or no"), ("choice", "One of several"), ("score", "A score on a scale")]
BACK_ENDS = [
    ("local", "Local: learns from examples, and sends nothing out"),
    ("jev", "TypeSafe's Jev"),
    ("openai", "An OpenAI-compatible endpoint: gives reasons"),
]


class QuestionForm(Form):
    name = name_field("urgency")
    kind = forms.ChoiceField(label="Kind of answer", choices=KINDS)
    question = text_area("Question", 2, placeholder="Does this need someone's attention today?")
    when_yes = text_area("Yes, when", 2, placeholder="Something is down, or a customer is stuck.")
    when_no = text_area("No, when", 2, placeholder="It can wait until tomorrow.")
    criteria = text_area(
        "Answers",
        5,
        "One a line, as “label: when it applies”. A score's levels go from low to high. A choice "
        "can also take its answers from a CSV file.",
        placeholder="low: It can wait.\nhigh: Something is down.",
    )

    def values(self, kind: str) -> dict[str, Any]:
        """As the actions take them."""
        values = dict(self.cleaned_data)
        pairs = [(YES, values.pop("when_yes")), (NO, values.pop("when_no"))]
        if kind != Judgement.Kind.YES_NO:
            lines = filter(str.strip, values["criteria"].split("\n"))
            pairs = [f"{line.strip()} ".partition(": ")[::2] for line in lines]
        criteria = [{"label": label.strip(), "description": text} for label, text in pairs]
        return values | {"criteria": criteria}


class SettingsForm(QuestionForm):
    back_end = forms.ChoiceField(label="Back end", choices=BACK_ENDS)
    url = optional("Base address", placeholder="https://…", **CODE)
    model = optional("Model", **CODE)
    key = concealed("Key")
    no_key = forms.BooleanField(label="Remove the stored key", required=False)

    def __init__(self, request: HttpRequest, member: Member, judgement: Judgement) -> None:
        about = {each["label"]: each["description"] for each in judgement.criteria}
        stored = vars(judgement) | {
            "when_yes": about.get(YES),
            "when_no": about.get(NO),
            "criteria": "\n".join(f"{k}: {text}" if text else k for k, text in about.items()),
            "agents": judgements.agents_of(member, judgement),
        }
        stored |= {SHARE + label: f"{share * 100:g}" for label, share in judgement.shares.items()}
        names = Agent.objects.visible_to(member).as_choices()
        fields: dict[str, forms.Field] = {
            SHARE + label: forms.FloatField(label=f"{label} (%)", required=False)
            for label in ([YES] if judgement.kind == Judgement.Kind.YES_NO else about)
        }
        if judgement.kind == Judgement.Kind.YES_NO and NO in judgement.shares:
            stored[SHARE + YES] = f"{100 - judgement.shares[NO] * 100:g}"
        fields["agents"] = picker("Agents that may ask it", names, "With the tool judge.")
        super().__init__(request, editing=stored, fields=fields)
        self.fields["name"].widget.attrs.pop("autofocus")
        self.fields["key"].widget.render_value = False
        self.fields["key"].help_text = "It is encrypted, and never shown again." + (
            " Empty keeps the stored one, unless the address changes." if judgement.key() else ""
        )
        for name in (
            "kind",
            *(() if member.is_admin else (*settings.CONNECTION, "key", "no_key")),
        ):
            del self.fields[name]

    def share_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(SHARE)]

    def values(self, kind: str) -> dict[str, Any]:
        values = super().values(kind)
        percents = {field.name: values.pop(field.name) for field in self.share_fields()}
        labels = [each["label"] for each in values["criteria"]]
        given = {label: percents.get(SHARE + label) for label in labels}
        values["shares"] = {label: p / 100 for label, p in given.items() if p is not None}
        if not values.pop("no_key", False) and not values.get("key"):
            values.pop("key", None)
        return values


class TextForm(Form):
    text = text_area("Message", 3, placeholder="Type or paste a message")


def example_form(request: HttpRequest, judgement: Judgement) -> Form:
    label = forms.ChoiceField(label="Right answer", choices=[(k, k) for k in judgement.labels])
    form = TextForm(request, fields={"label": label})
    form.fields["text"].widget.attrs["autofocus"] = True
    return form
