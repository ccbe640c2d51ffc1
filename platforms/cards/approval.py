"""An approval as a card in an editor's direct messages."""

from typing import Any

from approvals import matching, requests, telling
from approvals.models import Approval, Rule
from core.errors import Forbidden, Invalid, NotFound
from core.templatetags.ui import exact, input_in_words
from daemon import wire
from orgs.models import Member
from platforms import catalogue, dms
from platforms.accounts import one_line
from platforms.contract import Button, Card, Traits
from sessions.models import Place

Decision = Approval.Decision
START_CHARS = 300


def draw(kind: str, approval_id: str, member: Member, traits: Traits) -> Card | None:
    related = ("agent", "org", "turn", "decided_by", "session__conversation__place")
    rows = Approval.objects.filter(org=member.org_id, automatic=False).select_related(*related)
    if (approval := rows.filter(pk=approval_id).first()) is None:
        return None
    name, is_pending = approval.agent.name, approval.state == Approval.State.PENDING
    if not approval.agent.is_edited_by(member):
        return None if is_pending else Card(f"{name} asked for approval", note=outcome(approval))
    literal = spelt_out(approval.operation)
    is_whole = len(literal) <= traits.literal_chars and not is_cut(approval.operation)
    facts = (("Requester", requester(approval)), ("Place", where(approval)))
    if not is_whole:
        literal = f"{literal[:START_CHARS]}…"
    if not is_pending:
        note = f"{outcome(approval)} {one_line(approval.reason, 200)}".strip()
        return Card(f"{name} asked for approval", facts, literal, note, approval.url)
    buttons: tuple[Button, ...] = (
        dms.button(kind, approval.pk, Decision.ALLOW_ONCE, "Allow once", "primary"),
        dms.button(kind, approval.pk, Decision.ALLOW_SESSION, "Allow for this session"),
        dms.button(kind, approval.pk, Decision.DENY, "Deny", "danger"),
    )
    if approval.operation["tool_kind"] == matching.PLAN:
        label = approval.operation["tool"]
        buttons = (
            dms.button(kind, approval.pk, Decision.ALLOW_ONCE, label, "primary"),
            buttons[-1],
        )
    elif approval.operation["tool_kind"] == Rule.Subject.COMPUTER:
        buttons = buttons[1:]  # To allow one input is to allow all of the session's.
    note = f"It is denied if nobody decides by {approval.expires_at:%d %b, %H:%M} UTC."
    if not is_whole:
        note = f"This is only its start. To allow it, read all of it in the console. {note}"
    verb = "is still waiting" if kind == telling.REMINDER else "asks"
    title = f"{name} {verb} for approval"
    return Card(title, facts, literal, note, approval.url, buttons if is_whole else buttons[-1:])


def spelt_out(operation: dict[str, Any]) -> str:
    """All that the console's card shows."""
    title, command, diffs = operation["title"], operation["command"], operation["diffs"]
    patched = {diff["path"] for diff in diffs}
    parts = [
        "" if title.removesuffix("…") in command else title,
        command,
        input_in_words(operation),
        "\n".join(path for path in operation["paths"] if path not in patched),
        *(f"{diff['path']}\n{diff['patch']}".replace("\r\n", "\n") for diff in diffs),
    ]
    return exact("\n\n".join(part for part in parts if part))


def is_cut(operation: dict[str, Any]) -> bool:
    return bool(operation["file"]) or any(diff["truncated"] for diff in operation["diffs"])


def outcome(approval: Approval) -> str:
    by = f" by {one_line(str(approval.decided_by), 80)}" if approval.decided_by else ""
    return f"{approval.outcome}{by}."


def requester(approval: Approval) -> str:
    """Whoever asked for this turn, who need not be the one who began the thread."""
    authors = dict.fromkeys(entry["author"] for entry in approval.turn.inbox)
    named = ", ".join(author for author in authors if author != wire.GATEWAY_NAME)
    starter = approval.session.started_by
    if starter and approval.session.conversation.origin_id:
        named = f"{named}, for {starter.email}" if named else ""
    return one_line(named or (starter.email if starter else "a guest"), 200)


def where(approval: Approval) -> str:
    place = approval.session.conversation.place
    if place.kind != Place.Kind.DIRECT:
        return f"{place} ({place.kind})"
    traits = catalogue.platforms().get(place.platform)
    return f"a direct conversation {f'on {traits.title}' if traits else 'in the console'}"


def click(member: Member, approval_id: str, choice: str) -> str:
    if choice not in (Decision.ALLOW_ONCE, Decision.ALLOW_SESSION, Decision.DENY):
        raise Invalid("This button no longer works.")
    try:
        return f"{requests.decide(member, approval_id, choice, via=dms.origin.get()).outcome}."
    except NotFound:
        raise Forbidden("Only an editor of the agent can decide this, while it exists.") from None
