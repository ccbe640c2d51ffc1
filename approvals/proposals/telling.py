"""Who hears of a proposal: its agent's editors, by DM or else by mail."""

from datetime import timedelta

from approvals import email, notifications, seams
from approvals.models import Proposal
from approvals.telling import editors_of
from core.templatetags.ui import exact
from daemon import wire
from orgs import hints
from orgs.models import Member
from sessions.models import Turn
from sessions.transcript import Transcript

CARD = "proposal"


def announce(proposal: Proposal) -> None:
    unlinked = seams.couriers[seams.DM].send(CARD, proposal.pk, editors_of(proposal.agent), None)
    email.enqueue(CARD, proposal.pk, unlinked, None)
    hints.changed(proposal.org_id, "approval")


def redraw(proposal: Proposal) -> None:
    seams.couriers[seams.DM].redraw(CARD, proposal.pk)
    hints.changed(proposal.org_id, "approval")


def card_failed(proposal_id: str, editor: Member) -> None:
    email.enqueue(CARD, proposal_id, [editor], None)


def write_mail(proposal_id: str, editor: Member) -> email.Mail | None:
    proposal = Proposal.objects.decidable_by(editor).pending().filter(pk=proposal_id).first()
    if proposal is None:
        return None
    reason, task = (email.quote(exact(text)) for text in (proposal.reason, proposal.task))
    closing = f"{proposal.caution} Approve or decline it here:\n{proposal.url}".strip()
    return email.Mail(
        f"{proposal.agent.name} proposes: {exact(proposal.title)}",
        f"Why:\n{reason}\n\nThe task:\n{task}\n\n{closing}\n",
    )


def after_turn(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    """Nobody waits for approved work, and nothing runs it a second time."""
    if turn.outcome not in ("failed", "interrupted"):
        return
    if proposal := Proposal.objects.filter(work=turn.session_id).first():
        notifications.tell(
            notifications.responsible_for(proposal.agent),
            f"Approved work of {proposal.agent.name} did not finish",
            "It is not run again by itself. Its session says why, and can be continued.",
            proposal.org.url("approval", proposal.pk),
            key=f"proposal {proposal.pk}",
            quiet=timedelta(days=1),
        )
