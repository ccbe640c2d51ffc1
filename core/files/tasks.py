"""Carrying out the saves and deletions that wait in the database, in order for each name."""

from datetime import timedelta
from functools import partial

from celery import shared_task
from django.db.models import Exists, OuterRef
from django.utils import timezone

from core import lanes
from core.files import storage
from core.files.models import Transfer

SWEEP_SECONDS = 10
# Longer than a sweep, so that a file which always fails lets the others by.
RETRY = timedelta(seconds=15)


@shared_task
def transfer() -> None:
    shared = storage.shared()
    # One thread of a process at most, or a bucket that hangs would take them all.
    if shared and shared.transferring.acquire(blocking=False):
        try:
            while transfer_next(shared):
                pass
        finally:
            shared.transferring.release()


def transfer_next(shared: storage.SharedStorage) -> bool:
    earlier = Transfer.objects.filter(name=OuterRef("name"), pk__lt=OuterRef("pk"))
    row = Transfer.objects.filter(~Exists(earlier), due_at__lte=timezone.now()).first()
    if row is None:
        return False
    same = Transfer.objects.filter(pk=row.pk)
    if same.filter(due_at=row.due_at).update(due_at=timezone.now() + lanes.ATTEMPT):
        try:
            shared.call(partial(shared.carry_out, row.name, row.data), insist=True)
        except storage.Outage:
            same.update(due_at=timezone.now() + RETRY)
            return False
        same.delete()
    return True
