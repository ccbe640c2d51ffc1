"""Keeps a thread's sessions on the commit that it is about, and apart from secrets if need be."""

from typing import Any

from django.db import transaction
from django.db.models import Q

from core.ids import new_id
from daemon import wire
from orgs import hints
from sessions import calls, turns
from sessions.models import Place, Revision, Session
from sessions.transcript import Transcript, writing


@transaction.atomic
def follow(place: Place, thread_key: str, **values: Any) -> Revision:
    """`values` are fields of `Revision`. The thread need not have a conversation yet."""
    revision, _ = Revision.objects.update_or_create(values, place=place, thread_key=thread_key)
    is_there = Q(conversation__thread_key=thread_key)
    is_there |= Q(conversation__origin__conversation__thread_key=thread_key)
    sessions = Session.objects.filter(is_there, conversation__place=place)
    for session in sessions.only("agent", "revision", "is_untrusted", "retired"):
        is_changed = session.is_untrusted != revision.distrusts(session.agent_id)
        is_new = session.revision_id is None
        if is_new or (is_changed and not session.retired):
            with writing(session.pk) as transcript:
                transcript.change(revision_id=revision.pk)
                if is_changed:
                    retire(transcript)
    return revision


def retire(transcript: Transcript) -> None:
    """Its folders may hold secrets, or what an outsider has planted, so neither kind goes on."""
    session = transcript.session
    calls.stop_everything(transcript, "a change in how far its code is trusted")
    transcript.change(retired=True, heard_until=0)  # The next one is told the whole thread.
    how = "with" if session.is_untrusted else "without"
    transcript.notice(f"From here on, a fresh session works {how} the agent's secrets.")
    if session.machine_id and not session.terminal_command:
        # Which also ends its runtime and its MCP servers, and spares unpushed work.
        turns.command(session.machine_id, wire.ForgetSession(id=new_id(), session=session.pk))
    hints.changed(session.org_id, "session")
