from datetime import timedelta

from celery import shared_task
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from platforms import drafts, inbox, membership
from platforms.models import Inbound, Note, RemoteMessage
from sessions import conversations
from sessions.models import Conversation, Outgoing, Session

# Longer than any platform sends an event again.
EVENTS_KEPT = timedelta(days=2)
TALK_KEPT = timedelta(days=7)
FAILURES_KEPT = timedelta(days=30)
ERASED_AT_ONCE = 200


@shared_task
def handle_events() -> None:
    inbox.handle_due()


@shared_task
def stream() -> None:
    drafts.tick(drafts.running())


@shared_task
def check_membership() -> None:
    membership.check_all()


@shared_task
def tidy() -> None:
    now = timezone.now()
    Inbound.objects.filter(state=Inbound.State.DONE, created_at__lt=now - EVENTS_KEPT).delete()
    Outgoing.objects.filter(state=Outgoing.State.DONE, created_at__lt=now - TALK_KEPT).delete()
    Note.objects.filter(created_at__lt=now - EVENTS_KEPT).delete()
    for queue in (Inbound, Outgoing):
        queue.objects.filter(state=queue.State.FAILED, created_at__lt=now - FAILURES_KEPT).delete()
    # People's talk among themselves was kept only in case that they called an agent to it.
    unjoined = Conversation.objects.filter(
        ~Exists(Session.objects.filter(conversation=OuterRef("pk"))),
        place__chat__isnull=False,
        successor=None,
        updated_at__lt=now - TALK_KEPT,
    )
    # All old threads are passed once, and without the writers' lock.
    due = list(unjoined.values_list("pk", flat=True))
    for start in range(0, len(due), ERASED_AT_ONCE):
        with transaction.atomic():
            some = unjoined.filter(pk__in=due[start : start + ERASED_AT_ONCE])
            conversations.erase_conversations(some)
    RemoteMessage.objects.filter(message=None, sent_at__lt=now - TALK_KEPT).delete()
