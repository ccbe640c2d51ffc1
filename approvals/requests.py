"""The life of a request: asked, then allowed, denied, expired or withdrawn."""

import json
from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents.mcp import enabling
from approvals import looking, matching, rules, telling
from approvals.models import Approval
from approvals.questions import rounds
from core.errors import Conflict, Forbidden, Invalid, get_or_refuse
from core.ids import new_id
from daemon import wire
from orgs import audit, hints, secrets
from orgs.models import Member
from sessions import calls, files, prompts, turns
from sessions.models import Call, File, Turn
from sessions.transcript import Transcript, writing

State, Decision = Approval.State, Approval.Decision
MAX_REASON_CHARS = 2000


def access_approval(member: Member, approval_id: str) -> Approval:
    rows = Approval.objects.visible_to(member).select_related("agent", "decided_by")
    return get_or_refuse(rows, pk=approval_id)


def access_content(member: Member, approval_id: str) -> File:
    approval = access_approval(member, approval_id)
    return get_or_refuse(approval.session.files.all(), pk=approval.operation["file"] or "")


def open_request(transcript: Transcript, turn: Turn, asked: wire.PermissionAsked) -> None:
    if asked.operation.tool_kind in matching.GATEWAY_SUBJECTS:
        asked.operation.tool_kind = "other"  # A runtime's request must not pass for the gateway's.
    ask(transcript, turn, asked.operation, request=asked.request)


def open_for_call(transcript: Transcript, call: Call, operation: wire.Operation) -> None:
    ask(transcript, call.turn, operation, request=call.pk, call=call)


def ask(transcript: Transcript, turn: Turn, operation: wire.Operation, **source: Any) -> None:
    session = transcript.session
    known_rules = list(session.agent.rules.all())
    now, reminder = timezone.now(), timedelta(seconds=session.org.reminder_seconds)
    approval = Approval.objects.create(
        org_id=session.org_id,
        agent=session.agent,
        session=session,
        turn=turn,
        **source,
        operation=operation.model_dump() | {"file": files.find_content(session, operation.file)},
        fingerprint=fingerprint(operation, source.get("call")),
        suggested_rules=[
            {"subject": rule.subject, "pattern": rule.pattern}
            for rule in matching.suggest(operation, known_rules)
        ],
        expires_at=now + timedelta(seconds=session.org.approval_seconds),
        remind_at=now + reminder if reminder else None,
    )
    verdict = (looking if session.is_read_only else matching).judge(operation, known_rules)
    earlier = session.approvals.filter(decision=Decision.ALLOW_SESSION)
    if verdict.effect == matching.ASK and earlier.filter(fingerprint=approval.fingerprint).exists():
        verdict = matching.Verdict(matching.ALLOW, "an earlier decision for this session")
    if verdict.effect == matching.ASK:
        show(transcript, approval)
        telling.announce(approval)
    else:
        state = State.ALLOWED if verdict.effect == matching.ALLOW else State.DENIED
        close(
            transcript, approval, state, automatic=True, reason=f"{state.label} by {verdict.why}."
        )


def fingerprint(operation: wire.Operation, call: Call | None = None) -> str:
    """The exact command; or else the tool, on the same files."""
    if call and operation.tool_kind == matching.MCP:
        # A name can pass to another server, and a tool can be taken away and given again.
        return secrets.digest(json.dumps([call.arguments["recipient"], call.arguments["grant"]]))
    if call and operation.tool_kind == matching.PLAN:
        return secrets.digest(call.pk)  # Each is decided anew, even one in the same words.
    what = operation.command or matching.tool_name(operation)
    # A command's other arguments can move it to another folder, or out of a sandbox.
    is_command = operation.command or operation.tool_kind in ("execute", "request")
    rest = (
        [operation.input, operation.file, operation.command or operation.title]
        if is_command
        else []
    )
    return secrets.digest(json.dumps([operation.tool_kind, what, sorted(operation.paths), rest]))


def decide(
    member: Member, approval_id: str, decision: str, reason: str = "", via: str = ""
) -> Approval:
    """`via` names the chat platform that the decision came from, if any."""
    if decision not in Decision.values:
        raise Invalid(f"Choose one of: {', '.join(Decision.values)}.", "decision")
    if len(reason) > MAX_REASON_CHARS:
        raise Invalid(f"A reason may have {MAX_REASON_CHARS:,} characters.", "reason")
    approval = access_approval(member, approval_id)
    expire(approval)
    with writing(approval.session_id) as transcript:
        if not Approval.objects.decidable_by(member).filter(pk=approval.pk).exists():
            raise Forbidden(f"Only an editor of {approval.agent.name} can decide this.")
        state = State.DENIED if decision == Decision.DENY else State.ALLOWED
        reason = prompts.masked(approval.agent, reason.strip())
        values = {"decision": decision, "decided_by": member.user, "reason": reason}
        if not close(transcript, approval, state, **values):
            approval.refresh_from_db()
            by = f" by {approval.decided_by}" if approval.decided_by else ""
            raise Conflict(f"This request was already {approval.state}{by}.")
        if decision == Decision.ALLOW_ALWAYS:
            allow_always(member, approval)
        # Not the operation: admins read this log, and the session may be private.
        about = {"id": approval.pk, "decision": decision} | ({"via": via} if via else {})
        audit.record(member, "approval.decided", approval.agent.name, **about)
    return approval


def allow_always(member: Member, approval: Approval) -> None:
    if approval.call and approval.operation["tool_kind"] == matching.MCP:
        server_id, _, tool = approval.call.arguments["recipient"]
        enabling.allow_tool(member, approval.agent, server_id, tool)
        return
    if not approval.suggested_rules:
        raise Invalid("No short rule covers this. Write one on the agent's Rules tab.", "decision")
    for rule in approval.suggested_rules:
        rules.set_rule(member, approval.agent, matching.ALLOW, rule["subject"], rule["pattern"])


def expire(approval: Approval) -> None:
    if approval.state == State.PENDING and approval.expires_at <= timezone.now():
        with writing(approval.session_id) as transcript:
            if close(transcript, approval, State.EXPIRED, reason="Nobody decided in time."):
                name = approval.agent.name
                audit.record_as("system", approval.org, "approval.expired", name, id=approval.pk)


def withdraw_request(transcript: Transcript, turn: Turn, report: wire.PermissionWithdrawn) -> None:
    for approval in Approval.objects.pending().filter(turn=turn, request=report.request):
        approval.turn = turn
        close(transcript, approval, State.WITHDRAWN, reason="The agent stopped waiting.")


def withdraw_all(transcript: Transcript, turn: Turn) -> None:
    if turn.awaits_approval:
        for approval in Approval.objects.pending().filter(turn=turn, call=None):
            approval.turn = turn
            close(transcript, approval, State.WITHDRAWN, reason="Its turn ended.")


def withdraw_for_call(transcript: Transcript, call: Call) -> None:
    for approval in Approval.objects.pending().filter(call=call):
        close(transcript, approval, State.WITHDRAWN, reason=call.result)
    rounds.withdraw_for_call(transcript, call)


def close(transcript: Transcript, approval: Approval, state: str, **values: Any) -> bool:
    """Whoever changes the row wins; for everyone else this returns False."""
    values |= {"state": state, "decided_at": timezone.now()}
    if not Approval.objects.pending().filter(pk=approval.pk).update(**values):
        return False
    for name, value in values.items():
        setattr(approval, name, value)
    show(transcript, approval)
    if not approval.automatic:
        telling.redraw(approval)
    if state != State.WITHDRAWN and approval.call:
        outcome = {"by": str(approval.decided_by or ""), "reason": approval.reason}
        calls.decided(transcript, approval.call, allowed=state == State.ALLOWED, **outcome)
    elif state != State.WITHDRAWN and approval.turn.machine_id:
        answer = wire.Decide(
            id=new_id(),
            turn=approval.turn.run_id,
            request=approval.request,
            allow=state == State.ALLOWED,
            reason=approval.reason,
        )
        turns.command(approval.turn.machine_id, answer)
    return True


def show(transcript: Transcript, approval: Approval) -> None:
    """Brings every copy of the card, and the session's state, up to date."""
    turn = approval.turn
    transcript.add(turn.number, "approval", card(approval), f"approval-{approval.pk}")
    if not approval.automatic:
        turns.update(turn, awaits_approval=Approval.objects.pending().filter(turn=turn).exists())
        turns.settle(transcript)
        hints.changed(approval.org_id, "approval")


def card(approval: Approval) -> dict[str, Any]:
    return {
        "id": approval.pk,
        "title": approval.title,
        "operation": approval.operation,
        "suggested_rules": approval.suggested_rules,
        "state": approval.state,
        "outcome": approval.outcome,
        "automatic": approval.automatic,
        "decision": approval.decision,
        "decided_by": str(approval.decided_by or ""),
        "reason": approval.reason,
        "expires_at": approval.expires_at.isoformat(timespec="seconds"),
    }
