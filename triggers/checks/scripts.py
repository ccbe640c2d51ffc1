"""Kept scripts, which do a recurring job with no model.

A script was written on one asker's input, which may have instructed the agent or left traces in
it. So it serves only that asker in that place, until an editor has read it and shared it.
"""

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from core.errors import Conflict, get_or_refuse
from core.markdown import fenced
from daemon.wire import checks as wire
from orgs import audit, hints
from orgs.models import Member
from sessions.models import Session, Turn
from sessions.transcript import Transcript
from triggers.checks import checks, verdicts
from triggers.checks.models import Check, Result, Script

MAX_SAID_CHARS = 3000


def scope_of(session: Session, result: Result) -> dict[str, object]:
    talk = session.conversation
    return {"asker": result.asker, "place": talk.place, "era": talk.era}


def order_for(session: Session, result: Result) -> wire.KeptScript | None:
    """The newest that may serve this asker. Which one that is, is noted on the result."""
    check = result.own_check
    if not (check and check.keeps_script):
        return None
    usable = check.scripts.filter(Q(**scope_of(session, result)) | Q(is_shared=True))
    script = usable.order_by("created_at").last()
    if script is None:
        return None
    Result.objects.filter(pk=result.pk).update(kept_script=script)
    return wire.KeptScript(standard=verdicts.standard(result), text=script.text)


def ran(transcript: Transcript, turn: Turn, result: Result, verdict: wire.Verdict) -> None:
    has_passed = verdict.state == "passed"
    Script.objects.filter(pk=result.kept_script_id or "").update(
        runs=F("runs") + 1,
        failures=F("failures") + (verdict.state == "rejected"),
        ran_at=timezone.now(),
    )
    hints.changed(result.org_id, "check")
    if verdict.state == "rejected":
        verdicts.show(transcript, turn.number, result, "handed_over", problems=verdict.problems)
        return
    result.by_script = True
    verdicts.on_submission(transcript, turn.number, result, verdict, [])
    if has_passed:
        # For a thread, and for the agent if someone follows up.
        shown = fenced(verdicts.pretty(result.value, MAX_SAID_CHARS), "json")
        is_thread = transcript.session.conversation.is_thread
        said = "The kept script made this result, with no model."
        transcript.stream(turn.number, "text", f"{said}\n\n{shown}" if is_thread else said)
        transcript.change(has_history=True)


@transaction.atomic
def keep(result: Result) -> None:
    """For a result that was accepted unchanged. Its script replaces that asker's earlier one."""
    text = Result.objects.filter(pk=result.pk).values_list("script", flat=True).first()
    check = Check.objects.filter(pk=result.result_check_id or "", removed_at=None).first()
    Result.objects.filter(pk=result.pk).update(script="")
    if text and check and check.keeps_script:
        scope = scope_of(result.session, result)
        check.scripts.filter(**scope, is_shared=False).delete()
        check.scripts.create(text=text, **scope)
        hints.changed(result.org_id, "check")


@transaction.atomic
def discard(result: Result) -> None:
    """For one that a person corrected or rejected. The script behind it gets things wrong."""
    if result.by_script:
        Script.objects.filter(results=result).delete()
        hints.changed(result.org_id, "check")
    Result.objects.filter(pk=result.pk).update(script="")


def listed(member: Member, check: Check) -> QuerySet[Script]:
    checks.check_manages(member, check)
    return check.scripts.order_by("-created_at")


def access(member: Member, check: Check, script_id: str) -> Script:
    return get_or_refuse(listed(member, check), pk=script_id)


@transaction.atomic
def share(member: Member, check: Check, script_id: str, *, is_shared: bool) -> Script:
    """A script's text never changes, so what was read under this id is what will run."""
    script = access(member, check, script_id)
    if is_shared and check.scripts.filter(is_shared=True).exclude(pk=script.pk).exists():
        raise Conflict("Another script is used for everyone. Forget that one, or stop sharing it.")
    script.is_shared = is_shared
    script.save(update_fields=["is_shared"])
    verb = "shared" if is_shared else "unshared"
    audit.record(member, f"check.script_{verb}", check.name, script=script.pk)
    hints.changed(check.org_id, "check")
    return script


@transaction.atomic
def forget(member: Member, check: Check, script_id: str) -> None:
    access(member, check, script_id).delete()
    audit.record(member, "check.script_forgotten", check.name, script=script_id)
    hints.changed(check.org_id, "check")
