"""A library's versions: making one from files, and choosing the one that agents get."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.core.files.base import ContentFile
from django.db import transaction

from agents import named
from agents.skills import checks, kits
from agents.skills.engine import catalogue, tree
from agents.skills.engine.catalogue import Problem
from agents.skills.models import Library, Version
from core import lanes
from core.errors import Conflict, Invalid, NotFound, TooLarge, get_or_refuse
from orgs import audit
from orgs.models import Member


@dataclass
class Candidate:
    """Read and tested, which takes a while, but not yet stored."""

    version: Version
    archive: bytes
    base: str | None  # The head that it was compared with.


def access_version(library: Library, number: int | None) -> Version:
    """With no number, the one that agents get."""
    if number:
        return get_or_refuse(library.versions.all(), number=min(number, 2**31))
    if library.current is None:
        raise NotFound(f"{library.name} has no version yet.")
    return library.current


def files_of(version: Version | None) -> tree.Tree:
    if version is None:
        return {}
    with version.archive.open("rb") as file:
        return tree.from_archive(file.read())[0]


def unpack(data: bytes, field: str | None = None) -> tuple[tree.Tree, list[Problem]]:
    try:
        return tree.from_archive(data)
    except tree.Unreadable as problem:
        raise Invalid(str(problem), field) from None


def pack(files: tree.Tree) -> bytes:
    try:
        return tree.pack(files)
    except tree.Unreadable as problem:
        raise TooLarge(str(problem)) from None


def prepare(
    library: Library,
    files: tree.Tree,
    problems: Sequence[Problem] = (),
    on_read: Callable[[], object] = lambda: None,
    *,
    run_evals: bool = True,
) -> Candidate | None:
    """None if nothing has changed."""
    digest = tree.digest(files)
    if library.head and library.head.digest == digest:
        return None
    contents = catalogue.read(files, library.head.contents.skills if library.head else ())
    contents.problems[:0] = problems
    on_read()
    score, broken = checks.compare(library, contents) if run_evals else (None, [])
    version = Version(
        library=library,
        digest=digest,
        catalogue=contents.model_dump(),
        skill_count=sum(not skill.broken for skill in contents.skills),
        score=score and score.model_dump(),
        broken_cases=[failure.model_dump() for failure in broken],
    )
    return Candidate(version, pack(files), library.head_id)


@transaction.atomic
def store(library: Library, candidate: Candidate, author: str, note: str) -> Version:
    named.lock(library)
    if library.removed_at or library.head_id != candidate.base:
        raise Conflict(f"Someone changed {library.name} meanwhile. Look at it, then try again.")
    version = candidate.version
    version.number, version.author, version.note = library.versions.count() + 1, author, note[:300]
    version.held = library.hold_worse and bool(version.broken_cases)
    version.archive.save(f"skills/{version.pk}.tar.gz", ContentFile(candidate.archive))
    about = {"version": version.number, "held": version.held, "commit": version.commit}
    about = {name: value for name, value in about.items() if value}
    audit.record_as(author, library.org, "library.version_added", library.name, **about)
    library.head = version
    if not (library.pinned or version.held):
        library.score = version.score
    follow_head(library)
    lanes.hint("agents.skills.tasks.prepare_resolvers")
    return version


def follow_head(library: Library) -> None:
    if library.head and not (library.pinned or library.head.held):
        library.current = library.head
    library.save()
    kits.refresh_users(library)
    checks.audit(library)


def use(member: Member, library: Library, number: int) -> None:
    """Rolls back, or releases a held version. Going back from a branch's head pins the library."""
    named.check_manages(member, library)
    with transaction.atomic():
        named.lock(library)
        version = access_version(library, number)
        version.held = False
        version.save(update_fields=["held"])
        before = library.current and library.current.number
        library.current = version
        if library.kind != Library.Kind.GIT or version == library.head:
            library.head = version  # The next edit starts from it.
        else:
            library.pinned = True
        follow_head(library)
        change = {"from": before, "to": version.number}
        audit.record(member, "library.version_used", library.name, version=change)
    checks.run_evals(library)


def set_pinned(member: Member, library: Library, *, pinned: bool) -> None:
    named.check_manages(member, library)
    with transaction.atomic():
        named.lock(library)
        if pinned and library.current is None:
            raise Conflict(f"{library.name} has no version to pin.")
        if changes := audit.assign(library, {"pinned": pinned}):
            audit.record(member, "library.changed", library.name, **changes)
            if library.kind == Library.Kind.GIT and not pinned:
                library.current = library.versions.filter(held=False).order_by("number").last()
            follow_head(library)
    checks.run_evals(library)
