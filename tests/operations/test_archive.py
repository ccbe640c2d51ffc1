import gzip
import hashlib
import io
import tarfile

import pytest
from django.utils import timezone

from agentconsole.data import StartError
from agentconsole.operations import archive

CONTENTS = archive.Contents(
    taken_at=timezone.now(), engine="sqlite", migrations=[], key_fingerprints=[]
).model_dump_json()
LABEL = (archive.LABEL, b'{"format": 1}')


@pytest.fixture
def whole(tmp_path):
    with archive.writing(tmp_path / "backup", "1.0") as writer:
        writer.add_text("files/ab/abc", "stripes")
        writer.add_text(archive.CONTENTS, CONTENTS)
    return (tmp_path / "backup").read_bytes()


def read(packed):
    kept = {}
    archive.verify(io.BytesIO(packed), lambda name, content: kept.update({name: content.read()}))
    return kept


def made_of(*entries, kind=tarfile.REGTYPE):
    """With checksums that match. `kind` is the second entry's."""
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in entries)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for number, (name, data) in enumerate([*entries, (archive.SUMS, sums.encode())]):
            entry = tarfile.TarInfo(name)
            entry.size, entry.type = len(data), kind if number == 1 else tarfile.REGTYPE
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def test_a_backup_that_is_cut_off_or_changed_anywhere_is_refused(whole):
    assert read(whole) == {"files/ab/abc": b"stripes"}
    for end in range(len(whole)):
        with pytest.raises(StartError, match=r"damaged|not a backup"):
            read(whole[:end])
    with pytest.raises(StartError, match="checksums do not match"):
        read(gzip.compress(gzip.decompress(whole).replace(b"stripes", b"stripez")))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../secret.key", tarfile.REGTYPE),
        ("/etc/name", tarfile.REGTYPE),
        ("files/../db.sqlite3", tarfile.REGTYPE),
        ("files//name", tarfile.REGTYPE),
        ("tables/a/b", tarfile.REGTYPE),
        ("daemon/enrolment.json", tarfile.REGTYPE),
        ("files/link", tarfile.SYMTYPE),
        ("files/link", tarfile.LNKTYPE),
    ],
)
def test_only_plain_files_with_a_backups_own_names_are_taken(name, kind):
    contents = (archive.CONTENTS, CONTENTS.encode())
    assert read(made_of(LABEL, ("files/name", b""), contents)) == {"files/name": b""}
    with pytest.raises(StartError, match="which no backup does"):
        read(made_of(LABEL, (name, b""), contents, kind=kind))


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (b"SQLite format 3\0", "not a backup"),
        (gzip.compress(b"words"), "not a backup"),
        (made_of(("README", b"")), "not a backup"),
        (made_of((archive.LABEL, b'{"format": 2, "version": "9"}')), "has format 2"),
        (made_of(LABEL, (archive.CONTENTS, b"[]")), "cannot be read"),
        (made_of(LABEL), "cut off"),
    ],
    ids=range(6),
)
def test_another_kind_of_file_is_told_apart(packed, cause):
    with pytest.raises(StartError, match=cause):
        read(packed)


def test_a_backup_that_fails_leaves_the_one_before_it(whole, tmp_path):
    with pytest.raises(StartError), archive.writing(tmp_path / "backup", "1.0") as writer:
        writer.add_text("files/../name", "")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [whole]
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
