"""Quick actions, and the service that transcribes their audio."""

from agentconsole.config.section import TRIGGERS, Applying, Part, Section, Values
from agentconsole.config.sections.schedules import check_agent
from orgs.models import Member, Organisation
from triggers.actions import actions, transcribers
from triggers.actions.api import NewQuickAction, TranscriptionSettings
from triggers.actions.models import Action


class QuickActionEntry(NewQuickAction):
    name: str


def show(member: Member, action: Action) -> Values:
    values = actions.settings_of(action)
    if action.has("record") and not action.is_managed_by(member):
        del values["fields"]
    return values


def save(applying: Applying, action: Action | None, values: Values) -> Action:
    """A server that the same file adds has yet to list its tools, so a missing one is a note."""

    def note(at: int, problem: str) -> None:
        applying.notes.append(
            f"The quick action {applying.given['name']} cannot run yet: {problem}"
        )

    if action is None:
        check_agent(applying.member, values)
        return actions.create(applying.member, values, note)
    return actions.change(applying.member, action, values, note)


def show_transcription(member: Member, org: Organisation) -> Values:
    service = transcribers.access(member)
    return transcribers.settings_of(service) if service else {}


def save_transcription(applying: Applying, org: Organisation, values: Values) -> None:
    if values.get("url") == "":
        transcribers.remove(applying.member)
    elif "url" not in values:
        transcribers.save(applying.member, values)
    else:
        before = transcribers.access(applying.member)
        if before is None or before.url != transcribers.checked_address(values["url"]):
            values = values | {"key": ""}
            applying.notes.append("The transcription service has no key. Give one under Settings.")
        transcribers.save(applying.member, values)


SECTIONS = [
    Part(
        of="",
        key="transcription",
        order=TRIGGERS,
        shape=TranscriptionSettings,
        show=show_transcription,
        save=save_transcription,
    ),
    Section(
        key="quick_actions",
        noun="quick action",
        order=TRIGGERS + 20,
        entry=QuickActionEntry,
        rows=actions.listed,
        show=show,
        save=save,
    ),
]
