"""Waiting for a release's build. Runtimes refuse a long `sleep`, and a turn may not be silent."""

from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from django.utils import timezone

from core.errors import NotFound, Refusal, Unavailable
from platforms.github.tools import published, reach, reads
from platforms.github.tools.pulls import checked_ref
from platforms.models import Chat
from sessions import calls
from sessions.models import Call, Turn
from sessions.seams import Tool
from sessions.transcript import Transcript, writing

if TYPE_CHECKING:
    from platforms.github.client import Client

NAME = "await_release"
PATIENCE = timedelta(hours=1)
FOR_FIRST_CHECK = timedelta(minutes=5)


def begin(transcript: Transcript, turn: Turn, arguments: published.OfRelease) -> Call:
    chat = reach.find(transcript.session, arguments.repository)
    reach.check(transcript.session, chat, None, writes=False)
    wanted = {"chat": chat.pk, "tag": checked_ref(arguments.tag, "tag")}
    return calls.twin(turn, NAME, wanted) or calls.begin(turn, NAME, wanted)


def look_at_all() -> None:
    for call in Call.objects.filter(state=Call.State.OPEN, tool=NAME):
        try:
            result, failed = look(call), False
        except Refusal as refusal:
            result, failed = str(refusal), True
        if result:
            with writing(call.session_id) as transcript:
                calls.finish(transcript, call, result, failed=failed)


def look(call: Call) -> str:
    """The outcome, or "" while there is none. Grants and readers are looked at afresh each time."""
    chat = Chat.objects.filter(pk=call.arguments["chat"]).first()
    if chat is None:
        raise NotFound("The app is no longer installed on that repository.")
    waited = timezone.now() - call.created_at
    read = partial(retell_if_settled, call.arguments["tag"], waited)
    try:
        return reads.later(call.session, chat, None, read)()
    except Unavailable:
        if waited < PATIENCE:
            return ""
        raise


def retell_if_settled(tag: str, waited: timedelta, client: "Client", chat: str) -> str:
    published.find(client, chat, tag)
    states = [state for _, state, _ in published.checks_on(client, chat, tag)]
    is_running = any(state in published.UNFINISHED for state in states)
    goes_on = waited < PATIENCE if is_running else not states and waited < FOR_FIRST_CHECK
    return "" if goes_on else published.retell(tag, client, chat)


TOOLS = {
    NAME: Tool(
        "Waits until the checks on a release's commit have finished, for an hour at most, and then "
        "answers as read_release does.",
        published.OfRelease,
        begin,
        is_offered=reach.has_grant,
    )
}
