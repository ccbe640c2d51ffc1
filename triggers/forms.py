"""What the forms of every kind of trigger share."""

from collections.abc import Iterable
from typing import Any

from django import forms

from orgs.models import Member
from sessions import places
from triggers import triggers
from triggers.models import Trigger


def stored(member: Member, trigger: Trigger) -> dict[str, Any]:
    """Its settings, as the pickers name them."""
    place, check = triggers.place_name(member, trigger) or "", trigger.check_name or ""
    return vars(trigger) | {"agent": trigger.agent.name, "place": place, "check": check}


def place_choices(offered: Iterable[tuple[str, str]], present: str | None) -> list[tuple[str, str]]:
    """An editor who is not in its present place can leave it there."""
    kept = [(present, present.capitalize())] if present == triggers.HIDDEN_PLACE else []
    return [*offered, *kept]


def pickers(
    member: Member, place: str | None, agent_label: str, place_help: str
) -> dict[str, forms.Field]:
    offered = [("", "Nowhere: only for its editors"), *places.choices(member)]
    return {
        "agent": forms.ChoiceField(label=agent_label, choices=triggers.agent_choices(member)),
        "place": forms.ChoiceField(
            label="Post in",
            choices=place_choices(offered, place),
            required=False,
            help_text=place_help,
        ),
    }


def whole_number(label: str, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text)
