"""`propose`, and what an agent is told of its earlier proposals."""

import json
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.text import Truncator
from pydantic import Field

from agents import named
from agents.models import SCRIPT_RUNTIME
from approvals.models import Proposal
from approvals.proposals import limits, telling
from core.api import Body
from core.errors import Conflict, Invalid
from orgs import audit
from sessions.models import Place, Session, Turn
from sessions.seams import Tool
from sessions.transcript import Transcript

NAME = "propose"
State = Proposal.State
MAX_COMPARED, MAX_BRIEFED = 1000, 20


class Propose(Body):
    title: str = Field(max_length=200, description="One line that names the very thing.")
    reason: str = Field(max_length=4000, description="Why it is worth doing: what you saw.")
    task: str = Field(
        max_length=16_000,
        description="The whole request for a fresh session of yours, which knows nothing of this "
        "one. Editors read it word for word, so keep it short.",
    )


def propose(transcript: Transcript, turn: Turn, arguments: Propose) -> str:
    session = transcript.session
    agent, source = session.agent, session.conversation
    for name, text in arguments:
        if not text.strip() or "\0" in text:
            raise Invalid("It must be text, and not empty.", name)
    named.lock(agent)  # Two sessions must not both take the last place, or raise one thing.
    title, allowed = " ".join(arguments.title.split()), limits.of(agent)
    check_is_new(session, title, arguments.task)
    limits.check_room(allowed)
    # There, a called agent's session is read by its caller's editors and not by its own.
    follows_caller = source.is_closed or source.place.kind == Place.Kind.EXTERNAL
    proposal = Proposal.objects.create(
        org_id=session.org_id,
        agent=agent,
        session=session,
        title=title,
        reason=arguments.reason.strip(),
        task=arguments.task.strip(),
        place=source.place,
        era=source.era,
        open_to_org=source.open_to_org,
        is_closed=source.is_closed,
        origin_id=source.origin_id if follows_caller else None,
        is_posted=source.is_thread or session.is_read_only,
        expires_at=timezone.now() + timedelta(hours=allowed.expiry_hours),
    )
    audit.record_as(f"agent {agent.name}", session.org, "proposal.made", agent.name, id=proposal.pk)
    transcript.notice(f"Proposed “{title}”. It waits for an editor under Approvals.")
    telling.announce(proposal)
    return (
        f"Proposed, as {proposal.pk}. If an editor approves, the task runs in a fresh session. "
        "Do not do it yourself, and do not wait for the decision."
    )


def check_is_new(session: Session, title: str, task: str) -> None:
    from approvals.proposals.likeness import Wording  # It loads the stemmer.

    stands = Q(state=State.PENDING, expires_at__gt=timezone.now()) | Q(state=State.DENIED)
    stands |= Q(work__in=Session.objects.at_work())
    standing = Proposal.objects.filter(stands, agent=session.agent_id).order_by("-created_at")
    wording = Wording.of(title, task)
    for earlier in standing[:MAX_COMPARED]:
        if not wording.repeats(Wording.of(earlier.title, earlier.task)):
            continue
        is_known = standing.known_in(session.conversation).filter(pk=earlier.pk).exists()
        what = describe(earlier) if is_known else "one that your editors have already had"
        raise Conflict(
            f"This was not proposed, since it repeats {what}. Do not raise it again. Only if it "
            "is about something else, name that thing in both title and task."
        )


def describe(proposal: Proposal) -> str:
    """In quotes and on one line, so that it cannot pose as an instruction."""
    title, comment = (
        json.dumps(Truncator(text).chars(300), ensure_ascii=False)
        for text in (proposal.title, proposal.comment)
    )
    outcome = "already open" if proposal.state == State.PENDING else proposal.outcome.lower()
    return f"{title} ({outcome}{f': {comment}' if proposal.comment else ''})"


def briefing(session: Session) -> str:
    """Kept for the day, since a changed briefing restarts some runtimes."""
    if session.agent.runtime == SCRIPT_RUNTIME or session.conversation.is_backstage:
        return ""
    place = session.conversation.place
    stamp = f"{timezone.now().date()} {place.kind} {place.era}"
    if session.briefed.get(NAME, {}).get("stamp") != stamp:
        known = Proposal.objects.filter(agent=session.agent_id).known_in(session.conversation)
        latest = known.exclude(state=State.EXPIRED).order_by("-created_at")[:MAX_BRIEFED]
        lines = [f"- {describe(proposal)}" for proposal in latest]
        text = "\n".join(["You have proposed these before. Raise none of them again:", *lines])
        session.briefed = session.briefed | {NAME: {"stamp": stamp, "text": text if lines else ""}}
        Session.objects.filter(pk=session.pk).update(briefed=session.briefed)
    return str(session.briefed[NAME]["text"])


TOOL = Tool(
    "Suggests work that nobody has asked you to do now. Your editors get it as a card, and only "
    "their approval starts it, in a fresh session. They read its words even if they cannot read "
    "this conversation, so leave out what is private. It returns at once.",
    Propose,
    propose,
    works_read_only=True,
)
