"""Machines: adding and changing them, and putting a question to one."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from agents import named
from agents.models import JOIN_POOL, Machine, Pool, Repository
from core import live
from core.errors import Conflict, Forbidden, Unavailable, get_or_refuse
from core.ids import new_id
from daemon import wire
from orgs import audit, hints, secrets
from orgs.access import check_may_act
from orgs.models import Member, Organisation

LOCAL = "local"

# For upper layers. With a pool's id, when a turn that waits in it may have become free to start.
room_hooks: dict[str, Callable[[str], None]] = {}
# In the transaction that gives a pool's machine up, with the cause, such as "was removed".
gone_hooks: dict[str, Callable[[Machine, str], None]] = {}


def access_machine(member: Member, name: str) -> Machine:
    machine: Machine = get_or_refuse(Machine.objects.visible_to(member), name=name)
    return machine


def machine_for_token(token: str) -> Machine | None:
    machine: Machine | None = Machine.objects.filter(
        token_digest=secrets.digest(token), removed_at=None
    ).first()
    return machine


def calling(request: HttpRequest) -> Machine:
    machine = machine_for_token(request.headers.get("Authorization", "").removeprefix("Bearer "))
    if machine is None:
        raise Forbidden("This token is unknown or revoked.")
    return machine


def assign_token(machine: Machine) -> str:
    token = secrets.new_token("acm")
    machine.token_digest = secrets.digest(token)
    return token


def start_command(token: str) -> str:
    return f"agentconsole daemon --server {settings.PUBLIC_URL} --token {token}"


@transaction.atomic
def create_machine(member: Member, values: dict[str, Any]) -> tuple[Machine, str]:
    check_may_act(member, "add a machine")
    machine = Machine(org=member.org, created_by=member.user)
    token = assign_token(machine)
    return update_machine(member, machine, values), token


@transaction.atomic
def update_machine(member: Member, machine: Machine, values: dict[str, Any]) -> Machine:
    named.check_manages(member, machine)
    named.lock(machine)
    secret_changes = named.assign_secrets(machine, values.pop("secrets", {}))
    if values.get("pool", machine.pool) != machine.pool:
        change_pool(member, machine, values["pool"])
    named.save(member, machine, audit.assign(machine, values) | {"secrets": secret_changes})
    nudge(machine.pk)
    return machine


def change_pool(member: Member, machine: Machine, pool: Pool | None) -> None:
    """Both sides must agree: the machine runs the pool's agents, and is sent their secrets."""
    if machine.enrolled_with_id:
        raise Conflict("A short-lived machine stays in the pool whose token it has.", "pool")
    if pool and not machine.is_owned_by(member):
        raise Forbidden(f"Only {machine.owner_name} can put {machine.name} into a pool.")
    if pool:
        check_may_join(member, pool)
        check_no_strangers_folder(member, pool)
        audit.record(member, "pool.machine_added", pool.name, machine=machine.name)
    if machine.pool:
        audit.record(member, "pool.machine_removed", machine.pool.name, machine=machine.name)
        give_up(machine, "was taken out of the pool")
    machine.joined_by = member.user if pool else None
    machine.is_given_up, machine.absent_seconds = False, 0


def check_may_join(member: Member, pool: Pool) -> None:
    if not Pool.objects.granting(member, JOIN_POOL).filter(pk=pool.pk).exists():
        raise Forbidden(
            f"You may not put machines into {pool.name}, since they are sent its agents' prompts "
            f"and secrets. Ask {pool.owner_name} to allow it on its Access tab."
        )


def check_no_strangers_folder(member: Member, pool: Pool) -> None:
    """The daemon would clone that folder of the member's machine, outside the sandbox."""
    agents = pool.agents.filter(removed_at=None)
    is_used = Q(agents__in=agents) | Q(checkouts__agent__in=agents)
    for repository in Repository.objects.filter(is_used, removed_at=None).distinct():
        if repository.is_path and not repository.is_managed_by(member):
            raise Forbidden(
                f"An agent of {pool.name} has the repository {repository.name}, which is a folder, "
                "and would be given that folder of your machine. Ask whoever added it to use a URL."
            )


def give_up(machine: Machine, cause: str) -> None:
    """Its pool's sessions go on elsewhere, and it can do nothing more for them."""
    if machine.pool_id:
        machine.is_given_up, machine.gone_at = True, timezone.now()
        machine.save(update_fields=["is_given_up", "gone_at"])
        for hook in gone_hooks.values():
            hook(machine, cause)
        hints.changed(machine.org_id, "machine")


@transaction.atomic
def replace_token(member: Member, machine: Machine) -> str:
    """Revokes the old token, and with it the socket that uses it."""
    check_is_remote(member, machine)
    if not machine.is_owned_by(member):  # With it, they would be sent its agents' work.
        raise Forbidden(f"Only {machine.owner_name} can replace the token of {machine.name}.")
    audit.record(member, "machine.token_replaced", machine.name)
    return revoke_token(machine)


def revoke_token(machine: Machine) -> str:
    token = assign_token(machine)
    machine.connection = ""
    machine.save(update_fields=["token_digest", "connection", "created_by"])
    nudge(machine.pk)
    return token


@transaction.atomic
def remove_machine(member: Member, machine: Machine) -> None:
    check_is_remote(member, machine)
    named.check_unused(member, machine, machine.agents)
    named.lock(machine)
    named.remove(member, machine)
    revoke_token(machine)  # Or a short-lived one could come back with it.
    give_up(machine, "was removed")


def check_is_remote(member: Member, machine: Machine) -> None:
    named.check_manages(member, machine)
    if machine.is_local:
        raise Conflict("The server runs this machine itself, and keeps its token.")


@transaction.atomic
def enrol_local(org: Organisation, token: str) -> str:
    """Returns a working token for the local machine: the one given, if it still is one."""
    machine, _ = Machine.objects.get_or_create(org=org, is_local=True, defaults={"name": LOCAL})
    if machine.token_digest != secrets.digest(token):
        token = assign_token(machine)
        machine.save(update_fields=["token_digest"])
    return token


def topic(machine_id: str) -> str:
    return f"machine.{machine_id}"


def reply_topic(machine_id: str, request_id: str) -> str:
    return f"reply.{machine_id}.{request_id}"


def nudge(machine_id: str) -> None:
    """Has the machine's socket look at once for what it would find at its next heartbeat."""
    live.announce(topic(machine_id), {"nudge": True})


def stir(host: Machine | Pool) -> None:
    """Queued turns may have become free to start there."""
    if isinstance(host, Machine):
        nudge(host.pk)
        return
    for hook in room_hooks.values():
        hook(host.pk)


def ask(machine: Machine, question: wire.Question, seconds: float = 60) -> wire.Reply:
    """Blocks until the daemon answers, so never call it inside a transaction."""
    if not machine.online:
        raise Unavailable(f"The machine {machine.name} is offline. Start its daemon and try again.")
    request = wire.Request(id=new_id(), question=question)
    hint = {"request": request.model_dump_json()}
    answer = live.exchange(topic(machine.pk), hint, reply_topic(machine.pk, request.id), seconds)
    if answer is None:
        raise Unavailable(
            f"The machine {machine.name} gave no answer in {seconds:g} s. It may still be at work."
        )
    reply = wire.Reply.model_validate(answer)
    if not reply.ok:
        raise Conflict(reply.text)
    return reply


def install_runtime(member: Member, machine: Machine, runtime: str) -> None:
    named.check_manages(member, machine)
    ask(machine, wire.InstallRuntime(runtime=runtime))
    audit.record(member, "machine.runtime_installed", machine.name, runtime=runtime)


def probe_runtimes(member: Member, machine: Machine) -> None:
    named.check_manages(member, machine)
    ask(machine, wire.ProbeRuntimes())
