"""Asking that a turn hand in a result."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.core.files import File as Content
from django.db.models import Q

from agents.models import Agent
from core.errors import Conflict, Invalid
from daemon.wire import schemas
from orgs.models import Member
from sessions import conversations, files
from sessions.models import File, Place, Session, Turn
from sessions.transcript import Transcript
from triggers.checks.models import Check, Result

# What is wrong with a value against a schema. It may take seconds, so call it in no transaction.
problems = schemas.problems


@dataclass(frozen=True)
class Demand:
    """By a check, or by a bare schema that has passed `check_schema`.

    One that is `second_to` another result has that one's schema, and no validator or script.
    """

    check: Check | None = None
    schema: Any = None
    second_to: Result | None = None


def check_schema(schema: Any, field: str = "schema") -> None:
    try:
        check_once(schemas.encoded(schema, schemas.MAX_SCHEMA_BYTES))
    except schemas.Unfit as unfit:
        raise Invalid(f"The schema {unfit}.", field) from None
    except Invalid as refusal:
        raise Invalid(str(refusal), field) from None


@lru_cache(maxsize=128)
def check_once(text: str) -> None:
    """One that has passed starts no process again, so it may be asked of within a transaction."""
    if why := schemas.flaw(json.loads(text)):
        raise Invalid(why)


def demand(transcript: Transcript, wanted: Demand) -> Result:
    """Of the turn that is queued next, which must be within the same `writing` block.

    That turn's text and attachments become the result's `task` and `inputs`. Read the row again
    to have those, and its `turn`.
    """
    session, first = transcript.session, wanted.second_to
    if session.is_read_only:
        raise Conflict("This session only looks, so it hands in no result. Start a new one.")
    check = wanted.check or (first.result_check if first else None)
    transcript.change(has_demands=True)
    return Result.objects.create(
        org_id=session.org_id,
        session=session,
        result_check=check,
        schema=first.schema if first else check.schema if check else wanted.schema,
        second_to=first,
    )


def attach(session: Session, name: str, content: Content[bytes]) -> dict[str, Any]:
    """A machine fetches only the files of its own sessions."""
    file = File(org_id=session.org_id, session=session, purpose=File.Purpose.ATTACHMENT)
    return files.describe(files.store(file, name, content))


def start_session(
    member: Member,
    agent: Agent,
    text: str,
    wanted: Demand,
    file_ids: Sequence[str] = (),
    key: str = "",
    place: Place | None = None,
) -> Result:
    """For a key that was seen before, the result that was demanded then."""
    session_id = conversations.start_session(
        member, agent, text, file_ids, key, place, lambda transcript: demand(transcript, wanted)
    )
    if result := Result.objects.filter(session=session_id).order_by("created_at").first():
        return result
    raise Invalid("This idempotency key was used for a message that demanded no result.")


def check_of(agent: Agent, name: str) -> Check:
    found = Check.objects.filter(agent=agent, removed_at=None, name__iexact=name).first()
    if found is None:
        raise Invalid(f"{agent.name} has no check named {name[:64]}.", "check")
    return found


def asked_for(agent: Agent, name: str | None, schema: Any) -> Callable[[Transcript], object]:
    """What a request's `check` or `result_schema` stands for."""
    if name and schema is not None:
        raise Invalid("Give a check or a result_schema, not both.", "result_schema")
    if not name:
        check_schema(schema, "result_schema")
    wanted = Demand(check_of(agent, name) if name else None, schema)
    return lambda transcript: demand(transcript, wanted)


def bind(transcript: Transcript, turn: Turn) -> bool:
    result = transcript.session.results.filter(turn=None).first()
    if result is None:
        return False
    result.turn = turn
    if not result.asker:
        result.asker = turn.inbox[-1]["author"]
        result.task = "\n\n".join(entry["text"] for entry in turn.inbox)
        result.inputs = [file for entry in turn.inbox for file in entry["attachments"]]
    result.save()
    return True


def withdraw(turn: Turn) -> None:
    """For a turn that turned out to have nothing to do."""
    Result.objects.filter(turn=turn, state=Result.State.AWAITED).delete()


def concluded_by(turn: Turn) -> Result | None:
    if not turn.session.has_demands:
        return None
    return turn.session.results.filter(concluded_by=turn.number).order_by("created_at").last()


def renew(last: Turn) -> Callable[[Turn], object]:
    """Continue asks afresh for a result that failed with that turn."""
    old = concluded_by(last)
    if old and old.state == Result.State.FAILED:
        kept = ("org_id", "session_id", "schema", "asker", "task", "inputs", "input_faults")
        # The first result has gone on without its second, so a new second goes nowhere.
        Result.objects.create(result_check=old.own_check, **{n: getattr(old, n) for n in kept})
    return lambda turn: None


def revision(session: Session, turn: Turn) -> Result | None:
    """Not stored. A member's reply to a result that failed or was rejected lets the agent hand in
    another. It does not have to, since the reply may only ask what went wrong.
    """
    earlier = session.results.filter(turn__number__lte=turn.number).order_by("created_at")
    in_vain = Q(state=Result.State.FAILED) | Q(review__state="rejected")
    old = earlier.filter(in_vain, pk=earlier.values_list("pk", flat=True).last()).first()
    if old is None or old.second_to_id or (old.result_check and old.result_check.is_gone):
        return None
    authors = [entry["author"] for entry in turn.inbox]
    members = Member.objects.active().filter(org=session.org_id, user__email__in=authors)
    asker = members.values_list("user__email", flat=True).first()
    if asker is None or old.turn_id == turn.pk:
        return None
    added = [file for entry in turn.inbox for file in entry["attachments"]]
    names = {file["name"] for file in added}
    return Result(
        org_id=old.org_id,
        session=session,
        turn_id=turn.pk,
        result_check=old.result_check,
        schema=old.schema,
        asker=asker,
        task="\n\n".join([old.task, *(entry["text"] for entry in turn.inbox)]),
        inputs=[file for file in old.inputs if file["name"] not in names] + added,
        input_faults=[] if added else old.input_faults,
    )


def value_of(session: Session) -> Any:
    return session.results.order_by("created_at").values_list("value", flat=True).last()
