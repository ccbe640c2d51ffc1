"""Whether processes that keep their files in `files/` have the same one: each leaves a mark."""

import os
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from core.files import storage
from core.processes.models import Process

ADVICE = "Give all servers and workers one data folder, or the same AGENTCONSOLE_FILES_URL."


def folder() -> Path | None:
    """None if this process must be alone, or the operator has said where the files are."""
    is_in_doubt = settings.REDIS_URL and not storage.shared()
    return Path(settings.MEDIA_ROOT, "processes") if is_in_doubt else None


def leave(own_id: str) -> None:
    if marks := folder():
        known = set(Process.objects.values_list("pk", flat=True))
        with suppress(OSError):  # `doctor` reports a folder that cannot be written.
            marks.mkdir(parents=True, exist_ok=True)
            (marks / own_id).touch()
            for mark in marks.iterdir():
                if mark.name not in known:
                    mark.unlink()


def complaint() -> str:
    if not (marks := folder()):
        return ""
    for process in Process.objects.alive():
        if not os.access(marks / process.pk, os.F_OK):
            return (
                f"The {process} does not keep its files in {settings.MEDIA_ROOT}, so a file that "
                "one of them stores is missing for the other, and from its backups."
            )
    return ""
