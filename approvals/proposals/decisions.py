"""The end of a proposal: approved and started, declined, or expired."""

from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.text import Truncator

from approvals import requests, seams
from approvals.models import Approval, Proposal
from approvals.proposals import telling, tool
from core.errors import Conflict, Forbidden, Invalid, get_or_refuse
from orgs import audit
from orgs.models import Member
from sessions import calls, places, posts, prompts, turns, waking
from sessions.models import Conversation, Message, Place, Seat, Session
from sessions.transcript import writing

State, Decision = Proposal.State, Approval.Decision


def is_proposal(some_id: str) -> bool:
    """They are listed and decided among the approvals."""
    return Proposal.objects.filter(pk=some_id).exists()


def access_proposal(member: Member, proposal_id: str) -> Proposal:
    rows = Proposal.objects.visible_to(member).select_related("agent", "decided_by", "org")
    return get_or_refuse(rows, pk=proposal_id)


def decide(
    member: Member, proposal_id: str, decision: str, comment: str = "", via: str = ""
) -> Proposal:
    """The work is queued in the transaction that closes the proposal, and so exactly once."""
    proposal = access_proposal(member, proposal_id)
    if len(comment) > requests.MAX_REASON_CHARS:
        raise Invalid(f"A reason may have {requests.MAX_REASON_CHARS:,} characters.", "reason")
    expire(proposal)
    with transaction.atomic():
        if not Proposal.objects.decidable_by(member).filter(pk=proposal.pk).exists():
            raise Forbidden(f"Only an editor of {proposal.agent.name} can decide this.")
        state = State.DENIED if decision == Decision.DENY else State.ALLOWED
        comment = prompts.masked(proposal.agent, comment.strip()) if state == State.DENIED else ""
        if not close(proposal, state, decided_by=member.user, comment=comment):
            proposal.refresh_from_db()
            by = f" by {proposal.decided_by}" if proposal.decided_by else ""
            raise Conflict(f"This proposal was already {proposal.outcome.lower()}{by}.")
        if decision not in (Decision.ALLOW_ONCE, Decision.ALLOW_SESSION, Decision.DENY):
            raise Invalid("No rule approves proposals. Choose allow_once or deny.", "decision")
        if state == State.ALLOWED:
            start_work(member, proposal)
        about = {"id": proposal.pk, "decision": decision} | ({"via": via} if via else {})
        audit.record(member, "proposal.decided", proposal.agent.name, **about)
    return proposal


def close(proposal: Proposal, state: str, **values: Any) -> bool:
    """Whoever changes the row wins; for everyone else this returns False."""
    values |= {"state": state, "decided_at": timezone.now()}
    if not Proposal.objects.pending().filter(pk=proposal.pk).update(**values):
        return False
    proposal.refresh_from_db()
    telling.redraw(proposal)
    if proposal.session_id:
        with writing(proposal.session_id) as transcript:
            by = f" by {proposal.decided_by}" if proposal.decided_by else ""
            transcript.notice(f"The proposal “{proposal.title}”: {proposal.outcome.lower()}{by}.")
            calls.tell_later(transcript, f"Your proposal is closed: {tool.describe(proposal)}.")
    return True


def expire(proposal: Proposal) -> None:
    if proposal.state == State.PENDING and proposal.expires_at <= timezone.now():
        with transaction.atomic():
            if close(proposal, State.EXPIRED):
                name = proposal.agent.name
                audit.record_as("system", proposal.org, "proposal.expired", name, id=proposal.pk)


def start_work(member: Member, proposal: Proposal) -> None:
    agent, conversation = proposal.agent, open_conversation(proposal)
    if agent.repository and agent.repository.removed_at:
        raise Conflict(f"The work cannot start: the repository of {agent.name} is gone.")
    author = waking.Author(Message.Kind.BOT, f"the proposal that {member.user} approved")
    session = waking.new_session(conversation, agent, author)
    asker = proposal.session.started_by_id if proposal.session else None
    Session.objects.filter(pk=session.pk).update(started_by=asker or member.user_id)
    proposal.work = session
    proposal.save(update_fields=["work"])
    # Word for word, unless a runtime would take it for one of its own commands.
    is_command = proposal.task.startswith("/")
    why = f"{member.user} approved its proposal"
    entry = prompts.inbox_entry("an approved proposal", proposal.task, [], why=why)
    with writing(session.pk) as transcript:
        turn = turns.enqueue(transcript, [entry | {"signed": is_command}])
        said = Message(kind=author.kind, author_name=author.name, text=proposal.task)
        waking.show(transcript, turn.number, said)


def open_conversation(proposal: Proposal) -> Conversation:
    """With the readers of the one that proposed. Nothing opens a thread before outsiders."""
    agent, place = proposal.agent, proposal.place
    seat = place.seats.filter(agent=agent).first()
    if why := places.why_not_here(agent, place, seat):
        raise Conflict(f"{agent.name} can no longer work where it proposed this: {why}.")
    is_heard = seat is not None and seat.answers != Seat.Answers.NOTHING
    is_inside = place.kind != Place.Kind.EXTERNAL and place.era == proposal.era
    is_chat = bool(place.platform) and not seams.couriers[seams.DM].is_tracker(place.platform)
    is_posted = proposal.is_posted and is_heard and is_inside and is_chat
    conversation = Conversation.objects.create(
        place=place,
        title=Truncator(proposal.title).chars(80),
        era=proposal.era,
        open_to_org=proposal.open_to_org and place.open_to_org,
        is_closed=proposal.is_closed,
        origin_id=proposal.origin_id,
        is_unposted=is_posted,
        is_quiet=bool(place.platform) and not is_posted,
        joined=[agent.pk],
    )
    posts.close_if_held(conversation)
    return conversation
