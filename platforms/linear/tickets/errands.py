"""Carries a call on an issue out from the outbox, and tells the agent how it really went."""

import json

from core.errors import Conflict, Forbidden, Refusal
from daemon import wire
from orgs import audit
from platforms import adapters, chats
from platforms.contract import Gone, PlatformError, RateLimited, Unreachable
from platforms.linear import teams
from platforms.linear.calls import linear
from platforms.linear.client import Json
from platforms.linear.tickets import issues, reach
from platforms.linear.tickets.tools import QUEUE
from sessions import calls
from sessions.models import Call, Outgoing, Place
from sessions.transcript import writing

# Each change can safely be repeated, but an agent is waiting to hear.
MAX_ATTEMPTS = 3
ENTRIES = {"update_ticket": "updated", "link_ticket": "linked", "close_ticket": "closed"}
ENTRIES |= {"open_ticket": "opened"}


def carry_out(row: Outgoing) -> None:
    for call in Call.objects.filter(pk=row.content["call"], state=Call.State.OPEN):
        with adapters.setbacks():
            try:
                Errand(call).run(row.content["allowed"])
            except RateLimited:
                raise
            except Unreachable as error:
                if row.attempts < MAX_ATTEMPTS:
                    raise
                conclude(call, f"It may or may not have been done. {error}", failed=True)
            except (PlatformError, Refusal) as refusal:
                conclude(call, str(refusal), failed=True)


def give_up(row: Outgoing, reason: str) -> None:
    if row.platform == QUEUE:
        for call in Call.objects.filter(pk=row.content["call"]):
            conclude(call, f"It was given up. {reason}", failed=True)


def conclude(call: Call, result: str, *, failed: bool = False) -> None:
    with writing(call.session_id) as transcript:
        calls.finish(transcript, call, result, failed=failed)


class Errand:
    def __init__(self, call: Call) -> None:
        self.call, self.session, self.wanted = call, call.session, call.arguments
        self.connection = reach.workspace(self.session).connection
        if self.connection.paused:
            raise Conflict("The connection to Linear is paused.")
        self.adapter = linear(self.connection)
        self.own_id = self.adapter.activities.own_id(f"call {call.pk}")

    def places(self) -> dict[str, Place]:
        """Those that it may read, by chat. Another thread may have learnt of a change."""
        self.session.conversation.place.refresh_from_db()
        own = (c for c in reach.readable(self.session) if c.connection == self.connection)
        return {chat.remote_id: chat.place for chat in own}

    def place_of(self, issue: Json, places: dict[str, Place]) -> Place | None:
        return places.get(teams.chat_of(issue))

    def look_again(self, places: set[Place]) -> None:
        """Nothing tells us when a team turns private, or a guest comes to it."""
        for place in {*places, self.session.conversation.place}:
            if place.platform == self.connection.platform:
                chats.current(place.chat.connection, place.chat.remote_id)

    def access(self, name: str) -> tuple[Json, Place]:
        try:
            issue = issues.look_up(self.adapter.client, name)
        except Gone:
            raise Forbidden(reach.OUT_OF_REACH) from None
        if known := self.place_of(issue, self.places()):
            self.look_again({known})
        if not (found := self.place_of(issue, self.places())):
            raise Forbidden(reach.OUT_OF_REACH)
        return issue, found

    def find(self) -> str:
        known = self.places()
        found = issues.search(self.adapter.client, self.wanted["query"], known)
        self.look_again({place for issue in found if (place := self.place_of(issue, known))})
        places = self.places()
        return issues.listing([issue for issue in found if self.place_of(issue, places)])

    def open(self, allowed: list[str]) -> None:
        self.look_again({reach.team_named(self.session, self.wanted["team"]).place})
        self.session.conversation.place.refresh_from_db()
        team = reach.team_named(self.session, self.wanted["team"])
        if self.may_write({team.place}, "a ticket", allowed):
            issue = issues.create(self.adapter.client, team.remote_id, self.wanted, self.own_id)
            self.record(issue["identifier"], team.place)
            conclude(self.call, f"Opened {issue['identifier']}: {issue['url']}")

    def may_write(self, places: set[Place], name: str, allowed: list[str]) -> bool:
        """If not yet, the editors have been asked."""
        readers = sorted(f"{p} ({p.kind})" for p in places if reach.needs_approval(self.session, p))
        if readers and not allowed:
            self.ask_editors(name, readers)
            return False
        if not set(readers) <= set(allowed):
            raise Conflict("The issue has other readers now than when you asked. Nothing was done.")
        return True

    def run(self, allowed: list[str]) -> None:
        client, wanted = self.adapter.client, self.wanted
        if self.call.tool == "find_tickets":
            conclude(self.call, self.find())
            return
        if self.call.tool == "open_ticket":
            self.open(allowed)
            return
        issue, place = self.access(wanted.get("ticket") or reach.own_issue(self.session))
        if self.call.tool == "read_ticket":
            places = self.places()
            text = issues.show(client, issue, lambda other: bool(self.place_of(other, places)))
            conclude(self.call, text)
            return
        other, others_place = self.access(wanted["other"]) if "other" in wanted else (None, place)
        own_id, name = self.own_id, issue["identifier"]
        if not self.may_write({place, others_place}, name, allowed):
            return
        if self.call.tool == "update_ticket":
            issues.update(client, issue, wanted, own_id)
            result = f"Updated {name}."
        elif self.call.tool == "close_ticket":
            state = issues.move(client, issue, wanted.get("outcome", "completed"))
            result = f"Closed {name} as {state}."
        elif other:
            issues.relate(client, issue, other, wanted.get("relation", "related"), own_id)
            result = f"Linked {name} and {other['identifier']}."
        else:
            issues.attach(client, issue, wanted["url"], wanted.get("title", ""), own_id)
            result = f"Linked {name} to that address."
        self.record(name, place)
        conclude(self.call, result)

    def ask_editors(self, name: str, readers: list[str]) -> None:
        call, source = self.call, self.session.conversation
        route = f"{source.place}{'' if source.is_current else ' (earlier)'} to "
        route += f"tickets of {' and '.join(readers)}"
        shown = self.wanted if "team" in self.wanted else self.wanted | {"ticket": name}
        text = "\n".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in shown.items()
        )
        title = f"{call.tool.partition('_')[0].title()} {name}, from {route}"
        operation = wire.Operation(title=title, tool=route, tool_kind="post", input=text)
        with writing(call.session_id) as transcript:
            unasked = Call.objects.filter(pk=call.pk, state=Call.State.OPEN, errand__isnull=True)
            call.errand = {"readers": readers}
            if unasked.update(errand=call.errand):
                calls.ask_editors(transcript, call, operation)

    def record(self, name: str, place: Place) -> None:
        """Without the text: admins read the log, and the team may be private."""
        by, entry = f"agent {self.session.agent.name}", f"ticket.{ENTRIES[self.call.tool]}"
        changed = sorted(self.wanted.keys() - {"ticket"}) or ["state"]
        audit.record_as(by, self.session.org, entry, name, place=str(place), changed=changed)
