"""`agentconsole serve`: daphne, Celery and the local daemon, started and stopped together."""

import asyncio
import errno
import gc
import itertools
import logging
import os
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO

from django.apps import apps

from agentconsole import data, database, database_url, redis_url
from agentconsole.local_daemon import LocalDaemon
from agentconsole.monitoring import banner
from daemon import wire

log = logging.getLogger(__name__)

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# How long readiness waits for the local daemon. The console works without it.
DAEMON_SECONDS = 10
FIRST_LOCK_FILE = "server.lock"
# Of the servers on one folder, the one that holds this runs the local daemon.
LOCAL_LOCK_FILE = "local.lock"


def run(
    folder: Path, host: str, port: int, *, with_worker: bool = True, with_daemon: bool = True
) -> None:
    if not (redis_url.given() or with_worker):
        raise data.StartError("--no-worker needs REDIS_URL, through which workers get their jobs.")
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.default_int_handler)
    gc.disable()  # Until we are ready: starting makes much that lasts.
    data.prepare(folder)
    data.public_url(folder)
    daemon = LocalDaemon(folder / "daemon")
    with ExitStack() as held:
        lock = own_lock(held, folder)
        has_local = with_daemon and try_lock(held, folder / LOCAL_LOCK_FILE) is not None
        listener = listen(host, port)
        host = ANY_ADDRESS.get(host, host)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        os.environ["AGENTCONSOLE_HOST"] = host
        url = os.environ.get("AGENTCONSOLE_PUBLIC_URL") or address
        if Path(lock.name).name == FIRST_LOCK_FILE:
            data.write_private(folder / data.ADDRESS_FILE, url)
        else:
            os.environ["AGENTCONSOLE_PUBLIC_URL"] = url  # The file has the first server's.
        try:
            database.open_migrated(folder)
            join(lock, address, daemon if has_local else None, with_worker)
            if with_daemon and not daemon.keeper.is_alive():
                log.warning(
                    "The machine `local` runs beside another server, so not beside this one."
                )
            gc.collect()  # The imports that follow can reuse what migrating leaves.
            serve(listener, address, daemon, with_worker)
        finally:
            daemon.stop()
            leave()
        database.checkpoint()
        banner.say("Stopped.")
        # A thread may still be waiting for a machine or a mail server. All it owes is in rows.
        os._exit(0)


def try_lock(held: ExitStack, path: Path) -> TextIO | None:
    file = held.enter_context(path.open("a+"))
    return file if data.took_lock(file) else None


def own_lock(held: ExitStack, folder: Path) -> TextIO:
    """Each server on a folder has one, which names the last process that held it."""
    path, numbers = folder / FIRST_LOCK_FILE, itertools.count(2)
    while not (lock := try_lock(held, path)):
        if not (database_url.given() and redis_url.given()):
            raise data.StartError(
                f"A server is already running on {folder}. "
                "To run several, give them all DATABASE_URL and REDIS_URL."
            )
        path = folder / f"server-{next(numbers)}.lock"
    return lock


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise data.StartError(
                f"Port {port} is already in use. Choose another with --port."
            ) from None
        raise data.StartError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Accepted sockets inherit this. Without it a small frame may wait 40 ms for an earlier one.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)
    return listener


def join(lock: TextIO, address: str, daemon: LocalDaemon | None, with_worker: bool) -> None:
    from agentconsole import celery, joining
    from orgs import members

    celery.app.set_default()  # Joining sends tasks.
    members.ensure_org(members.DEFAULT_ORG)
    lock.seek(0)
    own_id = joining.join(joining.Role.SERVER, runs_jobs=with_worker, predecessor=lock.read(16))
    lock.truncate(0)
    print(own_id, end="", file=lock, flush=True)
    if daemon and (token := joining.claim_local(own_id, daemon.stored_token())):
        daemon.start(address, token)


def leave() -> None:
    if apps.ready:
        from core.processes import register

        register.leave()


def serve(listener: socket.socket, address: str, daemon: LocalDaemon, with_worker: bool) -> None:
    from daphne.server import Server, reactor, twisted_loop

    from agentconsole import celery, health
    from agentconsole.asgi import application
    from core import live
    from platforms import runner

    server = Server(
        application,
        endpoints=["adopted below"],
        signal_handlers=False,
        websocket_timeout=-1,
        websocket_max_message_size=wire.MAX_FRAME_BYTES,
        websocket_max_frame_size=wire.MAX_FRAME_BYTES,
        request_buffer_size=2**20,
    )
    server.endpoints = []

    async def supervise() -> None:
        stopping = asyncio.Event()
        for stop_signal in STOP_SIGNALS:
            twisted_loop.add_signal_handler(stop_signal, stopping.set)
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
        try:
            await announce_when_ready(address, daemon)
            await stopping.wait()
            health.stopping = True
            banner.say("\nStopping...")
            # The daemon first, while it can still report the turns that this cuts off.
            await asyncio.to_thread(daemon.stop)
        finally:
            server.stop()

    async def start_feed() -> None:
        live.start()

    health.starting = True
    twisted_loop.run_until_complete(start_feed())
    celery.start_threads(with_worker=with_worker)
    runner.start()
    supervisor = twisted_loop.create_task(supervise())
    server.run()
    supervisor.result()


async def announce_when_ready(address: str, daemon: LocalDaemon) -> None:
    from django.conf import settings

    from agentconsole import health
    from agents.models import Machine
    from core import live, threads
    from orgs import accounts, hints, members

    org = await threads.requests.run(members.ensure_org, members.DEFAULT_ORG)
    reported = Machine.objects.filter(is_local=True, status__has_key="runtimes")
    with suppress(TimeoutError):
        async with asyncio.timeout(DAEMON_SECONDS), live.inbox(hints.org_topic(org.pk)) as news:
            while daemon.keeper.is_alive() and not await threads.requests.run(reported.exists):
                await news.get()
    lines = [f"agentconsole is running at {settings.PUBLIC_URL}", f"Data: {settings.DATA_FOLDER}"]
    if address != settings.PUBLIC_URL:
        lines.append(f"Listening on {address}")
    if await threads.requests.run(accounts.needs_first_owner, org):
        if banner.is_collected():
            lines.append(banner.NO_LINK)
        else:
            link = await threads.requests.run(accounts.new_link, org, None)
            lines += ["", "Open this link to create the first owner. It works once:", link]
    # What is loaded by now stays for good, so the collector need not walk it again and again.
    gc.freeze()
    # At the usual 700, a batch of reports lives long enough to set off a full collection.
    gc.set_threshold(20_000)
    gc.enable()
    banner.say(*lines)
    health.starting = False
