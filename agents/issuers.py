"""Repositories whose credential is a connection's app, which issues a token for each use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from django.core import signing
from django.utils import timezone

from agents.models import Machine, Repository
from core.errors import Conflict, Forbidden
from orgs.models import Member

# To browse is to read the issues, pull requests and checks as well as the code.
Purpose = Literal["fetch", "push", "browse"]

TICKET_LIFE = timedelta(hours=1)
SALT = "repository ticket"


@dataclass(frozen=True)
class Issuer:
    """Each of these calls the host, so never in a transaction. Each may raise a `Refusal`."""

    # The connection that reaches a URL, and the host's id for it, if the member may use them.
    locate: Callable[[Member, str], tuple[str, str]]
    # For these repositories alone, which have one connection and one owner. Good for an hour.
    issue: Callable[[Sequence[Repository], Purpose], str]
    revoke: Callable[[str, str], None]  # By connection and token.


# By kind of credential. Filled when a platform's app loads.
issuers: dict[str, Issuer] = {}


def ticket(repository: Repository, purpose: Purpose) -> str:
    """Stands for a token in a frame, which is built in a transaction and may not need one."""
    return signing.dumps([repository.pk, repository.remote_id, purpose], salt=SALT)


def redeem(machine: Machine, given: str) -> str:
    # What a machine was handed before it was given up is void.
    life = min(TICKET_LIFE, timezone.now() - machine.gone_at) if machine.gone_at else TICKET_LIFE
    try:
        key, remote_id, purpose = signing.loads(given, salt=SALT, max_age=life)
    except signing.BadSignature:
        raise Forbidden("The machine has waited too long to ask for it.") from None
    present = Repository.objects.filter(org=machine.org_id, removed_at=None).exclude(connection="")
    repository = present.filter(pk=key, remote_id=remote_id).first()
    if repository is None:
        raise Conflict("The repository has been changed or removed meanwhile.")
    return issuers[repository.credential_kind].issue([repository], purpose)
