"""Django's storage when files are elsewhere, and so can be slow or away.

Most files are saved inside a transaction, which holds the database's one write lock. There a save
or a deletion is only a row, and commits or rolls back with the rest; `tasks.py` carries it out. An
outage makes rows in the same way. Reads look at the rows first, so no caller can tell.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from django.core.files.base import ContentFile, File
from django.core.files.storage import FileSystemStorage, Storage, storages
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Length

from core import lanes, threads
from core.errors import Unavailable
from core.files.models import Transfer
from core.ids import new_id

log = logging.getLogger(__name__)

T = TypeVar("T")

TASK = "core.files.tasks.transfer"
SECONDS = 60
SECONDS_IN_TRANSACTION = 3
# After a failure, calls fail at once for this long, rather than each holding a thread or the lock.
REST_SECONDS = 5


class Outage(Unavailable):
    def __init__(self, cause: str) -> None:
        """The cause is for operators: it may name hosts and buckets."""
        super().__init__("The file storage cannot be reached. Try again shortly.")
        self.cause = cause


class Folder(FileSystemStorage):
    def _save(self, name: str, content: "File[bytes]") -> str:
        saved: str = super()._save(name, content)  # type: ignore[misc]
        with Path(self.path(saved)).open("rb") as file:
            os.fsync(file.fileno())  # Its row, the only other copy, is about to go.
        return saved


class SharedStorage(Storage):
    def __init__(self, folder: str = "", bucket: dict[str, str] | None = None) -> None:
        self.remote: Storage
        if bucket:
            from core.files.bucket import Bucket

            self.remote = Bucket(**bucket)
        else:
            self.remote = Folder(folder, allow_overwrite=True)
        self.last_failure: tuple[float, str] | None = None
        self.transferring = threading.Lock()

    def call(self, work: Callable[[], T], *, insist: bool = False) -> T:
        failure = self.last_failure
        if failure and not insist and time.monotonic() < failure[0] + REST_SECONDS:
            raise Outage(failure[1])
        seconds = SECONDS_IN_TRANSACTION if connection.in_atomic_block else SECONDS
        try:
            result = threads.waits.submit(work).result(seconds)
        except FileNotFoundError:
            raise
        except Exception as error:  # boto3 and its transports have no common base class.
            cause = str(error) or f"no answer within {seconds} s"
            if not failure:  # Once for each outage.
                log.warning("The file storage failed: %s", cause)
            self.last_failure = time.monotonic(), cause
            raise Outage(cause) from error
        self.last_failure = None
        return result

    def carry_out(self, name: str, data: bytes | memoryview | None) -> None:
        if data is None:
            self.remote.delete(name)
        else:
            self.remote.save(name, ContentFile(bytes(data)))

    def put_off(self, name: str, data: bytes | None) -> None:
        Transfer.objects.create(name=name, data=data)
        lanes.hint(TASK)

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name  # Every name holds an id, so nothing need be asked.

    def _save(self, name: str, content: "File[bytes]") -> str:
        data = b"".join(content.chunks())
        if not (connection.in_atomic_block or waiting(name).exists()):
            with suppress(Outage):
                self.call(partial(self.carry_out, name, data))
                return name
        self.put_off(name, data)
        return name

    def delete(self, name: str) -> None:
        if name:
            self.put_off(name, None)

    def _open(self, name: str, mode: str = "rb") -> "File[bytes]":
        def fetch() -> bytes:
            with self.remote.open(name) as file:
                return bytes(file.read())

        last = waiting(name).last()
        data = last.data if last else self.call(fetch)
        if data is None:
            raise FileNotFoundError(name)
        return ContentFile(bytes(data), name)

    def size(self, name: str) -> int:
        last = waiting(name).values_list(Length("data")).last()
        size: int | None = last[0] if last else self.call(partial(self.remote.size, name))
        if size is None:
            raise FileNotFoundError(name)
        return size

    def exists(self, name: str) -> bool:
        try:
            self.size(name)
        except FileNotFoundError:
            return False
        return True

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        prefix = f"{path.strip('/')}/".lstrip("/")
        # The rows first: one that is carried out meanwhile is then in one list or the other.
        rows = Transfer.objects.filter(name__startswith=prefix).order_by("pk")
        sizes = dict(rows.values_list("name", Length("data")))
        folders: set[str] = set()
        files: set[str] = set()
        with suppress(FileNotFoundError):
            folders, files = map(set, self.call(partial(self.remote.listdir, path)))
        for name, size in sizes.items():
            first, is_deeper, _ = name.removeprefix(prefix).partition("/")
            if size is not None:
                (folders if is_deeper else files).add(first)
            elif not is_deeper:
                files.discard(first)
        return sorted(folders), sorted(files)


def waiting(name: str) -> QuerySet[Transfer]:
    return Transfer.objects.filter(name=name).order_by("pk")


def shared() -> SharedStorage | None:
    storage = storages["default"]
    return storage if isinstance(storage, SharedStorage) else None


def direct() -> Storage:
    """The folder or bucket itself. It needs no database, and lacks what still waits there."""
    storage = shared()
    return storage.remote if storage else storages["default"]


def delete_on_commit(name: str) -> None:
    if storage := shared():
        storage.delete(name)
    else:
        transaction.on_commit(partial(storages["default"].delete, name))


def check() -> None:
    """Writes, reads and deletes a file, or raises an Outage."""

    def round_trip() -> Any:
        name = direct().save(f"checks/{new_id()}", ContentFile(b"check"))
        try:
            with direct().open(name) as file:
                return file.read()
        finally:
            direct().delete(name)

    storage = shared()
    try:
        content = storage.call(round_trip, insist=True) if storage else round_trip()
    except OSError as error:
        raise Outage(str(error)) from error
    if content != b"check":
        raise Outage("a file came back changed")
