"""Making an organisation as a file says: all of it, or nothing."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.db import transaction

from agentconsole.config import checking, recording
from agentconsole.config.outcome import Outcome
from agentconsole.config.section import Applying
from agentconsole.config.steps import Pass
from core.errors import Refusal
from orgs.models import Member


def apply(member: Member, text: str, **options: Any) -> Outcome:
    """Takes the options of `apply_as`."""
    return apply_as(lambda: nullcontext(member), text, **options)


def apply_as(
    acting: Callable[[], AbstractContextManager[Member]],
    text: str,
    *,
    name: str = "The file",
    dry_run: bool = False,
    exact: bool = False,
    only_new: bool = False,
    environment: Mapping[str, str] | None = None,
) -> Outcome:
    """`acting` gives the member within each transaction. `environment` is the caller's, never ours.

    With `exact`, what the file leaves out of an entry that it names goes back to its default.
    With `only_new`, an entry that is there already is refused. With no `name`, nor are lines named.
    """
    file, document = checking.read(text, name)
    answers: dict[Any, Any] = {}
    while True:
        undo: list[Callable[[], object]] = []
        try:
            with recording.noting("Applied from a file"), transaction.atomic():
                transaction.on_commit(undo.clear)  # First, since a later hook may fail.
                with acting() as member:
                    applying = Applying(member, exact, only_new, answers, undo=undo)
                    changes = Pass(applying, file, environment).run(document)
                is_kept = bool(changes) and not (dry_run or applying.questions)
                transaction.set_rollback(not is_kept)
        except BaseException:
            clean_up(undo)
            raise
        if not is_kept:
            clean_up(undo)
        if not applying.questions:
            secrets = applying.secrets if is_kept else []
            return Outcome(changes=changes, notes=applying.notes, secrets=secrets, dry_run=dry_run)
        answers |= {key: answer_to(question) for key, question in applying.questions.items()}


def clean_up(undo: list[Callable[[], object]]) -> None:
    for step in undo:
        step()


def answer_to(question: Callable[[], Any]) -> Any:
    """A refusal is raised in the next pass, where its line is known."""
    try:
        return question()
    except Refusal as refusal:
        return refusal
