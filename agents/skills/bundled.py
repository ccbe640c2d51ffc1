"""The skills that come with agentconsole. Their library is added when it is first enabled."""

from functools import cache
from pathlib import Path

from agents.skills import versions
from agents.skills.engine import tree
from agents.skills.models import Library

NAME = "agentconsole"
FOLDER = Path(__file__).with_name("bundled_skills")


@cache
def files() -> tree.Tree:
    return tree.from_folder(FOLDER)[0]


def is_on_offer(org_id: int) -> bool:
    return not Library.objects.filter(
        org=org_id, kind=Library.Kind.BUNDLED, removed_at=None
    ).exists()


def publish(library: Library) -> None:
    # Our own tests run its evals, and nobody should wait for the embedding model here.
    if candidate := versions.prepare(library, files(), run_evals=False):
        versions.store(library, candidate, NAME, "Came with agentconsole")


def update_all() -> None:
    """After an upgrade. A library that was rolled back is left so until the next one."""
    libraries = Library.objects.filter(kind=Library.Kind.BUNDLED, removed_at=None)
    for library in libraries.exclude(versions__digest=tree.digest(files())):
        publish(library)
