"""What a server or worker does about the others, living and dead, as it starts."""

import time
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from agentconsole.data import StartError
from agents import machines
from agents.mcp import upstream
from agents.models import Machine
from core import lanes
from core.processes import register
from core.processes.models import Lease, Process
from orgs import members
from platforms import inbox
from platforms.models import Inbound
from sessions import outbox
from sessions.models import Outgoing
from triggers.webhooks import handling
from triggers.webhooks.models import Delivery

Role = Process.Role
# By then the daemon of a server that crashed has given up waiting for it.
LOCAL_ABANDONED = timedelta(minutes=10)


def join(role: str, *, runs_jobs: bool, predecessor: str = "") -> str:
    """Returns our id. `predecessor` ran on the data folder whose lock we hold, so it is dead."""
    with transaction.atomic():
        register.bury([predecessor])
        if connection.vendor == "sqlite" and role == Role.SERVER:
            register.bury(list(Process.objects.filter(role=role).values_list("pk", flat=True)))
    register.chores.append(upstream.end_idle)  # The sweep reaches only the process that runs it.
    deadline = time.monotonic() + register.LIFE_SECONDS + 1  # It may only just have died.
    while True:
        with transaction.atomic():
            if (stranger := out_of_earshot()) is None:
                clear_up(role)
                return register.join(role, runs_jobs=runs_jobs)
        if time.monotonic() > deadline:
            raise StartError(why_not_beside(stranger))
        time.sleep(0.25)


def out_of_earshot() -> Process | None:
    others = Process.objects.alive()
    if settings.REDIS_URL:
        others = others.exclude(redis_prefix=settings.REDIS_PREFIX)
    return others.first()


def why_not_beside(other: Process) -> str:
    if not settings.REDIS_URL:
        cause = "this one has no REDIS_URL"
    elif not other.redis_prefix:
        cause = "that one has no REDIS_URL"
    else:
        cause = "their REDIS_URLs end in different numbers"
    return (
        f"The {other} is using this database, and {cause}, so neither would hear of the other's "
        "changes. Give all servers and workers the same REDIS_URL, or stop that one."
    )


def clear_up(role: str) -> None:
    if not settings.REDIS_URL:
        Process.objects.all().delete()
        Lease.objects.all().delete()
    if role == Role.SERVER and not Process.objects.filter(role=role).exists():
        Machine.objects.update(connection="")  # Those sockets ended with the last server.
    if not Process.objects.exists():
        # What the last server had in hand need not wait for its claim to run out.
        for queue, task in ((Outgoing, outbox), (Inbound, inbox), (Delivery, handling)):
            lanes.try_again(queue.objects.filter(state=lanes.Queued.State.PENDING), task.TASK)


@transaction.atomic
def claim_local(own_id: str, stored_token: str) -> str | None:
    """The token of the machine `local`, unless that runs beside another server.

    It stays with the data folder that holds its token, where its worktrees are.
    """
    local = Machine.objects.filter(is_local=True)
    is_ours = (known := machines.machine_for_token(stored_token)) and known.is_local
    others = Process.objects.alive().filter(role=Role.SERVER).exclude(pk=own_id)
    in_use = local.filter(seen_at__gt=timezone.now() - LOCAL_ABANDONED)
    if not is_ours and others.exists() and in_use.exists():
        return None
    token = machines.enrol_local(members.ensure_org(members.DEFAULT_ORG), stored_token)
    local.update(connection="", status={})
    if settings.REDIS_URL:
        local.update(seen_at=timezone.now())  # A server that is starting too must leave it to us.
    return token
