"""Each call goes through the outbox, since it must ask Linear whose the issue is."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from core.api import Body
from core.errors import Conflict, Invalid
from platforms.linear.tickets import reach
from sessions import calls, outbox
from sessions.models import Call, Turn
from sessions.seams import Tool
from sessions.tools.talk import ONE_LINE
from sessions.transcript import Transcript

QUEUE = "linear-ticket"
MAX_TEXT_CHARS = 10_000  # All of a change must fit on an approval card.
IDENTIFIER = r"^([A-Za-z0-9]{1,10}-[0-9]{1,9})?$"
Name = Annotated[str, Field(max_length=100, pattern=ONE_LINE)]


class Find(Body):
    query: str = Field(
        max_length=200, pattern=ONE_LINE, description="Words that all occur in its title or text."
    )


class Open(Body):
    title: str = Field(max_length=255, pattern=ONE_LINE)
    description: str = Field("", max_length=MAX_TEXT_CHARS, description="Markdown.")
    team: str = Field(
        "", max_length=200, description="By default this conversation's, or the only one you reach."
    )


class Ticket(Body):
    ticket: str = Field(
        "", pattern=IDENTIFIER, description="Such as ENG-12. By default this conversation's."
    )


class Update(Ticket):
    title: str | None = Field(None, max_length=255, pattern=ONE_LINE)
    description: str | None = Field(
        None, max_length=MAX_TEXT_CHARS, description="Markdown. It replaces the old one."
    )
    state: Name | None = Field(None, description="One of the team's, by name.")
    priority: Literal["none", "urgent", "high", "medium", "low"] | None = None
    add_labels: list[Name] = Field([], max_length=10)
    remove_labels: list[Name] = Field([], max_length=10)
    comment: str = Field(
        "", max_length=MAX_TEXT_CHARS // 2, description="Markdown. Your answer is posted anyway."
    )


class Link(Ticket):
    url: str = Field("", max_length=2000, pattern=r"^(https?://[!-~]+)?$")
    title: str = Field("", max_length=200, description="For the URL.")
    other: str = Field("", pattern=IDENTIFIER, description="Another issue, instead of a URL.")
    relation: Literal["related", "blocks", "blocked_by", "duplicate"] = Field(
        "related", description="What this issue is to the other."
    )


class Close(Ticket):
    outcome: Literal["completed", "canceled"] = "completed"


def begin(tool: str, transcript: Transcript, turn: Turn, arguments: Body) -> Call:
    session, wanted = transcript.session, arguments.model_dump(exclude_defaults=True)
    connection = reach.workspace(session).connection
    if isinstance(arguments, Find) and not arguments.query.strip():
        raise Invalid("Give a word to look for.", "query")
    if isinstance(arguments, Open):
        if not arguments.title.strip():
            raise Invalid("Give it a title.", "title")
        wanted["team"] = reach.team_named(session, arguments.team).place.name
    if isinstance(arguments, Ticket) and not (arguments.ticket or reach.own_issue(session)):
        raise Invalid("This conversation is not on an issue. Name one.", "ticket")
    if isinstance(arguments, Update) and not wanted.keys() - {"ticket"}:
        raise Invalid("Give something to change.")
    if isinstance(arguments, Link) and bool(arguments.url) == bool(arguments.other):
        raise Invalid("Give either a url or another issue.")
    if connection.paused:
        raise Conflict("The connection to Linear is paused.")
    if twin := calls.twin(turn, tool, wanted):
        return twin
    call = calls.begin(turn, tool, wanted)
    enqueue(call, allowed=[])
    return call


def enqueue(call: Call, allowed: list[str]) -> None:
    content = {"kind": QUEUE, "call": call.pk, "allowed": allowed}
    outbox.enqueue(call.session.conversation_id, QUEUE, call.session_id, content)


def go_on(transcript: Transcript, call: Call) -> None:
    """An approval holds for the readers that its card named."""
    enqueue(call, allowed=(call.errand or {})["readers"])


def tool(name: str, description: str, arguments: type[Body]) -> tuple[str, Tool]:
    run: Callable[[Transcript, Turn, Body], Call] = partial(begin, name)
    is_read = arguments in (Ticket, Find)
    return name, Tool(
        description, arguments, run, go_on, read_only=is_read, is_offered=reach.is_offered
    )


TOOLS = dict(
    [
        tool("find_tickets", "Searches the Linear issues that you reach, newest first.", Find),
        tool("read_ticket", "A Linear issue, with its links and latest comments.", Ticket),
        tool("open_ticket", "Opens a Linear issue. Search first, so as to open none twice.", Open),
        tool("update_ticket", "Changes a Linear issue, or comments on it.", Update),
        tool("link_ticket", "Links a Linear issue to a URL, or to another issue.", Link),
        tool("close_ticket", "Closes a Linear issue, as completed or canceled.", Close),
    ]
)
