"""A proposal as a card in an editor's direct messages."""

from approvals.models import Approval, Proposal
from approvals.proposals import decisions, telling
from core.errors import Forbidden, NotFound
from core.templatetags.ui import exact
from orgs.models import Member
from platforms import dms
from platforms.accounts import one_line
from platforms.cards.approval import START_CHARS
from platforms.contract import Card, Traits

Decision = Approval.Decision


def draw(proposal_id: str, member: Member, traits: Traits) -> Card | None:
    proposal = Proposal.objects.decidable_by(member).filter(pk=proposal_id).first()
    if proposal is None:
        return None
    name, task = proposal.agent.name, exact(proposal.task)
    facts = (("Proposal", one_line(proposal.title, 200)), ("Why", one_line(proposal.reason, 400)))
    is_whole = len(task) <= traits.literal_chars
    task = task if is_whole else f"{task[:START_CHARS]}…"
    if proposal.state != Proposal.State.PENDING:
        by = f" by {one_line(str(proposal.decided_by), 80)}" if proposal.decided_by else ""
        return Card(f"{name} proposed work", facts, task, f"{proposal.outcome}{by}.", proposal.url)
    decline = dms.button(telling.CARD, proposal.pk, Decision.DENY, "Decline", "danger")
    approve = dms.button(telling.CARD, proposal.pk, Decision.ALLOW_ONCE, "Approve", "primary")
    note = f"{proposal.caution} It expires on {proposal.expires_at:%d %b, %H:%M} UTC.".strip()
    if not is_whole:
        note = f"This is only the task's start. To approve, read all of it in the console. {note}"
    buttons = (approve, decline) if is_whole else (decline,)
    return Card(f"{name} proposes work", facts, task, note, proposal.url, buttons)


def click(member: Member, proposal_id: str, choice: str) -> str:
    try:
        return f"{decisions.decide(member, proposal_id, choice, via=dms.origin.get()).outcome}."
    except NotFound:
        raise Forbidden("Only an editor of the agent can decide this, while it exists.") from None
