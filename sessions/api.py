from datetime import datetime
from typing import Annotated, Any

from django.db.models import OuterRef, Q, QuerySet, Subquery, Sum
from django.http import HttpResponse, HttpResponseBase
from ninja import File as Multipart
from ninja import Query, Router, Schema
from ninja.files import UploadedFile
from ninja.params import functions as params
from pydantic import BaseModel, ConfigDict, Field

from agents import agents
from agents.api import Message
from agents.models import Agent
from core.api import Body, Page, Paging, paged
from core.errors import get_or_refuse
from core.http import LongPoll, answer_again_later
from core.planning import mostly
from daemon import wire
from orgs.access import ApiRequest
from sessions import (
    conversations,
    export,
    files,
    listing,
    places,
    queueing,
    seams,
    search,
    transcript,
    turns,
    worktrees,
)
from sessions.models import Call, Event, File, Session, Turn

router = Router(tags=["Sessions"])
MAX_WAIT_SECONDS = 60
MAX_EVENTS = 1000
Key = Annotated[str, params.Header("", alias="Idempotency-Key")]


class NewMessage(Body):
    text: str
    files: list[str] = Field([], description="Ids from `POST files`.")
    result_schema: Any = Field(None, description="Demands a result that fits this JSON Schema.")
    check: str | None = Field(None, description="Demands one that passes this check of the agent.")

    @property
    def has_demand(self) -> bool:
        return bool(self.check) or self.result_schema is not None

    def demand(self, agent: Agent) -> conversations.Demanding:
        return seams.demanders[seams.CHECKS].asked_for(agent, self.check, self.result_schema)


class NewSession(NewMessage):
    agent: str
    room: str | None = Field(None, description="Starts a thread there. With none it is direct.")


class SessionChange(Body):
    title: str


class Started(BaseModel):
    id: str


class Sent(Started):
    woken: bool = Field(description="False for a command, or a message for someone else.")


class SessionOut(Started):
    agent: str
    title: str
    state: Session.State
    result: Any = Field(
        description="The `answer`. But once a result has been demanded in this session, the JSON "
        "value handed in for the last demand: null until it has passed."
    )
    answer: str | None = Field(description="The text of the last turn, if that turn is done.")
    room: str | None
    thread: int | None
    called_by: str | None = Field(description="The session whose `call_agent` started this one.")
    machine: str | None = Field(description="Null while it waits for one of its agent's pool.")
    branch: str
    is_untrusted: bool = Field(description="It works on an outsider's code, without secrets.")
    is_read_only: bool = Field(description="It only looks, as a responsibility's check does.")
    tokens: int
    cost: float
    last_seq: int
    created_at: datetime
    updated_at: datetime


class SessionDetail(SessionOut):
    waiting_because: str | None = Field(description="Why a queued session has not started.")


class EventOut(BaseModel):
    """Its other fields depend on its kind; docs/api.md lists them."""

    model_config = ConfigDict(extra="allow")

    seq: int
    kind: str
    turn: int
    created_at: datetime


class EventQuery(Schema):
    after: int = Field(0, ge=0, le=2**31)
    wait: float = Field(0, ge=0, description=f"Seconds, of which {MAX_WAIT_SECONDS} count.")
    cursor: int = Field(0, ge=0, le=2**31, description="The same as `after`.")


class FileOut(BaseModel):
    id: str
    name: str
    media_type: str
    size: int
    purpose: str


class Push(Body):
    message: str = Field("", max_length=10_000, description="For what is not yet committed.")


class Terminal(BaseModel):
    command: str


def described(sessions: QuerySet[Session]) -> QuerySet[Any]:
    own = Turn.objects.filter(session=OuterRef("pk"))
    last = own.filter(number=OuterRef("turn_count"), outcome="done")
    return sessions.select_related("agent", "conversation__place", "machine").annotate(
        caller=Subquery(Call.objects.filter(child=OuterRef("pk")).values("session")),
        answer=Subquery(last.values("answer")),
        tokens=Subquery(own.values("session").annotate(n=Sum("tokens")).values("n")),
        cost=Subquery(own.values("session").annotate(n=Sum("cost")).values("n")),
    )


def show_session(session: Any) -> SessionOut:
    names = {"agent": session.agent.name, "machine": session.machine and session.machine.name}
    conversation = session.conversation
    given = names | {"title": conversation.title, "called_by": session.caller}
    given["room"] = conversation.place.name or None
    given["thread"] = conversation.pk if conversation.is_thread else None
    given["result"] = session.answer
    for demander in turns.demanders(session):
        given["result"] = demander.value_of(session)
    own = {name: getattr(session, name) for name in SessionOut.model_fields.keys() - given.keys()}
    return SessionOut(**given, **own)


def show_file(file: File) -> FileOut:
    return FileOut.model_validate(file, from_attributes=True)


@router.get("sessions", response=Page[SessionOut])
def list_sessions(
    request: ApiRequest,
    paging: Query[Paging],
    agent: str = "",
    q: str = "",
    state: str = "",
    room: str = "",
) -> Page[SessionOut]:
    """`q` finds sessions whose title or transcript holds every word."""
    wanted = {"agent__name": agent, "conversation__place__name": room}
    rows = listing.sessions_of(request.auth).filter(**{k: v for k, v in wanted.items() if v})
    if state:
        rows = rows.filter(mostly("state", state) if state == "idle" else Q(state=state))
    return paged(described(search.sessions_matching(rows, q)), paging, show_session)


@router.post("sessions", response={201: Started})
def start_session(request: ApiRequest, body: NewSession, key: Key = "") -> Started:
    member = request.auth
    agent = agents.access_agent(member, body.agent)
    room = None if body.room is None else places.access_room(member, body.room)
    demand = body.demand(agent) if body.has_demand else None
    started = conversations.start_session(member, agent, body.text, body.files, key, room, demand)
    return Started(id=started)


@router.get("sessions/{id}", response=SessionDetail)
def get_session(request: ApiRequest, id: str) -> SessionDetail:
    session = get_or_refuse(described(Session.objects.visible_to(request.auth)), pk=id)
    why = queueing.why_queued(session)
    return SessionDetail(**dict(show_session(session)), waiting_because=why)


@router.patch("sessions/{id}", response=SessionOut)
def rename_session(request: ApiRequest, id: str, body: SessionChange) -> SessionOut:
    session = get_or_refuse(described(Session.objects.visible_to(request.auth)), pk=id)
    conversations.rename_session(request.auth, session, body.title)
    return show_session(session)


@router.delete("sessions/{id}", response={204: None})
def delete_session(request: ApiRequest, id: str) -> None:
    conversations.delete_session(request.auth, id)


@router.post("sessions/{id}/messages", response=Sent)
def send_message(request: ApiRequest, id: str, body: NewMessage, key: Key = "") -> Sent:
    """During a turn it is queued. The id differs if a fresh session has taken this one's place."""
    member = request.auth
    demand = (
        body.demand(conversations.access_session(member, id).agent) if body.has_demand else None
    )
    woken = conversations.send_message(member, id, body.text, body.files, key, demand)
    return Sent(id=woken or id, woken=bool(woken))


@router.post("sessions/{id}/resume", response=Started)
def resume_chain(request: ApiRequest, id: str) -> Started:
    """Lets agents wake each other again after the loop breaker has stopped them."""
    conversations.resume_chain(request.auth, id)
    return Started(id=id)


@router.post("sessions/{id}/cancel", response=Started)
def stop_session(request: ApiRequest, id: str) -> Started:
    conversations.stop_session(request.auth, id)
    return Started(id=id)


@router.post("sessions/{id}/continue", response=Started)
def continue_session(request: ApiRequest, id: str) -> Started:
    """After a turn that did not finish, or to try one now that waits for a quota."""
    conversations.continue_session(request.auth, id)
    return Started(id=id)


@router.get("sessions/{id}/events", response=Page[EventOut])
def list_events(request: ApiRequest, id: str, query: Query[EventQuery]) -> Page[EventOut]:
    """Waits while there are none."""
    session = get_or_refuse(Session.objects.visible_to(request.auth).only("last_seq"), pk=id)
    after = max(query.after, query.cursor)
    events = Event.objects.filter(session=id, seq__gt=after).order_by("seq")
    if session.last_seq <= after:
        if seconds := min(query.wait, MAX_WAIT_SECONDS):
            answer_again_later(request, LongPoll(transcript.topic(id), seconds, events.exists))
        return Page(items=[])
    rows = events.values("data", *EventOut.model_fields)[:MAX_EVENTS]
    items = [EventOut(**row.pop("data"), **row) for row in rows]
    return Page(items=items, next=str(items[-1].seq) if len(items) == MAX_EVENTS else None)


@router.get("sessions/{id}/export")
def export_session(request: ApiRequest, id: str) -> HttpResponse:
    """The transcript as Markdown."""
    text = export.as_markdown(conversations.access_session(request.auth, id))
    return HttpResponse(text, content_type="text/markdown; charset=utf-8")


@router.get("sessions/{id}/changes", response=wire.Changes)
def show_changes(request: ApiRequest, id: str) -> wire.Changes:
    return worktrees.changes(conversations.access_session(request.auth, id))


@router.post("sessions/{id}/push", response=Message)
def push_branch(request: ApiRequest, id: str, body: Push | None = None) -> Message:
    session = conversations.access_session(request.auth, id)
    return Message(detail=worktrees.push(request.auth, session, body.message if body else ""))


@router.post("sessions/{id}/terminal", response=Terminal)
def open_terminal(request: ApiRequest, id: str) -> Terminal:
    """No turn starts until the command has exited or this is deleted."""
    session = conversations.access_session(request.auth, id)
    return Terminal(command=worktrees.open_terminal(request.auth, session))


@router.delete("sessions/{id}/terminal", response={204: None})
def close_terminal(request: ApiRequest, id: str) -> None:
    worktrees.close_terminal(request.auth, conversations.access_session(request.auth, id))


@router.get("sessions/{id}/files", response=Page[FileOut])
def list_files(request: ApiRequest, id: str, paging: Query[Paging]) -> Page[FileOut]:
    return paged(
        files.of_session(conversations.access_session(request.auth, id)), paging, show_file
    )


@router.post("files", response={201: FileOut})
def upload_file(request: ApiRequest, file: Multipart[UploadedFile]) -> FileOut:
    """An upload that no message carries within a day is discarded."""
    return show_file(files.upload(request.auth, [file])[0])


@router.get("files/{id}")
def download_file(request: ApiRequest, id: str) -> HttpResponseBase:
    return files.respond(get_or_refuse(File.objects.visible_to(request.auth), pk=id))
