"""The register and its leases. The other processes here are rows; test_scaling.py has real ones."""

from datetime import timedelta

import pytest
from django.test import override_settings
from django.utils import timezone

from agentconsole import celery, joining, redis_url
from agentconsole.data import StartError
from agents.models import Machine
from core import lanes
from core.errors import Unavailable
from core.processes import leases, marks, register
from core.processes.models import Lease, Process
from platforms import adapters
from platforms.models import Inbound
from tests.chats import only


def become(monkeypatch, role="worker"):
    """From now on this is a new process, with nothing in its memory."""
    heartbeat = register.Heartbeat(role, runs_jobs=True)
    heartbeat.life = 3600
    monkeypatch.setattr(register, "heartbeat", heartbeat)
    monkeypatch.setattr(leases, "me", leases.Holder(heartbeat.id))
    monkeypatch.setattr(leases, "duties", set())
    monkeypatch.setattr(leases, "in_hand", set())
    monkeypatch.setattr(adapters, "_kept", {})
    heartbeat.beat()
    return heartbeat


def fall_silent(heartbeat):
    Process.objects.filter(pk=heartbeat.id).update(expires_at=timezone.now() - timedelta(hours=1))


def test_a_duty_passes_on_only_after_several_heartbeats_have_missed_its_holder(team, monkeypatch):
    first = become(monkeypatch)
    assert (leases.take("beat"), leases.take("beat"), leases.holds("beat")) == (True, False, True)
    leases.me.sure_until = 0  # Its heartbeats no longer get through.
    assert not leases.holds("beat")

    second = become(monkeypatch)
    fall_silent(first)
    for _ in range(register.STRIKES - 1):
        second.beat()
    leases.me.sure_until = 0  # The database was away for everyone, so the count begins again.
    for _ in range(register.STRIKES):
        assert not leases.take("beat")
        second.beat()
    assert leases.take("beat")
    assert [process.pk for process in Process.objects.all()] == [second.id]

    Lease.objects.update(process="another")
    second.beat()
    assert not leases.holds("beat")


def test_one_process_at_a_time_takes_an_exclusive_step(team, monkeypatch):
    become(monkeypatch)
    with leases.exclusively("token"):
        become(monkeypatch)
        with pytest.raises(Unavailable), leases.exclusively("token", seconds=0):
            pass
        monkeypatch.setattr(leases.me, "id", Lease.objects.get().process_id)
    assert not Lease.objects.exists()


@only("slack")
def test_a_row_in_hand_is_left_alone_until_its_process_is_dead(chats, monkeypatch):
    row = Inbound.objects.create(connection=chats.connection, key="k", lane="l", payload={})
    rows, handled = Inbound.objects.filter(pk=row.pk), []

    def work_off(handle):
        lanes.work_off(rows, ["lane"], "platforms.tasks.handle_events", handle)

    def die(row):
        raise SystemExit

    first = become(monkeypatch)
    with pytest.raises(SystemExit):
        work_off(die)
    second = become(monkeypatch)
    with override_settings(REDIS_URL="set"):
        joining.clear_up("server")
    work_off(handled.append)
    assert handled == []

    fall_silent(first)
    for _ in range(register.STRIKES):
        second.beat()
    work_off(handled.append)
    second.beat()
    assert (handled, rows.get().state, Lease.objects.count()) == ([row], "done", 0)


def test_beat_ages_nothing_while_no_server_is_up(team, monkeypatch):
    sent, beat = [], celery.Beat(celery.app)
    monkeypatch.setattr(celery.app, "send_task", lambda name, **options: sent.append(name))
    for role, held_back in (("worker", celery.AGEING), ("server", set())):
        become(monkeypatch, role)
        sent.clear()
        for entry in beat.schedule.values():
            beat.apply_entry(entry)
        assert {entry.task for entry in beat.schedule.values()} - set(sent) == held_back


def test_the_machine_local_stays_with_its_data_folder_until_it_is_abandoned(team, monkeypatch):
    first = become(monkeypatch, "server")
    token = joining.claim_local(first.id, "")
    local = Machine.objects.filter(is_local=True)
    local.update(seen_at=timezone.now())
    second = become(monkeypatch, "server")
    assert joining.claim_local(second.id, "") is None
    assert joining.claim_local(first.id, token) == token
    local.update(seen_at=timezone.now() - joining.LOCAL_ABANDONED)
    assert joining.claim_local(second.id, "") not in (None, token)


def test_a_process_with_other_files_is_noticed(team, monkeypatch, settings, tmp_path):
    settings.REDIS_URL, settings.MEDIA_ROOT = "set", tmp_path / "shared"
    first = become(monkeypatch)
    marks.leave(first.id)
    marks.leave(second := become(monkeypatch).id)
    assert marks.complaint() == ""
    register.bury([first.id])
    marks.leave(second)
    assert [mark.name for mark in marks.folder().iterdir()] == [second]

    settings.MEDIA_ROOT = tmp_path / "own"
    marks.leave(become(monkeypatch).id)
    assert f"does not keep its files in {tmp_path}/own" in marks.complaint()


@only("slack")
def test_every_process_learns_that_a_member_was_made_a_guest(chats, monkeypatch):
    chat = chats.add_chat("all", "public")
    become(monkeypatch)
    assert adapters.of(chats.connection).describe(chat).kind == "public"
    ours = leases.me, adapters._kept

    become(monkeypatch)
    chats.fake.change_person(chats.stranger, is_restricted=True)
    chats.settle()
    leases.me, adapters._kept = ours
    assert adapters.of(chats.connection).describe(chat).kind == "external"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:6379", "must start with"),
        ("redis://:hunter2@host:port/0", "bad host or port"),
        ("redis://:hunter2#1@host/0", "%-escapes"),
        ("redis://:hunter2@host/main", "number as its path"),
        ("redis://:hunter2@host/0?db=3", "takes no parameter"),
    ],
)
def test_a_bad_redis_url_is_explained_and_not_quoted(monkeypatch, url, cause):
    monkeypatch.setenv("REDIS_URL", url)
    with pytest.raises(StartError, match=cause) as refusal:
        redis_url.given()
    assert "hunter2" not in str(refusal.value)


def test_tls_checks_the_certificate_and_installations_on_one_redis_differ(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "rediss://host")
    assert redis_url.given() == "rediss://host/0?ssl_cert_reqs=required"
    pairs = [("redis://h/0", "a"), ("redis://h/1", "a"), ("redis://h/0", "b")]
    assert len({redis_url.prefix(*pair) for pair in pairs}) == 3
    assert redis_url.prefix("redis://another-name/0", "a") == redis_url.prefix(*pairs[0])
