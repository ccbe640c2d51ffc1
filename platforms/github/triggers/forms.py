import shlex
from typing import Any

from django import forms
from django.http import HttpRequest
from pydantic import ValidationError

from agents.models import Agent
from core.errors import Invalid
from core.pages import Form, text_area
from orgs.models import Member
from platforms.console.arranging_views import switch
from platforms.github.triggers import triggers
from platforms.github.triggers.models import Event, RepositoryTrigger, RuntimeRule
from sessions import places

EXAMPLES = {
    Event.PULL: "Look for bugs and missing tests. Leave style to the linter.",
    Event.ISSUE: "Label it, and ask for whatever is needed to reproduce it.",
    Event.LABEL: "Fix it, and open a pull request.",
    Event.MENTION: "Answer briefly, and name the files that you read.",
    Event.RELEASE: "Write its notes from the pull requests since the last release.",
    Event.PUSH: "Check that the docs still match the code.",
    Event.UPSTREAM: "Say what in it affects us, and open a pull request that upgrades.",
}
FILTERS = {
    "branches": ("Branches", "main, release/*"),
    "paths": ("Changed paths", "src/*, !*.md"),
    "labels": ("Labels", "needs-review, !wip"),
    "authors": ("Authors", "!dependabot[bot]"),
    "tags": ("Tags", "v*"),
}
RULES_HELP = (
    "One a line: written_by, author, label, path or branch; a pattern; a runtime; and a model if "
    "you like. The first that holds decides. With none, the agent's gate for runtimes does."
)


def listed(patterns: list[str]) -> str:
    return ", ".join(patterns)


def rule_lines(trigger: RepositoryTrigger) -> str:
    parts = (filter(None, rule.model_dump().values()) for rule in trigger.rules)
    return "\n".join(" ".join(map(quoted, words)) for words in parts)


def quoted(word: str) -> str:
    return word if set(word).isdisjoint(" \"'\\") else shlex.quote(word)


def read_rule(line: str) -> dict[str, str]:
    try:
        words = shlex.split(line)
        names = list(RuntimeRule.model_fields)[: len(words)]
        return RuntimeRule.model_validate(dict(zip(names, words, strict=True))).model_dump()
    except (ValueError, ValidationError):
        why = f"“{line[:100]}” is no rule. Write one such as: label security claude opus"
        raise Invalid(why, "runtime_rules") from None


def place_choices(member: Member, trigger: RepositoryTrigger) -> list[tuple[str, str]]:
    own = trigger.chat.place.name
    choices = [("", "Nowhere: the repository's readers find it in the console")]
    for name, label in places.choices(member):
        choices.append((name, "A new issue in this repository" if name == own else label))
    if triggers.place_name(member, trigger) == triggers.HIDDEN_PLACE:
        choices.append((triggers.HIDDEN_PLACE, triggers.HIDDEN_PLACE.capitalize()))
    return choices


def fields(member: Member, trigger: RepositoryTrigger) -> dict[str, forms.Field]:
    managed = Agent.objects.managed_by(member).as_choices()
    known: dict[str, forms.Field] = {
        "agent": forms.ChoiceField(choices=managed),
        "prompt": text_area("Instruction", 4, placeholder=EXAMPLES[Event(trigger.event)]),
        "upstream": forms.CharField(
            label="Watch",
            max_length=140,
            widget=forms.TextInput({"placeholder": "owner/name"}),
            help_text="A public repository. It is asked every five minutes.",
        ),
        "drafts": switch("Drafts too"),
        "prereleases": switch("Prereleases too"),
        "cross_review": switch(
            "Codex reviews what Claude wrote, and the reverse",
            "Going by our own record, commit trailers and labels. The rules below come first.",
        ),
        "runtime_rules": text_area(
            "Rules for the runtime", 2, RULES_HELP, placeholder="label security claude opus"
        ),
        "with_secrets": switch(
            "Keep the agent's secrets and tools for an outsider's work",
            "Once a maintainer allows it, whoever wrote it could get hold of them.",
        ),
        "place": forms.ChoiceField(
            label="Post its answer in", choices=place_choices(member, trigger), required=False
        ),
    }
    names = ("agent", "prompt", *triggers.SETTINGS[trigger.event])
    for position, name in enumerate(name for name in names if name in FILTERS):
        label, example = FILTERS[name]
        how = "Patterns with * and ?, between commas. A leading ! excludes. None lets all pass."
        is_needed = (name, trigger.event) == ("labels", Event.LABEL)
        known[name] = forms.CharField(
            label="Base branches" if (name, trigger.event) == ("branches", Event.PULL) else label,
            required=is_needed,
            widget=forms.TextInput({"placeholder": "fix-it" if is_needed else example}),
            help_text="" if position else how.partition(" None")[0] if is_needed else how,
        )
    return {name: known[name] for name in names}


def trigger_form(request: HttpRequest, member: Member, trigger: RepositoryTrigger) -> Form:
    stored = vars(trigger) | {name: listed(getattr(trigger, name)) for name in FILTERS}
    stored |= {"runtime_rules": rule_lines(trigger), "place": triggers.place_name(member, trigger)}
    if trigger._state.adding:
        seat = places.seats_in(trigger.chat.place).first()
        stored["agent"] = seat and seat.agent.name
        return Form(request, initial=stored, fields=fields(member, trigger))
    stored["agent"] = trigger.agent.name
    return Form(request, editing=stored, fields=fields(member, trigger))


def values_of(cleaned: dict[str, Any]) -> dict[str, Any]:
    values = cleaned | {name: cleaned[name].split(",") for name in FILTERS if name in cleaned}
    if "runtime_rules" in values:
        lines = filter(str.strip, values["runtime_rules"].splitlines())
        values["runtime_rules"] = [read_rule(line) for line in lines]
    return values
