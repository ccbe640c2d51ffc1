"""How one subject takes part in `apply` and `export`.

Every module in `sections/` is found by itself, and lists what it adds in `SECTIONS`. The rest is
done for it: checking the file, lines for errors, skipping what is already so, leaving out defaults.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from django.db import transaction
from pydantic import BaseModel, create_model

from agentconsole.config.outcome import NewSecret as NewSecret
from core.api import Body
from core.errors import Invalid, NotFound
from orgs.models import Member

Row = TypeVar("Row")
Answer = TypeVar("Answer")
Values = dict[str, Any]

# Steps run from the lowest `order` up, so whatever an entry names is there before it.
PEOPLE, PLACES, RESOURCES, AGENTS, TRIGGERS, LAST = 100, 200, 300, 400, 500, 900


@dataclass
class Applying:
    """One pass over a file. It is one transaction, which may well be rolled back."""

    member: Member
    exact: bool = False
    only_new: bool = False
    answers: dict[Hashable, Any] = field(default_factory=dict)
    questions: dict[Hashable, Callable[[], Any]] = field(default_factory=dict)
    # Of the entry in hand: every key that the file gives, and the secrets that it only names.
    given: Values = field(default_factory=dict)
    awaited: list[str] = field(default_factory=list)
    is_new: bool = False
    notes: list[str] = field(default_factory=list)
    secrets: list[NewSecret] = field(default_factory=list)
    undo: list[Callable[[], object]] = field(default_factory=list)  # Run after a rollback.
    planned: set[Hashable] = field(default_factory=set)

    def afterwards(self, key: Hashable, work: Callable[[], object]) -> None:
        """Once for each key, when all is stored."""
        if key not in self.planned:
            self.planned.add(key)
            transaction.on_commit(lambda: work(), robust=True)

    def ask(self, key: Hashable, question: Callable[[], Answer], stand_in: Answer) -> Answer:
        """For a call to another service, which must not hold the database or follow a faulty file.

        The first pass gets `stand_in`. If it succeeds it is rolled back, the question is put, and
        a second pass gets the answer. So `question` must not read what the first pass wrote.
        """
        if key not in self.answers:
            self.questions[key] = question
            return stand_in
        if isinstance(self.answers[key], Exception):
            raise self.answers[key]
        answer: Answer = self.answers[key]
        return answer


@dataclass(frozen=True, kw_only=True)
class Section(Generic[Row]):
    """A list at the top of the file, such as `schedules`."""

    key: str
    noun: str  # For messages: "schedule".
    order: int
    # The API's body for a new one. What it requires, only a new entry needs. With a field
    # `secrets: Secrets`, `show` gives the names of those that are set and `save` gets values.
    entry: type[BaseModel]
    rows: Callable[[Member], Iterable[Row]]  # Those that the member may see.
    show: Callable[[Member, Row], Values]  # Leave out a key that the member may not see.
    # With None, as POST, it gets all that the file gives. With a row, as PATCH, what differs.
    save: Callable[[Applying, Row | None, Values], Row]
    identity: tuple[str, ...] = ("name",)
    repeats: bool = False  # Whether entries may share an identity. They then pair up in order.
    defaults: Callable[[Values], Values] = lambda values: {}  # Those that depend on other keys.
    kept: tuple[str, ...] = ()  # Keys that `--exact` does not reset.
    rank: Callable[[Values], Any] = lambda values: 0  # Lower ones are applied first.
    # Whether `export` lists an entry, given every text in the other sections. By default, yes.
    is_needed: Callable[[Values, set[str]], bool] | None = None


@dataclass(frozen=True, kw_only=True)
class Part(Generic[Row]):
    """One more key in each entry of a section, such as an agent's `contacts`."""

    of: str  # That section's key, or "" for the top of the file, where the row is the organisation.
    key: str
    order: int  # Above that section's.
    shape: Any  # A body, of which `save` gets the keys that differ; or any other type, whole.
    show: Callable[[Member, Row], Any]  # It may raise `Forbidden`.
    save: Callable[[Applying, Row, Any], object]
    default: Any = None  # Unless `shape` is a body. With None, `--exact` never resets it.
    first: Callable[[Member], Any] | None = None  # For a new entry that leaves it out.


@dataclass(frozen=True, kw_only=True)
class ListPart(Generic[Row]):
    """A list in each entry of a section, such as an agent's `rules`."""

    of: str
    key: str
    order: int
    entry: type[BaseModel]
    identity: tuple[str, ...]
    show: Callable[[Member, Row], list[Values]]  # In a stable order. It may raise `Forbidden`.
    save: Callable[[Applying, Row, Values], object]  # One item: its identity, and what differs.
    remove: Callable[[Applying, Row, Values], object]  # Only for `--exact`, and rolling back.


AnyPart = Part[Any] | ListPart[Any]


def fields_of(row: object, body: type[BaseModel], **known: Any) -> Values:
    """For `show`: each of the body's fields from the row's attribute, unless it is given here."""
    return {
        name: known[name] if name in known else getattr(row, name) for name in body.model_fields
    }


def without(body: type[BaseModel], *names: str, **others: Any) -> type[BaseModel]:
    """An API body less some fields, and with others, each given as its type and default."""
    kept: Any = {key: (f.annotation, f) for key, f in body.model_fields.items() if key not in names}
    return create_model(body.__name__, __base__=Body, **kept | others)


@contextmanager
def referring(key: str, name: str) -> Iterator[None]:
    """The actions' “no such agent” does not say which, nor at which key."""
    try:
        yield
    except NotFound:
        raise Invalid(f"There is no {key} {name[:100]}, here or in the file.", key) from None
