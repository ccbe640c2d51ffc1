import logging
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from celery import shared_task

from agentconsole.operations.retention import attachments, batches, transcripts
from orgs import audit, hints
from orgs.models import Organisation
from sessions.tasks import days_ago

log = logging.getLogger(__name__)

SWEEP_SECONDS = 600
# Then the next sweep takes over, with the settings as they are by then.
WORK_SECONDS = 60
FILES_AT_ONCE = 50


@shared_task
def sweep() -> None:
    for org in Organisation.objects.exclude(transcript_days=0, file_days=0, screenshot_days=0):
        deadline, removed = time.monotonic() + WORK_SECONDS, Counter[str]()
        same = Organisation.objects.filter(pk=org.pk, **retention_of(org))
        try:
            for what, count in steps(org):
                removed[what] += count
                if time.monotonic() > deadline or not same.exists():
                    break
        except Exception:  # It must not hold the other organisations back.
            log.exception("Retention failed for the organisation %s", org.slug)
        if counts := +removed:
            audit.record_as("system", org, "retention.swept", org.slug, **counts)
            hints.changed(org.pk, "session")


def retention_of(org: Organisation) -> dict[str, int]:
    return {name: getattr(org, name) for name in Organisation.RETENTION}


def steps(org: Organisation) -> Iterator[tuple[str, int]]:
    if org.transcript_days:
        cutoff = days_ago(org.transcript_days)
        sessions = transcripts.due_sessions(org, cutoff)
        for key in chain.from_iterable(batches.ids_of(sessions)):
            yield "transcripts", transcripts.empty_session(sessions, key, org)
        talks = transcripts.due_conversations(org, cutoff)
        for key in chain.from_iterable(batches.ids_of(talks)):
            yield "conversations", transcripts.empty_conversation(talks, key, org)
        transcripts.remove_stray_copies(org, cutoff)
    for what, days, find in (
        ("files", org.file_days, attachments.due_files),
        ("screenshots", org.screenshot_days, attachments.due_screenshots),
    ):
        if days:
            due = find(org, days_ago(days))
            for ids in batches.ids_of(due, FILES_AT_ONCE):
                yield what, attachments.remove(due, ids)


PERIODIC: list[tuple[Any, float]] = [(sweep, SWEEP_SECONDS)]
