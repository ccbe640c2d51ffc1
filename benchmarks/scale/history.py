"""An organisation's past, written straight to its tables: 200 sessions a day, ten events each."""

import json
import random
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from itertools import accumulate, product
from typing import Any

from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from agents.models import Agent
from approvals.models import Approval
from benchmarks.scale.organisation import Cast
from benchmarks.scale.wording import COMMON, RARE, TECHNICAL
from daemon import wire
from orgs.models import AuditEntry, Member
from sessions import word_index
from sessions.models import Conversation, Event, Message, Passage, Place, Session, Turn
from triggers.usage.models import Tally

BETWEEN_SESSIONS = timedelta(days=1) / 200
RARE_SESSIONS, LIVE_SESSIONS = 20, 20
AT_ONCE = 2000
ACTIONS = ("agent.changed", "approval.decided", "room.member_added", "session.renamed")
SYLLABLES = (
    "ba",
    "ce",
    "di",
    "fo",
    "gu",
    "ha",
    "je",
    "ki",
    "lo",
    "mu",
    "na",
    "pe",
    "ri",
    "so",
    "tu",
)
WORDS = ["".join(parts) for parts in product(SYLLABLES, repeat=4)]
Draft = tuple[str, str, dict[str, Any]]  # An event's kind, block and data.


def zipf(count: int) -> list[float]:
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


class Tables:
    """Gathers rows by model. Making a million model instances would take minutes."""

    def __init__(self) -> None:
        self.rows: dict[type[Model], list[dict[str, Any]]] = defaultdict(list)
        self.passages = list[Passage]()
        self.last_ids: dict[type[Model], int] = {}

    def add(self, model: type[Model], /, **values: Any) -> None:
        self.rows[model].append(values)

    def add_numbered(self, model: type[Model], **values: Any) -> int:
        if model not in self.last_ids:
            last = model._default_manager.order_by("pk").last()
            self.last_ids[model] = last.pk if last else 0
        self.last_ids[model] += 1
        self.add(model, id=self.last_ids[model], **values)
        return self.last_ids[model]

    def add_passage(self, text: str, **owner: Any) -> None:
        owner = {"session_id": None, "block": "", "message_id": None} | owner
        number = self.add_numbered(Passage, text=text, **owner)
        self.passages.append(Passage(id=number, text=text, **owner))

    @transaction.atomic
    def flush(self) -> None:
        for model, rows in self.rows.items():
            insert(model, rows)
        word_index.add(self.passages)
        self.rows.clear()
        self.passages.clear()


def insert(model: type[Model], rows: list[dict[str, Any]]) -> None:
    """The rows all have the same keys. Any other column gets its default."""
    options = model._meta
    rest = [f for f in options.concrete_fields if f.attname not in rows[0] and not f.primary_key]
    defaults = [field.get_db_prep_save(field.get_default(), connection) for field in rest]
    names = [*rows[0], *(str(field.column) for field in rest)]
    into = f"{options.db_table} ({', '.join(map(connection.ops.quote_name, names))})"
    values = [[*row.values(), *defaults] for row in rows]
    if connection.vendor == "postgresql":
        with connection.borrowed() as own, own.cursor().copy(f"COPY {into} FROM STDIN") as copy:  # type: ignore[attr-defined]
            for row in values:
                copy.write_row(row)
        return
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(names))})", values)


def stamp(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)


class History:
    def __init__(self, cast: Cast, dice: random.Random) -> None:
        self.cast, self.dice, self.tables = cast, dice, Tables()
        self.odds = {n: zipf(n) for n in (len(WORDS), len(cast.agents), len(cast.rooms))}
        self.tool = wire.Tool(id="1", title="", tool_kind="execute").model_dump(exclude={"kind"})
        self.turns = Counter[tuple[date, str]]()

    def pick(self, among: list[Any], count: int = 1) -> list[Any]:
        return self.dice.choices(among, cum_weights=self.odds[len(among)], k=count)

    def sentence(self, length: int, *more: str) -> str:
        return " ".join([*self.pick(WORDS, length), *more])

    def write(self, count: int, until: datetime, *, is_past: bool = False) -> None:
        """What `is_past` has no live session, and none with the rare word."""
        live = 0 if is_past else LIVE_SESSIONS
        people, direct = self.cast.people, self.cast.direct
        for left in reversed(range(count)):
            # The rare word is in the admin's and the newcomer's own sessions, by turns.
            share, rest = divmod(left + 1, count // RARE_SESSIONS)
            rest = rest or is_past
            who = self.dice.randrange(len(people) - 1) if rest else -(share % 2)
            is_direct = not rest or self.dice.random() < 0.4
            place = direct[who] if is_direct else self.pick(self.cast.rooms)[0]
            state = "queued" if left < live else "failed" if left % 37 == 0 else "idle"
            asked = self.sentence(12, *[COMMON] * (left % 4 == 0), *[] if rest else [RARE])
            self.add_session(until - left * BETWEEN_SESSIONS, people[who], place, state, asked)
            if left % AT_ONCE == 0:
                self.tables.flush()
        for (day, agent), turns in self.turns.items():
            key = {"org_id": self.cast.org.pk, "day": day.isoformat(), "agent": agent}
            sums = {"turns": turns, "tokens": 9000 * turns, "cost": turns / 20}
            self.tables.add(Tally, trigger="person", model="fake", **key, **sums)
        self.tables.flush()
        self.turns.clear()
        self.tables.last_ids.clear()

    def add_session(self, when: datetime, who: Member, place: Place, state: str, text: str) -> str:
        add, at, agent = self.tables.add, stamp(when), self.pick(self.cast.agents)[0]
        made, times = {"created_at": at}, {"created_at": at, "updated_at": at}
        session, turn = self.dice.randbytes(7).hex(), self.dice.randbytes(7).hex()
        talk = self.tables.add_numbered(Conversation, place_id=place.pk, title=text[:44], **times)
        said = {"conversation_id": talk, "author_id": who.user_id, "author_name": who.user.email}
        message = self.tables.add_numbered(Message, text=text, delivery_key=turn, **said, **made)
        if place.platform:
            self.tables.add_passage(text, message_id=message)
        drafts = self.exchange(1, who, agent, text)
        links = {"org_id": place.org_id, "agent_id": agent.pk}
        runs = {"machine_id": agent.machine_id, "started_by_id": who.user_id, "state": state}
        counts = {"turn_count": 1, "last_seq": len(drafts), "indexed_seq": len(drafts)}
        add(Session, id=session, conversation_id=talk, **links, **runs, **counts, **times)
        ending = {"queued": ("queued", ""), "failed": ("ended", "failed")}.get(state)
        ended = dict(zip(("state", "outcome"), ending or ("ended", "done"), strict=True))
        ran = {"machine_id": agent.machine_id, "tokens": 9000, "cost": 0.05, "is_counted": True}
        inbox = json.dumps([{"author": who.user.email, "text": text, "attachments": []}])
        add(Turn, id=turn, session_id=session, number=1, inbox=inbox, **ended, **ran, **made)
        self.add_events(session, 1, 0, drafts, at)
        self.turns[when.date(), agent.pk] += 1
        if talk % 4 == 0:
            asked = {"session_id": session, "turn_id": turn, "operation": '{"title": "make test"}'}
            decided = {"state": "allowed", "decision": "allow_once", "decided_at": at}
            add(Approval, id=turn, expires_at=at, **links, **asked, **decided, **made)
        done = {"actor": who.user.email, "action": self.dice.choice(ACTIONS), "target": agent.name}
        add(AuditEntry, org_id=place.org_id, **done, **made)
        return session

    def exchange(self, turn: int, who: Member, agent: Agent, text: str) -> list[Draft]:
        """One turn's ten events. A block without a name is named after its first event."""
        email, tool = who.user.email, self.tool | {"title": self.sentence(3)}
        result = {"status": "completed", "output": self.sentence(20, TECHNICAL), "seconds": 1.5}
        code = f"`{self.sentence(1)}` and **{self.sentence(2)}**."
        return [
            ("message", "", {"author": email, "author_name": email, "text": text}),
            ("turn_start", "", {"agent": agent.name}),
            ("tool", f"tool-{turn}-1", tool),
            ("tool", f"tool-{turn}-1", tool | result),
            *[("text", "text", {"text": self.sentence(6, "")}) for _ in range(3)],
            ("text", "text", {"text": self.sentence(3, COMMON, code)}),
            ("usage", "", {"input_tokens": 8000, "output_tokens": 1000, "cost": 0.05}),
            ("turn_end", "", {"outcome": "done", "seconds": 20, "tokens": 9000, "cost": 0.05}),
        ]

    def add_events(self, session: str, turn: int, after: int, drafts: list[Draft], at: Any) -> None:
        texts, paragraph = defaultdict[str, str](str), ""
        for seq, (kind, name, data) in enumerate(drafts, after + 1):
            if kind == "text":
                paragraph = paragraph or f"text-{turn}-at-{seq}"
            block = paragraph if kind == "text" else name or f"{kind}-{seq}"
            place = {"session_id": session, "seq": seq, "turn": turn, "block": block}
            self.tables.add(Event, kind=kind, data=json.dumps(data), created_at=at, **place)
            if searched := data.get("text") or data.get("output"):
                texts[block] += searched
        for block, text in texts.items():
            self.tables.add_passage(text, session_id=session, block=block)

    def write_long_session(self, turns: int) -> str:
        """The admin's, with ten events to a turn."""
        now, admin, agent = timezone.now(), self.cast.people[0], self.cast.agents[0]
        session = self.add_session(now, admin, self.cast.direct[0], "idle", "A long one")
        first = self.tables.rows[Turn][-1]
        for turn in range(2, turns + 1):
            drafts = self.exchange(turn, admin, agent, self.sentence(12))
            self.add_events(session, turn, len(drafts) * (turn - 1), drafts, stamp(now))
            self.tables.add(Turn, **first | {"id": self.dice.randbytes(7).hex(), "number": turn})
        self.tables.flush()
        seq = Event.objects.filter(session=session).count()
        Session.objects.filter(pk=session).update(turn_count=turns, last_seq=seq, indexed_seq=seq)
        return session
