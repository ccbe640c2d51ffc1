"""Files in a bucket, and in a shared folder, through the product's own routes."""

import base64

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from agents.skills import versions
from core.files import address, storage, tasks
from core.files.models import Transfer
from daemon import wire
from sessions import files, gateway, outbox
from sessions.models import File, Outgoing
from tests.chats import only
from tests.fakes import s3
from tests.team import events, last_turn

FILES = "/api/v1/orgs/default/files"
OUTAGE = "The file storage cannot be reached. Try again shortly."


def use(settings, url):
    settings.STORAGES = address.storages({address.VARIABLE: url})


@pytest.fixture
def bucket(transactional_db, settings, monkeypatch):
    for name, value in s3.ISOLATED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    monkeypatch.setattr(storage, "REST_SECONDS", 0)
    fake = s3.FakeS3()
    use(settings, fake.url())
    yield fake
    fake.close()
    assert fake.violations == []


def catch_up():
    Transfer.objects.update(due_at=timezone.now())
    tasks.transfer()


def upload(api, session, data):
    answer = api.client.post(FILES, {"file": ContentFile(data, "notes.txt")})
    api.ok("POST", f"sessions/{session.pk}/messages", {"text": "x", "files": [answer.json()["id"]]})
    return File.objects.get(pk=answer.json()["id"])


def download(api, file):
    answer = api.client.get(f"{FILES}/{file.pk}")
    return answer.getvalue() if answer.status_code == 200 else (answer.status_code, answer.json())


def output(data, purpose="output"):
    encoded = base64.b64encode(data).decode()
    return wire.FilePart(file=purpose, name="made.txt", purpose=purpose, data=encoded, last=True)


def test_an_upload_goes_to_the_bucket_and_comes_back_only_past_our_checks(bucket, team):
    api, data = team.api(team.member), b"0123456789" * 900_000
    file = upload(api, team.start(), data)
    assert (bucket.get(file.content.name) == data, Transfer.objects.count()) == (True, 0)
    assert download(api, file) == data
    bucket.calls.clear()
    assert (download(team.api(team.editor), file)[0], bucket.calls) == (404, [])
    bucket.objects.clear()
    missing = {"detail": "This file's content is missing from the storage."}
    assert download(api, file) == (404, missing)


def test_no_transaction_writes_to_the_bucket_and_one_that_fails_leaves_nothing(bucket, team):
    api, session = team.api(team.member), team.start()
    team.daemon.report(last_turn(session), output(b"made"), output(b"long", "content"))
    made, long = session.files.order_by("-purpose")
    assert (download(api, made), download(api, long), bucket.calls) == (b"made", b"long", [])
    catch_up()
    assert (bucket.get(made.content.name), Transfer.objects.count()) == (b"made", 0)
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        files.delete(session.files.all())
        default_storage.save("never", ContentFile(b"never"))
        raise ZeroDivisionError
    catch_up()
    assert (download(api, made), len(bucket.objects)) == (b"made", 2)
    with transaction.atomic():
        files.delete(session.files.all())
    catch_up()
    assert bucket.objects == {}


def test_an_outage_is_named_and_loses_nothing(bucket, team, caplog):
    api, session = team.api(team.member), team.start()
    turn = last_turn(session)
    old, doomed = upload(api, session, b"old"), upload(api, session, b"doomed")
    bucket.is_down = True
    new = upload(api, session, b"new")
    team.daemon.report(turn, output(b"made"))
    files.delete(File.objects.filter(pk=doomed.pk))
    catch_up()
    assert (download(api, new), len(events(session, "file"))) == (b"new", 1)
    assert download(api, old) == (503, {"detail": OUTAGE})
    told = gateway.answer("Clicked.", image=old)["content"]
    assert told == [{"type": "text", "text": f"Clicked. The picture cannot be shown. {OUTAGE}"}]
    assert "The file storage failed: An error occurred (ServiceUnavailable)" in caplog.text
    bucket.is_down = False
    catch_up()
    assert sorted(bucket.objects.values()) == [b"made", b"new", b"old"]
    assert not Transfer.objects.exists()


@only("telegram")
def test_a_file_for_a_chat_waits_out_an_outage(bucket, chats, team):
    chat = chats.add_chat("ops", "private", chats.member)
    _, session = chats.ask(chat, chats.member)
    team.daemon.report(last_turn(session), output(b"made"))
    catch_up()
    bucket.is_down = True
    team.daemon.finish(last_turn(session))
    outbox.deliver_due()
    waits = Outgoing.objects.get(error=OUTAGE)
    assert (waits.state, waits.attempts) == ("pending", 0)
    bucket.is_down = False
    chats.skip_wait()
    chats.settle()
    assert [m.files for m in chats.fake.messages(chat) if m.files] == [{"made.txt": b"made"}]
    assert "".join(chats.texts(chat)).count("Done.") == 1


def test_a_bucket_that_hangs_holds_the_write_lock_briefly_and_once(bucket, monkeypatch):
    monkeypatch.setattr(storage, "SECONDS_IN_TRANSACTION", 0.05)
    monkeypatch.setattr(storage, "REST_SECONDS", 600)
    default_storage.save("one", ContentFile(b"1"))
    bucket.answering.clear()
    for name in ("one", "two"):
        with pytest.raises(storage.Outage) as raised, transaction.atomic():
            default_storage.open(name)
        assert raised.value.cause == "no answer within 0.05 s"
    bucket.answering.set()
    storage.check()
    assert default_storage.open("one").read() == b"1"
    assert ("GET", f"{s3.PREFIX}/two") not in bucket.calls


def test_a_skill_library_is_kept_in_the_bucket(bucket, team):
    api = team.api(team.owner)
    text = "---\nname: deploy\ndescription: Deploys the shop.\n---\nRun it.\n"
    config = {"skill_libraries": [{"name": "ours", "files": {"deploy/SKILL.md": text}}]}
    api.ok("POST", "configuration", {"text": str(config).replace("'", '"')})
    catch_up()
    version = versions.Version.objects.get(library__name="ours")
    assert bucket.get(version.archive.name)[:2] == b"\x1f\x8b"
    assert list(versions.files_of(version)) == ["deploy/SKILL.md"]


@pytest.mark.parametrize("kind", ["bucket", "folder"])
def test_a_names_last_change_holds_before_and_after_the_transfer(bucket, settings, tmp_path, kind):
    if kind == "folder":
        use(settings, (tmp_path / "shared files").as_uri())
    for name in ("a/kept", "a/gone", "a/again", "a/deep/one"):
        default_storage.save(name, ContentFile(b"first"))
    default_storage.delete("a/gone")
    default_storage.delete("a/again")
    default_storage.save("a/again", ContentFile(b"second"))
    with transaction.atomic():
        default_storage.save("a/new/empty", ContentFile(b""))
    for _ in range(2):
        assert default_storage.listdir("a") == (["deep", "new"], ["again", "kept"])
        assert default_storage.open("a/again").read() == b"second"
        assert (default_storage.exists("a/gone"), default_storage.size("a/again")) == (False, 6)
        assert default_storage.exists("a/new/empty")
        catch_up()
    assert sorted(storage.direct().listdir("a")[1]) == ["again", "kept"]


def test_a_wrong_key_is_named_to_the_operator(bucket, settings):
    use(settings, bucket.url(secret="a-wrong-secret"))
    with pytest.raises(storage.Outage) as raised:
        storage.check()
    assert "SignatureDoesNotMatch" in raised.value.cause


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("files", "must be like file:///folder"),
        ("s3://key:hunter2/2@bucket", "percent-encoded"),
        ("s3://key:hunter2@[bucket", "must be like"),
        ("s3://hunter2@bucket", "both a key and its secret"),
        ("s3://key:hunter2@bucket/a/../b", "The prefix"),
        ("s3://bucket?secret=hunter2", "takes only endpoint, region, addressing"),
        ("s3://bucket?endpoint=minio:9000", "The endpoint"),
        ("s3://bucket?addressing=sideways", "path or virtual"),
        ("s3://bucket?region=", "The region"),
    ],
)
def test_a_bad_url_is_explained_and_not_repeated(url, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        address.parse(url)
    assert "hunter2" not in str(raised.value)
