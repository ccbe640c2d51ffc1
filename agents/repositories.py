import re
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import Q

from agents import issuers, machines, named, placement
from agents.models import Agent, Machine, Pool, Repository
from core.errors import Invalid, get_or_refuse
from daemon import wire
from orgs import audit, hints, secrets
from orgs.access import check_may_act
from orgs.models import Member

CREDENTIAL = "credential"
MAX_FORMER_URLS = 10
HOSTED = re.compile(r"https?://[\w.:\[\]-]+/[\w-]+/[\w.-]+/?", re.ASCII)


def access_repository(member: Member, name: str) -> Repository:
    repository: Repository = get_or_refuse(Repository.objects.visible_to(member), name=name)
    return repository


def find_or_add(member: Member, name_or_url: str) -> Repository:
    """A new URL is registered with the machine's own credential."""
    matches = Repository.objects.visible_to(member).filter(Q(name=name_or_url) | Q(url=name_or_url))
    # Several people may each have registered one URL with a credential of their own.
    found: Repository | None = (matches & Repository.objects.managed_by(member)).first()
    try:
        return (
            found
            or matches.filter(name=name_or_url).first()
            or create_repository(member, {"url": name_or_url})
        )
    except Invalid as refusal:
        raise Invalid(str(refusal), "repository") from None


def free_name(member: Member, url: str) -> str:
    last_part = re.split(r"[/:]", url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", last_part).strip("._-")[:56] or "repository"
    taken = {
        name.lower()
        for name in Repository.objects.visible_to(member).values_list("name", flat=True)
    }
    names = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name.lower() not in taken)


def create_repository(member: Member, values: dict[str, Any]) -> Repository:
    check_may_act(member, "add a repository")
    values["name"] = values.get("name") or free_name(member, values["url"])
    return update_repository(member, Repository(org=member.org, created_by=member.user), values)


def update_repository(member: Member, repository: Repository, values: dict[str, Any]) -> Repository:
    """An empty credential keeps the stored one, unless its kind or the host changes."""
    named.check_manages(member, repository)
    return store(member, repository, values | located(member, repository, values))


def located(
    member: Member,
    repository: Repository,
    values: dict[str, Any],
    locate: Callable[[Member, str], tuple[str, str]] | None = None,
) -> dict[str, str]:
    """The fields that tie it to an app. The URL is among them, so that they never part."""
    if not values.keys() & {"url", "credential_kind"}:
        return {}
    url = values.get("url", repository.url)
    kind = values.get("credential_kind", repository.credential_kind)
    connection = remote_id = ""
    if issuer := issuers.issuers.get(kind):
        if not HOSTED.fullmatch(url):
            raise Invalid("Give a URL like https://github.com/owner/name.git.", "url")
        connection, remote_id = (locate or issuer.locate)(member, url)
    return {"url": url, "credential_kind": kind, "connection": connection, "remote_id": remote_id}


@transaction.atomic
def store(
    member: Member, repository: Repository, values: dict[str, Any], *, may_wait: bool = False
) -> Repository:
    """With `may_wait`, its token or key can be given later."""
    named.lock(repository)
    credential = values.pop(CREDENTIAL, "").replace("\r\n", "\n").strip()
    old_host = host(repository.url)
    changes = audit.assign(repository, values)
    if credential or "credential_kind" in changes or host(repository.url) != old_host:
        changes |= named.assign_secrets(repository, {CREDENTIAL: credential or None}, CREDENTIAL)
    check_credential(repository, may_wait=may_wait)
    if "remote_id" in changes:
        repository.former_urls = []
    if changes.keys() & {"url", "credential_kind"}:
        for there in hosts_with(repository):
            placement.check_may_bring(member, repository, there)
    named.save(member, repository, changes)
    if repository.connection:
        Agent.objects.filter(checkouts__repository=repository).update(may_have_tokens=True)
    return repository


@transaction.atomic
def follow(connection: str, remote_id: str, url: str, actor: str) -> None:
    """To its present name, since another repository can take the one that it had."""
    tied = Repository.objects.filter(connection=connection, remote_id=remote_id, removed_at=None)
    for repository in tied.select_for_update():
        if address(repository.url) != address(url):
            repository.former_urls = [repository.url, *repository.former_urls][:MAX_FORMER_URLS]
            changes = audit.assign(repository, {"url": url})
            repository.save(update_fields=["url", "former_urls"])
            audit.record_as(actor, repository.org, "repository.changed", repository.name, **changes)
            hints.changed(repository.org_id, "repository")


def hosts_with(repository: Repository) -> list[Machine | Pool]:
    has_it = Q(repository=repository.pk) | Q(checkouts__repository=repository.pk)
    users = Agent.objects.present_in(repository.org_id).filter(has_it)
    syncing = repository.libraries.filter(removed_at=None)
    is_there = Q(pk__in=users.values("machine")) | Q(pk__in=syncing.values("machine"))
    return [*Machine.objects.filter(is_there), *Pool.objects.filter(pk__in=users.values("pool"))]


def host(url: str) -> str:
    scheme, _, rest = url.partition("://") if "://" in url else ("", "", url)
    return f"{scheme} {re.split('/' if scheme else ':', rest)[0]}"


def origin(url: str) -> str:
    return "/".join(url.lower().split("/")[:3])


def address(url: str) -> str:
    """As `host/owner/name`, which is the same over HTTP and SSH."""
    scheme, _, rest = url.lower().rpartition("://")
    server, _, path = rest.partition("/" if scheme else ":")
    name = re.sub(r".*@|:\d+$", "", server)
    return f"{name}/{path.strip('/').removesuffix('.git')}"


def is_at(repository: Repository, url: str, remote_id: str) -> bool:
    """By the host's id where it has one, since that outlasts a new name."""
    if repository.remote_id:
        return (origin(repository.url), repository.remote_id) == (origin(url), remote_id)
    return address(repository.url) == address(url)


def check_credential(repository: Repository, *, may_wait: bool = False) -> None:
    credential = secrets.unseal(repository.sealed_secrets).get(CREDENTIAL, "")
    over_http = repository.url.startswith(("https://", "http://"))
    match repository.credential_kind:
        case Repository.Credential.MACHINE if credential:
            raise Invalid("Say whether this is a token or a deploy key.", "credential_kind")
        case Repository.Credential.GITHUB_APP if credential:
            raise Invalid("The app needs no token or key. Leave this empty.", CREDENTIAL)
        case Repository.Credential.TOKEN if not over_http:
            raise Invalid("A token works only with an https:// URL.", "credential_kind")
        case Repository.Credential.DEPLOY_KEY if over_http:
            raise Invalid("A deploy key works only with an SSH URL.", "credential_kind")
        case _ if may_wait and not credential:
            pass
        case Repository.Credential.TOKEN if not credential or "\n" in credential:
            raise Invalid("Paste the token, on one line.", CREDENTIAL)
        case Repository.Credential.DEPLOY_KEY if "PRIVATE KEY-----" not in credential:
            raise Invalid("Paste the whole private key, with its BEGIN and END lines.", CREDENTIAL)


@transaction.atomic
def remove_repository(member: Member, repository: Repository) -> None:
    named.check_manages(member, repository)
    named.check_unused(member, repository, repository.agents)
    named.check_unused(member, repository, repository.libraries)
    named.remove(member, repository)


def spec(repository: Repository, *, to_push: bool = False) -> wire.RepositorySpec:
    names = ("url", "base_branch", "author_name", "author_email", "username", "setup_command")
    given = {name: value for name in names if (value := getattr(repository, name))}
    credential = secrets.unseal(repository.sealed_secrets).get(CREDENTIAL, "")
    if repository.credential_kind == Repository.Credential.DEPLOY_KEY:
        credential += "\n"  # OpenSSH refuses a key file without it.
    given |= {"credential_kind": repository.credential_kind, CREDENTIAL: credential}
    if repository.connection:
        ticket = issuers.ticket(repository, "push" if to_push else "fetch")
        given |= {"credential_kind": Repository.Credential.TOKEN, "username": "", "ticket": ticket}
    return wire.RepositorySpec(id=repository.pk, **given)


def check_repository(member: Member, repository: Repository, machine: Machine) -> str:
    placement.check_may_use(member, machine)
    placement.check_may_bring(member, repository, machine)
    question = wire.CheckRepository(repository=spec(repository, to_push=True))
    return machines.ask(machine, question).text
