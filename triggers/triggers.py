"""Setting up a trigger of any kind, and what an agent's checks and quick actions share with it."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from django.db import transaction
from django.utils import timezone

from agents import agents, named
from agents.models import Agent, Named
from core.errors import Forbidden, Invalid, get_or_refuse
from orgs import audit, secrets
from orgs.access import check_may_act
from orgs.models import Member
from sessions import places
from sessions.models import Place, Session
from triggers.checks import demands
from triggers.checks.models import Check
from triggers.models import SECRET, Run, Trigger

T = TypeVar("T", bound=Trigger)
HIDDEN_PLACE = "a place that you are not in"


def access(member: Member, model: type[T], name: str) -> T:
    visible: Any = model.objects.visible_to(member).select_related("agent__machine", "place", "org")
    found: T = get_or_refuse(visible, name=name)
    return found


def access_managed(member: Member, model: type[T], name: str) -> T:
    check_manages(member, trigger := access(member, model, name))
    return trigger


def check_manages(member: Member, trigger: Trigger | Check) -> None:
    check_may_act(member, f"change a {trigger.kind}")
    if not trigger.is_managed_by(member):
        who = f"the editors of {trigger.agent.name} or an admin"
        raise Forbidden(f"Only {who} can do this with its {trigger.kind}.")


def assign(row: Named, values: dict[str, Any], unlogged: Collection[str]) -> dict[str, Any]:
    """The changes, for the audit log, which says of the `unlogged` only that they changed."""
    changes: dict[str, Any] = {}
    for name, value in values.items():
        if row._state.adding or getattr(row, name) != value:
            setattr(row, name, value)
            shown = {"to": value if isinstance(value, int | None) else str(value)}
            changes[name] = "changed" if name in unlogged else shown
    return changes


def free_names(model: type[Named], member: Member) -> None:
    """The rows of a deleted agent are hidden, and must not keep their names."""
    present: Any = model._default_manager.filter(org=member.org, removed_at=None)
    present.exclude(agent__removed_at=None).update(removed_at=timezone.now(), sealed_secrets="")


@transaction.atomic
def save(member: Member, trigger: T, values: dict[str, Any], unlogged: Collection[str] = ()) -> T:
    """New or changed. `agent`, `place` and `check` are given by name; the rest are fields.

    The audit log says of the prompt and the `unlogged` only that they changed.
    """
    values = dict(values)
    if trigger._state.adding:
        trigger.created_by = member.user
    else:
        named.lock(trigger)
        check_manages(member, trigger)
    if "agent" in values:
        values["agent"] = agents.access_agent(member, values["agent"])
    check_name = values.pop("check", trigger.check_name)
    is_placed, place_name = "place" in values, values.pop("place", "")
    changes = assign(trigger, values, ["prompt", *unlogged])
    check_manages(member, trigger)
    check = demands.check_of(trigger.agent, check_name) if check_name else None
    if check != trigger.result_check:
        trigger.result_check, changes["check"] = check, {"to": check_name or None}
    if is_placed and place_name != HIDDEN_PLACE:
        changes |= {"place": "changed"} if put_in(member, trigger, place_name) else {}
    elif "agent" in changes and trigger.place:
        if not knows_place(member, trigger):
            raise Invalid(f"You cannot bring another agent into {HIDDEN_PLACE}.", "agent")
        places.seat(member, trigger.place, trigger.agent)
    free_names(Trigger, member)
    named.save(member, trigger, changes)
    return trigger


def put_in(member: Member, trigger: Trigger, name: str | None) -> bool:
    """Seats its agent there. False if it was there already, with the same readers."""
    place = places.find_shared(member, name) if name else None
    if place:
        places.seat(member, place, trigger.agent)
    before = trigger.place_id, trigger.place_era
    trigger.place, trigger.place_era = place, place.era if place else None
    return before != (trigger.place_id, trigger.place_era)


def fresh_secret() -> str:
    """For a trigger that senders call."""
    return secrets.seal({SECRET: secrets.new_token("acw")})


@transaction.atomic
def renew_secret(
    member: Member, trigger: Trigger | Check, fresh: Callable[[], str] = fresh_secret
) -> None:
    named.lock(trigger)
    check_manages(member, trigger)
    trigger.sealed_secrets = fresh()
    trigger.save(update_fields=["sealed_secrets"])
    audit.record(member, f"{trigger.kind}.secret_renewed", trigger.name)


@transaction.atomic
def remove(member: Member, trigger: Trigger) -> None:
    """Its sessions stay, and one that is running goes on."""
    check_manages(member, trigger)
    named.remove(member, trigger)


def users_of(check: Check) -> list[str]:
    return [f"the {t.kind} {t.name}" for t in Trigger.objects.present().filter(result_check=check)]


def knows_place(member: Member, trigger: Trigger) -> bool:
    return Place.objects.visible_to(member).filter(pk=trigger.place_id or 0).exists()


def place_label(member: Member, trigger: Trigger) -> str:
    return with_place_labels(member, [trigger])[0][1]


def with_place_labels(member: Member, rows: Collection[T]) -> list[tuple[T, str]]:
    ids = {row.place_id for row in rows if row.place_id}
    known = set(Place.objects.visible_to(member).filter(pk__in=ids).values_list("pk", flat=True))

    def label(trigger: T) -> str:
        if trigger.place is None:
            return "nowhere" if trigger.place_era is None else "a place that is gone"
        return str(trigger.place) if trigger.place_id in known else HIDDEN_PLACE

    return [(row, label(row)) for row in rows]


def place_name(member: Member, trigger: Trigger) -> str | None:
    """As `save` takes it, unless the member may not know it."""
    if trigger.place is None:
        return None
    return trigger.place.name if knows_place(member, trigger) else HIDDEN_PLACE


def may_add(member: Member) -> bool:
    return member.may_act and Agent.objects.managed_by(member).exists()


def check_may_add(member: Member, kind: str) -> None:
    check_may_act(member, f"add a {kind}")
    if not may_add(member):
        raise Forbidden(f"A {kind} takes an agent that you edit. Make an agent first.")


def agent_choices(member: Member) -> list[tuple[str, str]]:
    return Agent.objects.managed_by(member).as_choices()


def readable_sessions(member: Member, runs: Iterable[Run]) -> set[str]:
    """A history links only to these."""
    visible = Session.objects.visible_to(member).filter(pk__in=[run.session_id for run in runs])
    return set(visible.values_list("pk", flat=True))
