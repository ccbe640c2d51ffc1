"""Removing files and screenshots from transcripts that stay, which then say so in their place."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agentconsole.operations.retention import spared
from computers.models import Step
from orgs.models import Organisation
from sessions import blocks, files
from sessions.models import Event, File, Message, Session, Turn

SCREENSHOT = File.Purpose.SCREENSHOT


def due_files(org: Organisation, cutoff: datetime) -> QuerySet[File]:
    old = File.objects.filter(org=org, created_at__lt=cutoff).exclude(purpose=SCREENSHOT)
    in_use = Session.objects.filter(spared.is_in_use(), pk=OuterRef("session"))
    return old.filter(~Exists(in_use)).exclude(spared.threads_in_use("thread"))


def due_screenshots(org: Organisation, cutoff: datetime) -> QuerySet[File]:
    """A new one is given the shorter expiry at once. These are from before the setting."""
    return File.objects.filter(org=org, purpose=SCREENSHOT, created_at__lt=cutoff)


def marked(value: Any, gone: set[str]) -> Any:
    """An event's or a message's JSON, with each mention of those files saying that it has gone."""
    if isinstance(value, list):
        return [marked(item, gone) for item in value]
    if not isinstance(value, dict):
        return value
    value = {name: marked(part, gone) for name, part in value.items()}
    if "media_type" in value and str(value.get("id")) in gone:
        return value | {"removed": True}
    if str(value.get("file")) not in gone:
        return value
    if "expires_at" in value:
        return value | {"expires_at": timezone.now().isoformat(timespec="seconds")}
    return value | {"file": None}  # The whole of a long tool call. Its beginning stays.


def mentions(rows: QuerySet[Any], field: str, gone: set[str]) -> list[Any]:
    named = Q(*(Q(raw__contains=file_id) for file_id in gone), _connector=Q.OR)
    found = rows.alias(raw=Cast(field, TextField())).filter(named)
    return list(found.values_list("pk", flat=True))


def remove(due: QuerySet[File], ids: list[str]) -> int:
    """Transcripts are searched before the lock is taken: an old file gets no new mention."""
    owners = list(File.objects.filter(pk__in=ids).values_list("session", "thread"))
    own, threads = ({owner[part] for owner in owners} - {None} for part in (0, 1))
    sessions = Session.objects.filter(Q(pk__in=own) | Q(conversation__in=threads))
    said = Q(conversation__in=threads) | Q(conversation__in=sessions.values("conversation"))
    events = Event.objects.filter(session__in=sessions).exclude(kind__in=blocks.STREAMED)
    in_events = mentions(events, "data", set(ids))
    in_messages = mentions(Message.objects.filter(said), "attachments", set(ids))
    in_turns = mentions(Turn.objects.filter(session__in=sessions), "inbox", set(ids))
    with transaction.atomic():
        gone = set(due.filter(pk__in=ids).values_list("pk", flat=True))
        for event in Event.objects.filter(pk__in=in_events):
            Event.objects.filter(pk=event.pk).update(data=marked(event.data, gone))
        for message in Message.objects.filter(pk__in=in_messages):
            message.attachments = marked(message.attachments, gone)
            message.save(update_fields=["attachments"])
        for turn in Turn.objects.filter(pk__in=in_turns).only("inbox"):
            for entry in turn.inbox:  # Continue would send them again.
                entry["attachments"] = [f for f in entry["attachments"] if f["id"] not in gone]
            turn.save(update_fields=["inbox"])
        Step.objects.filter(call__image__in=gone).update(expires_at=None)
        files.delete(File.objects.filter(pk__in=gone))
    return len(gone)
