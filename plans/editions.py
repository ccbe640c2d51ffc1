"""From files that have come in to a stored edition."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db.models import ProtectedError, RestrictedError

from core.errors import Invalid, TooLarge
from daemon.wire.skills import MAX_FILES
from plans.engine.errors import NoSuchPlan, ParseError
from plans.engine.markdown import decode
from plans.engine.models import Files
from plans.engine.parser import is_plan_file
from plans.engine.settings import is_settings_file
from plans.engine.targets import sizes_from
from plans.models import Contents, Edition, Plan
from plans.reading import Reading, keep

MAX_CHARS = 30_000_000
MAX_PATH_CHARS = 500


@dataclass
class Draft:
    edition: Edition
    packed: bytes
    measured: int  # Target files whose size is known.


def is_kept(path: str) -> bool:
    return is_plan_file(path) or is_settings_file(path)


def prepare(given: Files, listing: Mapping[str, int] | None, commit: str = "") -> Draft:
    """`listing` has the sizes of the repository's files, if known. Call it in no transaction."""
    files = {path: as_text(path, given[path]) for path in sorted(given) if is_kept(path)}
    check_limits(files)
    reading = Reading(files, {})
    try:
        targets = reading.graph.plan.target_paths
    except NoSuchPlan as error:
        raise Invalid(str(error), "files") from None
    except ParseError:
        targets = []
    size_of = sizes_from(listing or {})
    sizes = {path: size for path in targets if (size := size_of(path)) is not None}
    reading.size_of = sizes_from(sizes)
    contents = json.dumps([files, sizes]).encode()
    edition = Edition(
        digest=hashlib.sha256(contents).hexdigest(),
        commit=commit,
        has_sizes=listing is not None,
        summary=summarise(reading),
    )
    keep(edition, reading)
    return Draft(edition, zlib.compress(contents), len(sizes))


def as_text(path: str, content: bytes | str) -> str:
    """Bytes that are not text leave a NUL on their line, where the parser will find it again."""
    try:
        return decode(path, content).encode(errors="replace").decode()
    except ParseError as error:
        return "\n" * (error.where.line - 1) + "\0"


def check_limits(files: dict[str, str]) -> None:
    if len(files) > MAX_FILES or sum(map(len, files.values())) > MAX_CHARS:
        limits = f"{MAX_FILES:,} files and {MAX_CHARS:,} characters"
        raise TooLarge(f"A plan may have at most {limits}.", "files")
    for path in files:
        parts = set(path.split("/"))
        if len(path) > MAX_PATH_CHARS or not path.isprintable() or parts & {"", ".", ".."}:
            raise Invalid(f"{path[:100]!a} cannot be the path of a plan's file.", "files")


def summarise(reading: Reading) -> dict[str, Any]:
    if reading.faults:
        return {"faults": len(reading.faults)}
    graph = reading.graph
    return {
        "title": graph.plan.title,
        "features": len(graph.plan.features),
        "stories": len(graph.plan.stories),
        "tasks": len(graph.plan.tasks),
        "cycles": len(graph.cycles),
        "gaps": reading.analysis.counts,
    }


def store(plan: Plan, draft: Draft) -> bool:
    """Makes it the plan's own, and says whether that changed anything. The caller saves `plan`."""
    old, new = plan.edition, draft.edition
    if old and (old.digest, old.has_sizes) == (new.digest, new.has_sizes):
        plan.editions.filter(pk=old.pk).update(commit=new.commit)
        old.commit = new.commit
        return False
    new.plan, plan.edition = plan, new
    new.save()
    Contents.objects.create(edition=new, packed=draft.packed)
    return True


def forget_unused(plan: Plan) -> None:
    for edition in plan.editions.exclude(pk=plan.edition_id):
        with suppress(ProtectedError, RestrictedError):  # A run was made from it.
            edition.delete()
