"""Periodic work. It finds in the database whatever a lost hint or a dead machine left undone."""

from datetime import datetime, timedelta

from celery import shared_task
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from agents import pools
from agents.models import PRESENCE, Machine
from orgs import hints
from sessions import files, leases, loans, outbox, pool_queue, search, turns, waking
from sessions.models import ROOMS, File, FilePart, Membership, Place, Session, Turn
from sessions.tools import mcp
from sessions.transcript import writing

SWEEP_SECONDS = 5


@shared_task
def sweep() -> None:
    leases.age(SWEEP_SECONDS)
    mark_silent_machines()
    pools.age_absent_machines(SWEEP_SECONDS)
    pool_queue.sweep()
    stop_orphaned_turns()
    stop_forbidden_turns()
    mcp.sweep()


def mark_silent_machines() -> None:
    """Pages learn of a machine that vanished without closing its socket."""
    silent = Machine.objects.exclude(connection="").filter(seen_at__lt=timezone.now() - PRESENCE)
    for machine in silent:
        if silent.filter(pk=machine.pk).update(connection=""):
            hints.changed(machine.org_id, "machine")


def stop_orphaned_turns() -> None:
    members = Membership.objects.filter(place=OuterRef("session__conversation__place"))
    # A chat's readers need not be members here, so only a room can be known to have none.
    closed = Q(session__conversation__place__kind=Place.Kind.DIRECT)
    closed |= Q(
        session__conversation__place__kind=Place.Kind.PRIVATE,
        session__conversation__place__platform=ROOMS,
    )
    gone = Q(~Exists(members), closed)
    gone |= Q(session__agent__removed_at__isnull=False)
    gone |= Q(session__repository__removed_at__isnull=False)
    evicted = Q(session__agent__evicted=True, state__in=Turn.ACTIVE)
    for cause, by in (
        (gone, "the removal of its agent, repository or last member"),
        (evicted, "the machine's owner"),
    ):
        orphans = Turn.objects.filter(cause, state__in=Turn.OPEN, stopped_by="")
        for turn_id, session_id in orphans.values_list("pk", "session"):
            with writing(session_id) as transcript:
                for turn in orphans.filter(pk=turn_id):
                    turns.stop(transcript, turn, by)


def stop_forbidden_turns() -> None:
    """A turn can wait for days, and the right to ask for it can be taken away meanwhile."""
    queued = Turn.objects.filter(state=Turn.State.QUEUED, stopped_by="")
    for turn in queued.select_related("session__agent", "session__conversation__place"):
        if not waking.is_still_allowed(turn):
            with writing(turn.session_id) as transcript:
                for unchanged in queued.filter(pk=turn.pk):
                    turns.stop(transcript, unchanged, "a change of the agent's permissions")


@shared_task
def call_in_loans() -> None:
    loans.call_in()


@shared_task
def index() -> None:
    search.catch_up(Session.objects.all())


@shared_task
def deliver() -> None:
    outbox.deliver_due()


@shared_task
@transaction.atomic
def discard_unused_files() -> None:
    files.delete(File.objects.filter(session=None, thread=None, created_at__lt=days_ago(1)))
    FilePart.objects.filter(created_at__lt=days_ago(90)).delete()


def days_ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)
