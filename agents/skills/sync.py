"""Bringing a library up to its branch. A machine fetches it, so the server runs no Git."""

import logging
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import machines, named, placement, repositories
from agents.skills import versions
from agents.skills.models import Library
from core import lanes
from core.errors import Conflict, Refusal, Unavailable
from core.ids import new_id
from core.processes import leases
from daemon import wire
from orgs import audit, hints
from orgs.models import Member

log = logging.getLogger(__name__)

TASK = "agents.skills.tasks.sync_due"
HOOK_SECRET = "webhook"
FETCH_SECONDS = 300
RETRY = timedelta(minutes=1)
# Each holds one of the worker's threads.
MAX_AT_ONCE = 3
Step = Library.Step
# The kind of lease on a sync's key. One that has none was cut off by a crash.
UNDER_WAY = "sync"


def check_is_git(library: Library) -> None:
    if library.kind != Library.Kind.GIT:
        raise Conflict(f"{library.name} does not come from a Git repository.")


@transaction.atomic
def ask_for(member: Member, library: Library) -> None:
    named.check_manages(member, library)
    check_is_git(library)
    audit.record(member, "library.sync_asked", library.name)
    restart(library)


def restart(library: Library) -> None:
    """A sync that is under way stores nothing."""
    library.sync_step, library.sync_key = Step.QUEUED, ""
    library.save(update_fields=["sync_step", "sync_key"])
    make_due(library)


def make_due(library: Library) -> None:
    """A sync that is under way is followed by another."""
    Library.objects.filter(pk=library.pk).update(sync_due=timezone.now())
    hints.changed(library.org_id, "library")
    lanes.hint(TASK)


def incoming(key: str) -> str:
    return f"skills/incoming/{key}"


def run_due() -> None:
    while run_next(new_id()):
        pass


def run_next(key: str) -> bool:
    try:
        if not waiting().exists():
            return False
        with transaction.atomic():
            if library := claim(key):
                leases.begin(f"{UNDER_WAY} {key}")
        if library:
            attempt(library, key)
        return library is not None
    finally:
        leases.end(f"{UNDER_WAY} {key}")


def attempt(library: Library, key: str) -> None:
    try:
        run(library)
    except Refusal as refusal:
        fail(library, key, str(refusal), retry=isinstance(refusal, Unavailable))
    except Exception:
        log.exception("The library %s could not be synced", library.pk)
        fail(library, key, "The server failed. Its log has the details.", retry=False)
    finally:
        default_storage.delete(incoming(key))


def waiting() -> QuerySet[Library]:
    due = Q(sync_key="", sync_due__lte=timezone.now())
    cut_off = ~Q(sync_key__in=["", *leases.keys(UNDER_WAY)])
    return Library.objects.filter(due | cut_off, kind=Library.Kind.GIT, removed_at=None)


@transaction.atomic
def claim(key: str) -> Library | None:
    if len(leases.keys(UNDER_WAY)) >= MAX_AT_ONCE:
        return None
    library = waiting().select_for_update().order_by("sync_due").first()
    if library:
        if library.sync_key:
            default_storage.delete(incoming(library.sync_key))
        library.sync_key, library.sync_step = key, Step.FETCHING
        pause = timedelta(minutes=library.sync_minutes)
        library.sync_due = timezone.now() + pause if pause else None
        library.save()
        hints.changed(library.org_id, "library")
    return library


def unless_overtaken(library: Library, key: str) -> QuerySet[Library]:
    hints.changed(library.org_id, "library")
    return Library.objects.filter(pk=library.pk, sync_key=key)


def run(library: Library) -> None:
    key, candidate = library.sync_key, None
    commit = fetch(library)
    if commit != library.commit:
        unless_overtaken(library, key).update(sync_step=Step.READING)
        if not default_storage.exists(incoming(key)):
            raise Unavailable(f"The files did not arrive from {library.machine}.")
        with default_storage.open(incoming(key)) as file:
            files, problems = versions.unpack(file.read())
        candidate = versions.prepare(
            library,
            files,
            problems,
            on_read=lambda: unless_overtaken(library, key).update(sync_step=Step.TESTING),
        )
    if candidate and not candidate.version.catalogue["skills"]:
        where = f"the folder {library.folder}" if library.folder else "the repository"
        raise Conflict(f"There is no SKILL.md in {where} at commit {commit[:7]}.")
    ended = {"sync_step": "", "sync_key": "", "sync_error": "", "synced_at": timezone.now()}
    with transaction.atomic():
        if unless_overtaken(library, key).update(commit=commit, **ended) and candidate:
            candidate.version.commit = commit
            versions.store(library, candidate, "sync", f"Commit {commit[:7]}")


def is_allowed_there(library: Library) -> bool:
    """A machine fetches with its own logins."""
    assert library.machine
    return placement.still_holds(library.machine, library.placed_by_id)


def fetch(library: Library) -> str:
    repository, machine = library.repository, library.machine
    assert repository and machine
    for row in (repository, machine):
        if row.removed_at:
            raise Conflict(f"The {named.kind(row)} {row.name} was removed. Choose another.")
    if not is_allowed_there(library):
        raise Conflict(
            f"Whoever chose {machine.name} may no longer use it. Someone who may must save the "
            "library's settings, or choose another machine."
        )
    spec = repositories.spec(repository)
    spec.base_branch = library.branch or spec.base_branch
    question = wire.FetchLibrary(
        id=library.sync_key, repository=spec, folder=library.folder, known=library.commit
    )
    return machines.ask(machine, question, FETCH_SECONDS).text.strip()[:64]


@transaction.atomic
def fail(library: Library, key: str, reason: str, *, retry: bool) -> None:
    """Agents keep the version that they have."""
    own, soon = unless_overtaken(library, key), timezone.now() + RETRY
    if retry:
        own.exclude(sync_due__lt=soon).update(sync_due=soon)
    own.update(sync_step="", sync_key="", sync_error=reason)
