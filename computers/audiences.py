"""Who may see what is on a screen, and which agent may act on it. Nothing here writes."""

from typing import Any, NamedTuple

from django.db.models import QuerySet

from agents.models import RUN_AGENTS, Machine
from approvals import matching
from approvals.models import Rule
from computers.models import CONTROL, TAKE_OVER, WATCH, Computer
from core import rows
from core.errors import Conflict, Forbidden, Unavailable
from orgs import grants
from orgs.models import Member
from sessions.models import Place, Session

PUBLIC = "public"


class Grant(NamedTuple):
    name: str
    controls: bool


@rows.prepared
def granted(agent_id: str) -> QuerySet[Computer, Any]:
    controls = grants.held_by_agent(agent_id, Computer, CONTROL)
    computers: QuerySet[Computer] = Computer.objects.granted_to(agent_id)
    return (
        computers.annotate(controls=controls).order_by("name").values_list("name", "pk", "controls")
    )


@rows.prepared
def denials(agent_id: str) -> QuerySet[Rule, str]:
    rules = Rule.objects.filter(agent=agent_id, subject=Rule.Subject.COMPUTER, effect=matching.DENY)
    return rules.values_list("pattern", flat=True)


def grants_of(agent_id: str) -> dict[str, Grant]:
    """By computer. Where its editors' rules deny it control, an agent may only look."""
    found, patterns = {}, denials(agent_id)
    for name, key, controls in granted(agent_id):
        is_denied = any(matching.wildcard_match(pattern, name) for pattern in patterns)
        found[key] = Grant(name, controls and not is_denied)
    return found


@rows.prepared
def readable(session_id: str, member_id: int, org_id: int, user_id: int) -> QuerySet[Session, str]:
    member = Member(pk=member_id, org_id=org_id, user_id=user_id)
    return Session.objects.visible_to(member).filter(pk=session_id).values_list("pk", flat=True)


def may_read(member: Member, session_id: str) -> bool:
    """Every open screen waits for this at each change. Compiled, it holds for all but viewers."""
    if member.may_act:
        return bool(readable(session_id, member.pk, member.org_id, member.user_id))
    return Session.objects.visible_to(member).filter(pk=session_id).exists()


def audience_of(session: Session) -> str:
    """Equal for two sessions when the same people read both."""
    root = session.conversation.root
    if root.place.kind == Place.Kind.PUBLIC and root.is_current and not root.is_closed:
        return PUBLIC
    return f"{root.place_id} {root.era} {root.open_to_org:d} {root.is_closed:d}"


def is_external(session: Session) -> bool:
    return session.conversation.root.place.kind == Place.Kind.EXTERNAL


def is_in_audience(member: Member, computer: Computer) -> bool:
    if not computer.audience or computer.is_owned_by(member):
        return True
    if computer.last_user_id is None:
        return computer.audience == PUBLIC  # Deleting a session opens nothing.
    return may_read(member, computer.last_user_id)


@rows.prepared
def watched(user_id: int) -> QuerySet[Computer, str]:
    given = grants.held_by(user_id, Computer, WATCH, TAKE_OVER)
    return Computer.objects.filter(given).values_list("pk", flat=True)


def is_watcher(member: Member, computer: Computer) -> bool:
    return computer.is_owned_by(member) or computer.pk in watched(member.user_id)


def may_watch(member: Member, computer: Computer) -> bool:
    return is_watcher(member, computer) and is_in_audience(member, computer)


def may_take_over(member: Member, computer: Computer) -> bool:
    return computer.is_owned_by(member) or grants.has(member, TAKE_OVER, computer)


def check_may_watch(member: Member, computer: Computer) -> None:
    if not is_watcher(member, computer):
        raise Forbidden(f"You may not watch {computer.name}. Ask {computer.owner_name}.")
    if not is_in_audience(member, computer):
        raise Forbidden(f"{computer.name} shows the work of a session that you cannot read.")


def check_may_take_over(member: Member, computer: Computer) -> None:
    if not may_take_over(member, computer):
        raise Forbidden(f"You may not control {computer.name}. Ask {computer.owner_name}.")


def may_control(session: Session, computer: Computer) -> bool:
    """A read-only session is an onlooker, since taking control can reset the desktop."""
    grant = grants_of(session.agent_id).get(computer.pk)
    return grant is not None and grant.controls and not session.is_read_only


@rows.prepared
def lent_machines(user_id: int) -> QuerySet[Machine, str]:
    given = grants.held_by(user_id, Machine, RUN_AGENTS)
    return Machine.objects.filter(given).values_list("pk", flat=True)


@rows.prepared
def members_with(org_id: int, user_id: int) -> QuerySet[Member]:
    return Member.objects.active().filter(org=org_id, user=user_id)


def may_host(member: Member, machine: Machine, kind: str) -> bool:
    """A virtual desktop is as much as an agent. The machine's real screen is its owner's alone."""
    may_borrow = kind == Computer.Kind.VIRTUAL and member.may_act
    return machine.is_owned_by(member) or (
        may_borrow and machine.pk in lent_machines(member.user_id)
    )


def is_welcome(computer: Computer) -> bool:
    """Whether its machine's owner still allows it there. Every heartbeat asks."""
    if computer.created_by_id is None:
        return computer.machine.created_by_id is None
    owners = members_with(computer.org_id, computer.created_by_id)
    return any(may_host(owner, computer.machine, computer.kind) for owner in owners)


def why_unreachable(computer: Computer) -> str:
    machine = computer.machine
    if machine.removed_at:
        return f"Its machine {machine.name} has been removed."
    if not is_welcome(computer):
        return f"Its owner may no longer run it on the machine {machine.name}."
    return "" if machine.online else f"The machine {machine.name} is offline."


def check_reachable(computer: Computer) -> None:
    if why := why_unreachable(computer):
        raise Unavailable(f"{computer.name} cannot be reached. {why}")


def check_agent(session: Session, computer: Computer, *, is_input: bool) -> None:
    """An input that passes may still have to wait in line. No refusal names a person or place."""
    name, grant = computer.name, grants_of(session.agent_id).get(computer.pk)
    if grant is None:
        raise Forbidden(f"You may no longer use {name}.")
    controls = grant.controls and not session.is_read_only
    if is_input and not controls:
        raise Forbidden(f"You may only look at {name}. Its owner and your editors decide that.")
    if computer.stopped_by:
        raise Conflict(f"A person has stopped {name}. No agent may use it until it is resumed.")
    if computer.request_id:
        raise Conflict(
            f"A person has been asked to take over {name}. No agent may see or use it until "
            "they hand it back."
        )
    if is_input and computer.person_id:
        raise Conflict(
            f"A person has taken over {name}, so your input was refused. Try again once they "
            "have handed it back."
        )
    is_theirs = computer.holder_id == session.pk or (controls and not computer.is_in_use)
    if not (is_input or is_theirs):
        check_onlooker(session, computer)


def check_onlooker(session: Session, computer: Computer) -> None:
    if computer.holder_id and computer.audience != PUBLIC:
        raise Conflict(f"A private session is using {computer.name}. Try again later.")
    is_kept = computer.is_in_use or computer.is_reset_between_audiences
    is_for_all = computer.audience in ("", PUBLIC) and not (is_kept and is_external(session))
    if not is_for_all and computer.audience != audience_of(session):
        raise Conflict(f"What {computer.name} shows is not for the readers of this conversation.")
