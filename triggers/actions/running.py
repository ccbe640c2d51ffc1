"""Running a quick action: what a person gave becomes one message of theirs to the agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from django.db import transaction
from django.utils.text import Truncator

from core.errors import Invalid, Refusal, TooLarge, get_or_refuse
from core.markdown import code_span
from orgs.models import Member
from sessions import conversations, places, prompts, threads, waking
from sessions.arrival import Incoming
from sessions.models import Conversation, File, Message, Place
from sessions.transcript import writing
from sessions.waking import Author
from triggers.actions import records, wording
from triggers.actions.fields import Field
from triggers.actions.models import Action
from triggers.actions.targets import Target
from triggers.checks import demands

MAX_TEXT_CHARS = 50_000


@dataclass(frozen=True)
class Answer:
    field: Field
    value: str
    shown: str  # A file's name or a record's title. Otherwise the value.

    @property
    def piece(self) -> str:
        is_titled = self.field.kind == "record" and self.shown != self.value
        return wording.as_data(self.shown) + (f" ({code_span(self.value)})" if is_titled else "")


def run(
    member: Member, action: Action, target: Target, values: Mapping[str, str], key: str = ""
) -> Message:
    """`values` holds an upload's id for a file, and the transcript for audio."""
    target.check(member, action.agent)
    if target.session:
        conversations.check_can_run(target.session)
    key = threads.delivery_key(member.user_id, f"action {action.pk} {target.query}", key)
    # The first run may since have taken its own record off the tool's list.
    if key and action.has("record") and (first := Message.objects.filter(delivery_key=key).first()):
        return first
    answers = checked(member, action, values)
    text = wording.fill(action.prompt, action.form, {a.field.name: a.piece for a in answers})
    file_ids = [answer.value for answer in answers if answer.field.kind == "file"]
    incoming = Incoming(Author.person(member), text, key, file_ids, to=action.agent)
    talk = target.conversation
    place = talk.place if talk else target.room or places.direct_place(member)
    if talk is None or talk.is_thread:
        incoming = threads.consult(place, talk, incoming)
    with transaction.atomic():
        place.refresh_from_db()  # Gates and tools have taken time.
        if talk:
            return go_on(member, action, target, incoming)
        return begin(member, action, place, incoming, title(action, answers))


def demand_of(action: Action) -> conversations.Demanding | None:
    check = action.result_check
    return partial(demands.demand, wanted=demands.Demand(check)) if check else None


def begin(member: Member, action: Action, place: Place, incoming: Incoming, title: str) -> Message:
    if repeated := threads.find_repeat(incoming):
        return repeated
    if demand := demand_of(action):
        message = conversations.begin_with_demand(member, action.agent, place, incoming, demand)
    else:
        message = threads.begin(member.org, place, incoming)
    message.conversation.title = title
    message.conversation.save(update_fields=["title"])
    return message


def go_on(member: Member, action: Action, target: Target, incoming: Incoming) -> Message:
    if repeated := threads.find_repeat(incoming):
        return repeated
    assert target.conversation
    talk = threads.successor(get_or_refuse(Conversation.objects.all(), pk=target.conversation.pk))
    demand, session = demand_of(action), target.session
    if talk.is_thread and not demand:
        return threads.receive(member.org, talk, incoming)
    if (
        talk.is_thread or session is None
    ):  # A result is demanded of a session, so there must be one.
        runs_on = incoming.say.runtimes.get(action.agent_id) if incoming.say else None
        session = talk.sessions.filter(agent=action.agent, retired=False).first()
        session = session or waking.new_session(talk, action.agent, incoming.author, runs_on)
    with writing(session.pk) as transcript:
        incoming = replace(incoming, via=transcript.session)
        if demand:
            return conversations.receive_with_demand(member, transcript, incoming, demand)
        return threads.receive(member.org, transcript.session.conversation, incoming)


def title(action: Action, answers: list[Answer]) -> str:
    about = prompts.masked(action.agent, answers[0].shown) if answers else ""
    line = ": ".join(filter(None, [action.label, about.partition("\n")[0]]))
    return Truncator(line[:1000]).chars(80)


def checked(member: Member, action: Action, values: Mapping[str, str]) -> list[Answer]:
    """A refusal names its field."""
    if unknown := sorted(values.keys() - {field.name for field in action.form}):
        raise Invalid(f"“{action.label}” has no field {unknown[0][:40]}.", "values")
    answers = []
    for field in action.form:
        value = values.get(field.name, "").replace("\r\n", "\n").strip()
        try:
            if value:
                answers.append(Answer(field, *understood(member, action, field, value)))
            elif field.required:
                raise Invalid("This is required.")
        except Refusal as refusal:
            raise type(refusal)(f"{field.caption}: {refusal}", field.name) from None
    return answers


def understood(member: Member, action: Action, field: Field, value: str) -> tuple[str, str]:
    if len(value) > MAX_TEXT_CHARS:
        raise TooLarge(f"It may have {MAX_TEXT_CHARS:,} characters, and has {len(value):,}.")
    if "\0" in value:
        raise Invalid("It cannot hold a NUL character.")
    if field.kind == "choice":
        alike = [option for option in field.options if option.casefold() == value.casefold()]
        if not alike:
            raise Invalid(f"Choose one of {records.one_line(', '.join(field.options))}.")
        value = value if value in alike else alike[0]
    elif field.kind == "record":
        if (found := records.fetch(action.agent, field).get(value)) is None:
            raise Invalid(f"{field.tool} does not list {value[:100]} now. Choose again.")
        return value, found
    elif field.kind == "file":
        own = File.objects.filter(org=member.org_id, uploaded_by=member.user_id, pk=value)
        if not (file := own.first()):
            raise Invalid("Give the id of a file that you have uploaded.")
        if not file.size:
            raise Invalid(f"{file.name} is empty.")
        return value, file.name
    return value, value


def session_of(message: Message, action: Action) -> str:
    """Empty if a gate kept the message from the agent."""
    return conversations.woken_session(message, action.agent)
