from functools import partial

from agentconsole.config import secrets
from agentconsole.config.secrets import Secrets
from agentconsole.config.section import RESOURCES, Applying, Section, Values, fields_of
from agents import issuers, named, repositories
from agents.api import RepositoryFields
from agents.models import Repository
from orgs.access import check_may_act
from orgs.models import Member
from platforms.github.access.repositories import chat_of


class RepositoryEntry(RepositoryFields):
    name: str
    url: str
    secrets: Secrets = {}


def locate(applying: Applying, member: Member, url: str) -> tuple[str, str]:
    """An admin may give any repository that the app is on, and those are known without asking."""
    if member.is_admin and (chat := chat_of(Repository(org=member.org, url=url))):
        return chat.connection_id, chat.remote_id
    issuer = issuers.issuers[Repository.Credential.GITHUB_APP]
    return applying.ask(("repository", url), partial(issuer.locate, member, url), ("", ""))


def save(applying: Applying, repository: Repository | None, values: Values) -> Repository:
    member, values = applying.member, secrets.only(repositories.CREDENTIAL, applying, values)
    check_may_act(member, "add or change a repository")
    repository = repository or Repository(org=member.org, created_by=member.user)
    named.check_manages(member, repository)
    values |= repositories.located(member, repository, values, partial(locate, applying))
    return repositories.store(member, repository, values, may_wait=bool(applying.awaited))


SECTIONS = [
    Section(
        key="repositories",
        noun="repository",
        order=RESOURCES,
        entry=RepositoryEntry,
        rows=Repository.objects.visible_to,
        show=lambda member, row: fields_of(row, RepositoryEntry, secrets=row.secret_names),
        save=save,
    )
]
