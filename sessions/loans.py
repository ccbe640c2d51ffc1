"""Tokens with which Git and `gh` read, from inside a session's sandbox, what its agent may."""

import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents import issuers, repositories
from agents.models import Repository
from core.errors import Forbidden, Refusal
from orgs import secrets
from sessions import reach
from sessions.models import Loan, Session

log = logging.getLogger(__name__)

LIFE = timedelta(hours=1)
# After this a new one is issued, so that a command never starts with a token about to expire.
FRESH = timedelta(minutes=30)


def readable(session: Session) -> list[Repository]:
    agent = session.agent
    is_barred = session.is_untrusted or session.is_read_only or reach.is_overtrusted(session)
    if is_barred or agent.removed_at or agent.evicted or not session.is_in_place:
        return []
    found = [repository for repository in reach.of_agent(agent) if repository.connection]
    return sorted(found, key=lambda repository: repository.pk != session.repository_id)


def hosts(session: Session) -> list[str]:
    """Its own repository's first. On the hot path, it queries only where there may be one."""
    own = session.repository
    if not (session.agent.may_have_tokens or session.revision_id or (own and own.connection)):
        return []
    return list(dict.fromkeys(repositories.origin(found.url) for found in readable(session)))


def scope(repository: Repository) -> str:
    return f"{repository.connection}/{repository.remote_id}"


def owner(url: str) -> str:
    return repositories.address(url).rpartition("/")[0]


def sharing_a_token(session: Session, url: str, *, exactly: bool) -> list[Repository]:
    """One token covers one owner's. Unless `exactly`, the nearest on the URL's host will do."""
    origin, wanted = repositories.origin(url), repositories.address(url)
    there = [found for found in readable(session) if repositories.origin(found.url) == origin]
    ranks = {
        found: (
            repositories.address(found.url) == wanted,
            wanted in map(repositories.address, found.former_urls),
            owner(found.url) == owner(url),
        )
        for found in there
    }
    if not any(is_now or was or not exactly for is_now, was, _ in ranks.values()):
        raise Forbidden(
            f"{url[:200]} is not granted to this agent with an app as its credential. An editor "
            "grants repositories on the agent's Access tab."
        )
    best = max(there, key=ranks.__getitem__)
    return [r for r in there if (r.connection, owner(r.url)) == (best.connection, owner(best.url))]


def lend(session: Session, url: str, *, exactly: bool) -> str:
    chosen = sharing_a_token(session, url, exactly=exactly)
    scopes, now = sorted({scope(repository) for repository in chosen}), timezone.now()
    for loan in session.loans.filter(created_at__gt=now - FRESH):
        if loan.scopes == scopes:
            return token_of(loan)
    kind = chosen[0].credential_kind
    token = issuers.issuers[kind].issue(chosen, "browse")
    with transaction.atomic():
        sealed = secrets.seal({"token": token})
        session.loans.create(kind=kind, scopes=scopes, sealed=sealed, created_at=now)
        Session.objects.filter(pk=session.pk).update(has_borrowed=True)
    return token


def token_of(loan: Loan) -> str:
    return secrets.unseal(loan.sealed)["token"]


def tokens(session: Session) -> list[str]:
    """Those that may still work, to be masked."""
    return [token_of(loan) for loan in session.loans.all()] if session.has_borrowed else []


def call_in() -> None:
    """Revokes each token that reads more than its session now may, or whose session is gone."""
    Loan.objects.filter(created_at__lt=timezone.now() - LIFE - FRESH).delete()
    for loan in Loan.objects.select_related("session__agent__repository"):
        allowed = readable(loan.session) if loan.session else []
        if set(loan.scopes) <= {scope(repository) for repository in allowed}:
            continue
        try:
            issuers.issuers[loan.kind].revoke(loan.scopes[0].partition("/")[0], token_of(loan))
        except Refusal as refusal:
            log.warning("A token could not be revoked yet: %s", refusal)
            return  # Each further one could take as long to fail.
        loan.delete()
