from functools import partial
from typing import Any

from django.utils import timezone

from agentconsole.config.section import TRIGGERS, Applying, Section, Values, fields_of
from agentconsole.config.sections.places import find_place
from agentconsole.config.sections.schedules import check_agent
from core.errors import Invalid, Refusal
from orgs.models import Member
from platforms.console import arranging
from platforms.github.triggers import triggers
from platforms.github.triggers.api import NewRepositoryTrigger
from platforms.github.triggers.models import RepositoryTrigger
from platforms.models import Chat


class TriggerEntry(NewRepositoryTrigger):
    repository: str


def rows(member: Member) -> Any:
    chats = arranging.visible_chats(member).filter(is_gone=False)
    return RepositoryTrigger.objects.present().filter(chat__in=chats)


def show(member: Member, trigger: RepositoryTrigger) -> Values:
    place = triggers.place_name(member, trigger)
    names = {"repository": trigger.chat.place.name, "agent": trigger.agent.name, "place": place}
    values = fields_of(trigger, TriggerEntry, **names)
    if place == triggers.HIDDEN_PLACE:
        del values["place"]
    return values


def past_releases(applying: Applying, chat: Chat, name: str) -> Values:
    """With no credentials to ask by, whatever is published by now is past."""
    by_the_clock = {"seen_until": timezone.now().timestamp()}
    if not chat.connection.sealed_secrets:
        return by_the_clock
    question = partial(triggers.past_releases, chat, name)
    return applying.ask(("releases", chat.place.name, name), question, by_the_clock)


def save(applying: Applying, trigger: RepositoryTrigger | None, values: Values) -> Any:
    member, name = applying.member, values.pop("repository", "")
    check_agent(member, values)
    if trigger is None:
        try:
            chat = triggers.access_repository(member, find_place(member, name).pk)
        except Refusal as refusal:
            raise Invalid(str(refusal), "repository") from None
        trigger = RepositoryTrigger(chat=chat)
    return triggers.save(member, trigger, values, partial(past_releases, applying))


SECTIONS = [
    Section(
        key="repository_triggers",
        noun="trigger in",
        order=TRIGGERS + 20,
        entry=TriggerEntry,
        identity=("repository", "agent", "event"),
        repeats=True,
        rows=rows,
        show=show,
        save=save,
    )
]
