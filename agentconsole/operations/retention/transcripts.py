"""Emptying sessions and threads. Their rows stay, with their usage and a notice of what went."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from agentconsole.operations.retention import batches, spared
from approvals.models import Approval, Notification, Proposal
from core.ids import new_id
from daemon import wire
from knowledge.memory.models import Offer
from orgs.models import Organisation
from platforms.models import Draft, Handoff, HeldReply, Inbound
from sessions import files, prompts, turns
from sessions.models import Conversation, Event, File, FilePart, Message, Outgoing, Passage, Session
from sessions.skills.models import Proposal as SkillProposal
from sessions.transcript import Transcript, writing
from triggers.judgements.models import Example, Verdict
from triggers.webhooks.models import Delivery

MARK = "retention"  # The block of the notice in a transcript, and the `command` of one in a thread.
REMOVED = "Removed by the retention policy"


def explanation(what: str, org: Organisation) -> str:
    days = f"{org.transcript_days} {'day' if org.transcript_days == 1 else 'days'}"
    return f"{what} removed after {days} without activity, as the organisation's settings ask."


def due_sessions(org: Organisation, cutoff: datetime) -> QuerySet[Session]:
    events = Event.objects.filter(session=OuterRef("pk")).exclude(block=MARK)
    old = Session.objects.filter(Exists(events), org=org, updated_at__lt=cutoff)
    return old.exclude(spared.is_in_use())


def empty_session(due: QuerySet[Session], session_id: str, org: Organisation) -> bool:
    """A message that wakes it meanwhile is numbered after the notice, and so stays."""
    with transaction.atomic():
        if not due.filter(pk=session_id).exists():
            return False
        with writing(session_id) as transcript:
            session, last = transcript.session, transcript.session.last_seq
            forget(transcript)
            text = explanation("This transcript and its files were", org)
            transcript.add(session.turn_count, "notice", {"text": text, "level": "info"}, MARK)
        # Not through the transcript, which would take this for activity.
        cleared: dict[str, Any] = {"plan": [], "news": [], "briefed": {}, "indexed_seq": last + 1}
        Session.objects.filter(pk=session_id).update(state=Session.State.IDLE, **cleared)
        began = timezone.now()
    remove_copies(session, began)
    batches.delete(Passage.objects.filter(session=session).filter(old_blocks(session, last)))
    # Last, so that after a crash the session is still due.
    batches.delete(session.events.filter(seq__lte=last))
    return True


def old_blocks(session: Session, last: int) -> Exists:
    return Exists(session.events.filter(block=OuterRef("block"), seq__lte=last))


def forget(transcript: Transcript) -> None:
    """The runtime's own history is a copy too. A daemon spares only unpushed work."""
    session = transcript.session
    ran = session.turns.exclude(machine=None).filter(machine__removed_at=None)
    for machine_id in set(ran.values_list("machine", flat=True)):
        turns.command(machine_id, wire.ForgetSession(id=new_id(), session=session.pk))
    transcript.change(has_history=False)


def remove_copies(session: Session, began: datetime) -> None:
    before = {"created_at__lte": began}
    own = {"session": session, **before}
    batches.in_batches(File.objects.filter(**own), files.delete)
    for rows in (
        FilePart.objects.filter(**own),
        Approval.objects.filter(**own),
        session.calls.filter(**before),  # With their questions, and their steps on desktops.
        session.results.filter(**before),
        HeldReply.objects.filter(**own),
        Verdict.objects.filter(**own),
        Offer.objects.filter(**own),
        Draft.objects.filter(turn__in=session.turns.filter(**before)),
        SkillProposal.objects.filter(source__in=session.dispatches.filter(**before)),
    ):
        batches.delete(rows)
    # Learning skips one that has been ranked.
    ranked = Coalesce("ranked_first", Value(""))
    batches.update(session.dispatches.filter(**before), text="", ranked_first=ranked)
    # A turn without prompts would pass for one that was never heard, and be sent again.
    stub = {"inbox": [prompts.inbox_entry(wire.GATEWAY_NAME, REMOVED, [])], "prompts": [REMOVED]}
    batches.update(session.turns.filter(**before), briefing="", answer="", so_far="", **stub)


def removable(messages: QuerySet[Message]) -> QuerySet[Message]:
    """A judgement's example would go with its message, and somebody chose to keep that."""
    return messages.exclude(command=MARK).filter(
        ~Exists(Example.objects.filter(message=OuterRef("pk")))
    )


def due_conversations(org: Organisation, cutoff: datetime) -> QuerySet[Conversation]:
    own = {"conversation": OuterRef("pk")}
    has_words = Q(Exists(removable(Message.objects.filter(**own)))) | ~Q(title=REMOVED)
    old = Conversation.objects.filter(has_words, place__org=org, updated_at__lt=cutoff)
    recent = Session.objects.filter(updated_at__gte=cutoff, **own)
    written = removable(Message.objects.filter(created_at__gte=cutoff, **own))
    return old.filter(~Exists(recent), ~Exists(written)).exclude(spared.threads_in_use("pk"))


def empty_conversation(due: QuerySet[Conversation], key: int, org: Organisation) -> bool:
    with transaction.atomic():
        if not (conversation := due.filter(pk=key).select_related("place").first()):
            return False
        before = {"created_at__lte": timezone.now()}
        Conversation.objects.filter(pk=key).update(title=REMOVED)
        Handoff.objects.filter(thread=key).update(question=REMOVED)
        if conversation.is_thread:
            conversation.messages.filter(command=MARK).delete()
            text = explanation("Earlier messages and their files were", org)
            notice = {"kind": Message.Kind.NOTICE, "created_at": conversation.updated_at}
            conversation.messages.create(text=text, command=MARK, **notice)
    batches.in_batches(File.objects.filter(thread=key, **before), files.delete)
    batches.delete(Outgoing.objects.filter(conversation=key, **before))
    batches.delete(removable(conversation.messages.filter(**before)))
    return True


def remove_stray_copies(org: Organisation, cutoff: datetime) -> None:
    """Those that belong to no one session. Each also has a fixed limit of its own."""
    old = {"created_at__lt": cutoff}
    batches.delete(Notification.objects.filter(member__org=org, **old))
    batches.delete(Inbound.objects.filter(connection__org=org, state=Inbound.State.FAILED, **old))
    decided = Proposal.objects.exclude(state=Proposal.State.PENDING)
    batches.delete(decided.filter(org=org, **old))
    handled = Delivery.objects.exclude(state=spared.PENDING).filter(webhook__org=org, **old)
    worded = handled.exclude(payload="", headline="")
    batches.update(worded, has_payload=False, payload="", headline="")
