"""Fetching a repository's folder once, the way that a library's sync does."""

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from agents import machines
from agents.models import Machine
from agents.skills.sync import incoming
from core.errors import Unavailable
from core.ids import new_id
from daemon import wire

# A person is waiting for the answer.
GIT_SECONDS = 120


def ticket(machine: Machine, key: str) -> str:
    """While this file is there, the machine may post an archive under the key."""
    return incoming(f"expected-{machine.pk}-{key}")


def is_expected(machine: Machine, key: str) -> bool:
    return key.isalnum() and len(key) < 64 and default_storage.exists(ticket(machine, key))


def fetch(
    machine: Machine, repository: wire.RepositorySpec, folder: str, *, is_plan: bool = False
) -> tuple[str, bytes]:
    """The head commit, and the folder as a tar.gz. It blocks: call it in no transaction."""
    key = new_id()
    default_storage.save(ticket(machine, key), ContentFile(b""))
    try:
        question = wire.FetchLibrary(id=key, repository=repository, folder=folder, is_plan=is_plan)
        commit = machines.ask(machine, question, GIT_SECONDS).text.strip()[:64]
        if not default_storage.exists(incoming(key)):
            raise Unavailable(f"The files did not arrive from {machine.name}.")
        with default_storage.open(incoming(key)) as file:
            return commit, file.read()
    finally:
        default_storage.delete(ticket(machine, key))
        default_storage.delete(incoming(key))
