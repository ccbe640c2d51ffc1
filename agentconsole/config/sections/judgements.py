"""Judgements, and the gates that ask them."""

from typing import Literal

from agentconsole.config import secrets
from agentconsole.config.secrets import Secrets
from agentconsole.config.section import TRIGGERS, Applying, ListPart, Section, Values, fields_of
from agentconsole.config.sections.schedules import check_agent
from orgs.models import Member
from triggers.gates import api as gate_api
from triggers.gates import gates
from triggers.gates.models import Gate
from triggers.judgements import examples, judgements
from triggers.judgements.models import Example, Judgement
from triggers.judgements.schemas import JudgementFields, NewJudgementExample
from triggers.judgements.starters import STARTERS

KEY = "key"


class JudgementEntry(JudgementFields):
    name: str
    starter: Literal["", *STARTERS] = ""  # type: ignore[valid-type]
    secrets: Secrets = {}


def starter_of(judgement: Judgement) -> str:
    """The one whose examples it has, as long as it has any of them."""
    own = judgement.examples.filter(origin=Example.Origin.STARTER).values_list("text", flat=True)
    if not (texts := set(own)):
        return ""
    return max(STARTERS, key=lambda name: len(texts & dict(STARTERS[name].examples()).keys()))


def from_starter(values: Values) -> Values:
    starter = STARTERS.get(values.get("starter", ""))
    return {
        key: getattr(starter, key) for key in ("kind", "question", "criteria", "shares") if starter
    }


def show(member: Member, judgement: Judgement) -> Values:
    values = fields_of(
        judgement,
        JudgementEntry,
        agents=judgements.agents_of(member, judgement),
        shares=dict(sorted(judgement.shares.items())),
        starter=starter_of(judgement),
        secrets=[KEY] * bool(judgement.key()),
    )
    return {key: value for key, value in values.items() if key != "url" or member.is_admin}


def save(applying: Applying, judgement: Judgement | None, values: Values) -> Judgement:
    member, values = applying.member, secrets.only(KEY, applying, values)
    starter = values.pop("starter", "")
    if "back_end" in values:
        values |= {key: applying.given[key] for key in applying.given.keys() & {"url", "model"}}
    # Jev's is refused with no key, so one stands in until the row is stored.
    if is_keyless := applying.awaited and KEY not in values and not (judgement and judgement.key()):
        values[KEY] = "still-to-be-set"
    if judgement is None and starter:
        judgement = judgements.add_starter(member, starter)
    if judgement is None:
        judgement = judgements.create_judgement(member, values)
    else:
        judgements.update_judgement(member, judgement, values)
    if is_keyless:
        judgement.sealed_secrets = ""
        judgement.save(update_fields=["sealed_secrets"])
    return judgement


def show_examples(member: Member, judgement: Judgement) -> list[Values]:
    """Those that were typed in. What came from a sheet or from a conversation is data."""
    typed = judgement.examples.filter(origin=Example.Origin.TYPED, place=None)
    pairs = typed.filter(label__in=judgement.labels).values_list("text", "label")
    return [{"text": text, "label": label} for text, label in sorted(pairs)]


def remove_example(applying: Applying, judgement: Judgement, example: Values) -> None:
    rows = judgement.examples.filter(place=None, text=example["text"])
    examples.delete_all(applying.member, judgement, rows)


def show_gate(member: Member, gate: Gate) -> Values:
    return fields_of(
        gate,
        gate_api.NewGate,
        place=gate.place.name if gate.place else "",
        agent=gate.agent.name if gate.agent else "",
        rules=[rule.model_dump() for rule in gates.named_rules(gate)],
    )


def save_gate(applying: Applying, gate: Gate | None, values: Values) -> Gate:
    if gate is None:
        check_agent(applying.member, values)
        return gates.create_gate(applying.member, values)
    settings = {key: values[key] for key in values if key in gate_api.GateChange.model_fields}
    return gates.update_gate(applying.member, gate, settings)


SECTIONS = [
    Section(
        key="judgements",
        noun="judgement",
        order=TRIGGERS + 30,
        entry=JudgementEntry,
        rows=Judgement.objects.visible_to,
        show=show,
        save=save,
        defaults=from_starter,
    ),
    ListPart(
        of="judgements",
        key="examples",
        order=TRIGGERS + 31,
        entry=NewJudgementExample,
        identity=("text",),
        show=show_examples,
        save=lambda applying, judgement, item: examples.add(applying.member, judgement, **item),
        remove=remove_example,
    ),
    Section(
        key="gates",
        noun="gate",
        order=TRIGGERS + 40,
        entry=gate_api.NewGate,
        identity=("use", "place", "agent"),
        rows=lambda member: Gate.objects.visible_to(member).exclude(place__chat__is_gone=True),
        show=show_gate,
        save=save_gate,
        defaults=lambda gate: {"fallback": "hold" if gate["use"] == Gate.Use.SPAM else "pass"},
    ),
]
