"""Checks of what is running and what is waiting. They need an up-to-date database."""

import os
from datetime import datetime, timedelta
from typing import Any

import httpx
from django.apps import apps
from django.conf import settings
from django.db.models import Count, QuerySet
from django.utils import timezone
from django.utils.timesince import timesince

from agentconsole import data
from agentconsole.operations import journal, presence
from agentconsole.operations.doctor.findings import Findings, error, ok, warning
from agentconsole.operations.doctor.stores import SECONDS
from agents.models import Agent, Machine
from core.lanes import Queued
from core.processes import marks
from core.processes.models import Process
from orgs.models import AuditEntry
from platforms.models import Connection, Inbound
from sessions.models import Turn

STUCK_AFTER = timedelta(minutes=10)
BACKUP_OVERDUE = timedelta(days=7)
MAX_NAMED = 10


def ago(moment: datetime) -> str:
    return f"{timesince(moment, depth=1)} ago".replace("\xa0", " ")


def some(names: list[str]) -> str:
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")


def processes() -> Findings:
    # A row outlasts a process that was killed, and a backup brings its rows along.
    alive = list(Process.objects.alive()) if presence.others() else []
    if not any(process.role == Process.Role.SERVER for process in alive):
        yield warning("No server is running.", "Start it with `agentconsole serve`.")
    if not alive:
        return
    yield ok(f"Running: {some([str(process) for process in alive])}.")
    if not any(process.runs_jobs for process in alive):
        yield error("No process runs background jobs.", "Start `agentconsole worker`.")
    if len(versions := sorted({process.version for process in alive})) > 1:
        yield warning(f"They are of the versions {some(versions)}.", "Finish the upgrade.")
    if len({process.redis_prefix for process in alive}) > 1:
        yield error("They do not all hear each other.", "Give them all the same REDIS_URL.")
    if deaf := [str(each) for each in alive if each.redis_prefix and not each.hears_redis]:
        yield warning(f"Redis is not heard by {some(deaf)}.", "Check Redis, and their logs.")
    if complaint := marks.complaint():
        yield warning(complaint, marks.ADVICE)
    if len(set(presence.others())) > 1:
        advice = f"Restart them all with the same {data.KEY_VARIABLE}."
        yield warning("They seal with different keys.", advice)


def public_url() -> Findings:
    url = settings.PUBLIC_URL
    if url.startswith("http:") and not settings.PUBLIC_URL_IS_LOOPBACK:
        advice = "Put a TLS proxy in front, and set AGENTCONSOLE_PUBLIC_URL to its https address."
        yield warning(f"{url} carries passwords and tokens unencrypted.", advice)
    # Without either, the address is only a default, and whatever answers there is not ours.
    is_known = (settings.DATA_FOLDER / data.ADDRESS_FILE).exists()
    if not (presence.others() and (is_known or os.environ.get("AGENTCONSOLE_PUBLIC_URL"))):
        return
    advice = "Check AGENTCONSOLE_PUBLIC_URL, its name in DNS, the proxy and its certificate."
    try:
        status = httpx.get(f"{url}/healthz", timeout=SECONDS, trust_env=False).status_code
    except httpx.HTTPError as failure:
        yield error(f"{url} does not answer from here: {failure}.", advice)
    else:
        yield ok(f"{url} answers.") if status == 200 else error(f"{url} answers {status}.", advice)


def machines() -> Findings:
    if not presence.others():
        return
    present = list(Machine.objects.filter(removed_at=None).select_related("org").order_by("name"))
    online = [machine for machine in present if machine.online]
    if offline := [f"{m.org.slug}/{m.name}" for m in present if not m.online]:
        advice = "Start each daemon, or run `agentconsole doctor` there. Remove one that is gone."
        yield warning(f"Offline: {some(offline)}.", advice)
    for machine in online:
        for problem in machine.report.problems:
            yield warning(f"{machine.name}: {problem}", "Mend it on that machine.")
    if bare := [machine.name for machine in online if not machine.report.isolation.sandboxed]:
        advice = "Each machine's page says why, and how to turn it on."
        yield warning(f"Agents run without a sandbox on {some(bare)}.", advice)
    yield ok(f"{len(online)} of {len(present)} machines are online.")


def runtimes() -> Findings:
    working = Agent.objects.filter(removed_at=None, paused=False).exclude(machine=None)
    needs = working.values_list("machine", "runtime").annotate(count=Count("pk")).order_by()
    for machine_id, name, count in needs:
        machine = Machine.objects.get(pk=machine_id)
        info = next((each for each in machine.runtimes() if each.name == name), None)
        state: str = "missing" if info is None else info.state
        state = "signed out" if info and state == "ready" and info.login == "signed_out" else state
        if machine.online and state != "ready":
            message = f"{name} is {state} on {machine.name}, and {count} of its agents need it."
            yield warning(message, "The machine's page says how to install it or sign in.")


def queues() -> Findings:
    late, found = timezone.now() - STUCK_AFTER, []
    for model in apps.get_models():
        if not issubclass(model, Queued):
            continue
        rows: QuerySet[Any] = model._base_manager.all()
        name = model._meta.label
        if model is Inbound:
            rows = Inbound.objects.filter(connection__paused=False)
        pending = rows.filter(state=Queued.State.PENDING)
        # Rows may well wait behind one that is backing off.
        is_waiting = pending.filter(due_at__gte=late, attempts__gt=0).exists()
        if (count := pending.filter(due_at__lt=late).count()) and presence.others():
            if is_waiting:
                advice = "The first of them is being retried. Its connection's page says why."
                found.append(warning(f"{count} rows of {name} are held up.", advice))
            else:
                advice = "No worker takes them. Start `agentconsole worker`, or restart the server."
                found.append(error(f"{count} rows of {name} are overdue.", advice))
        if count := rows.filter(state=Queued.State.FAILED, due_at__gt=late - timedelta(1)).count():
            advice = "The page of their connection, webhook or check has the cause, and a retry."
            found.append(warning(f"{count} rows of {name} were given up in the last day.", advice))
    queued = Turn.objects.filter(state=Turn.State.QUEUED, created_at__lt=late)
    if count := queued.exclude(not_before__gt=timezone.now()).count():
        advice = "Each session's page says what it waits for."
        found.append(warning(f"{count} turns have been queued for long.", advice))
    yield from found or [ok("Nothing is stuck.")]


def connections() -> Findings:
    for each in Connection.objects.filter(paused=False, health=Connection.Health.DEGRADED):
        yield warning(f"{each.name} is failing: {each.problem}", "Open its page and choose Test.")


def last_backup() -> Findings:
    made = AuditEntry.objects.filter(action=journal.BACKED_UP).order_by("-pk").first()
    advice = "Run `agentconsole backup FILE` every day, and keep the file on another machine."
    if made is None:
        yield warning("No backup is on record.", advice)
    elif timezone.now() - made.created_at > BACKUP_OVERDUE:
        yield warning(f"The last backup was made {ago(made.created_at)}.", advice)
    else:
        yield ok(f"The last backup was made {ago(made.created_at)}.")
