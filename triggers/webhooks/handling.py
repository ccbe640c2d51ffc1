"""From a stored delivery to a run, in the order in which a webhook's deliveries came."""

from datetime import timedelta

from django.db import transaction

from core import lanes
from orgs import hints, secrets
from sessions import posts
from sessions.models import Message, Place
from triggers import runs
from triggers.models import Run, Trigger
from triggers.webhooks import mappings, payloads, reading
from triggers.webhooks.models import Delivery, Webhook
from triggers.webhooks.reading import Reading

TASK = "triggers.webhooks.tasks.handle_deliveries"
MAX_WAITING = 1000
Outcome = Delivery.Outcome


def lock(webhook: Webhook) -> None:
    Trigger.objects.select_for_update().filter(pk=webhook.pk).values("pk").get()


def why_full(webhook: Webhook) -> str:
    stored = Delivery.objects.filter(state=Delivery.State.PENDING, webhook=webhook)
    under_way = webhook.runs.filter(state=Run.State.OPEN)
    is_full = stored.count() + under_way.count() >= MAX_WAITING
    return f"{MAX_WAITING:,} deliveries are already waiting for the agent." if is_full else ""


def enqueue(delivery: Delivery) -> None:
    note_readers(delivery)
    delivery.has_payload = True
    delivery.save()
    lanes.hint(TASK)
    hints.changed(delivery.webhook.org_id, "webhook")


def note_readers(delivery: Delivery) -> None:
    """In the era that an editor agreed to, even if the place has been opened to others since."""
    webhook = delivery.webhook
    place = runs.place_of(webhook)
    delivery.agent, delivery.place = webhook.agent, place
    delivery.era = (webhook.place_era or 0) if webhook.place else place.era
    delivery.was_open = place.open_to_org and delivery.era == place.era
    delivery.was_held = place.holds_replies


def handle_due() -> None:
    rows = Delivery.objects.filter(webhook__agent__removed_at=None)
    lanes.work_off(rows, ("webhook",), TASK, handle, give_up)


def handle(delivery: Delivery) -> None:
    """It takes effect in one transaction, so a server that is killed halfway does it just once."""
    webhook = delivery.webhook
    payload = payloads.load(delivery.payload, webhook.secrets_to_mask())
    found = reading.read(webhook, payload)
    delivery.headline, delivery.topic = found.headline, found.key and secrets.digest(found.key)
    delivery.gist = secrets.digest(mappings.gist(webhook.mapping, payload))
    with transaction.atomic():
        pending = Delivery.objects.filter(pk=delivery.pk, state=Delivery.State.PENDING)
        if not pending.update(state=Delivery.State.DONE):
            return
        webhook.refresh_from_db()
        note_readers(delivery)
        delivery.outcome, delivery.reason = why_not(delivery, found) or start(delivery, found)
        delivery.state = Delivery.State.DONE
        delivery.save()
        if found.ends_key:  # A replay of an old ending must not end what has begun since.
            webhook.topics.filter(digest=delivery.topic, heard_at__lte=delivery.sent_at).delete()
        hints.changed(webhook.org_id, webhook.kind)


def why_not(delivery: Delivery, found: Reading) -> tuple[str, str] | None:
    if delivery.webhook.paused and not delivery.replay_of:
        return Outcome.PAUSED, "The webhook was paused."
    if found.unmet:
        return Outcome.FILTERED, f"It does not meet “{found.unmet}”."
    if first := repeated(delivery):
        # The alert is still firing, so its key stays alive.
        delivery.webhook.topics.filter(digest=delivery.topic).update(heard_at=delivery.sent_at)
        return Outcome.DUPLICATE, f"It says the same as delivery {first.pk}."
    return None


def repeated(delivery: Delivery) -> Delivery | None:
    """With a key only the last one counts, since a return to an earlier state is news."""
    webhook = delivery.webhook
    if delivery.sender_id or delivery.replay_of or not webhook.repeat_minutes:
        return None
    since = delivery.created_at - timedelta(minutes=webhook.repeat_minutes)
    earlier = webhook.deliveries.filter(pk__lt=delivery.pk, created_at__gt=since, tally=0)
    earlier = earlier.exclude(outcome=Outcome.DUPLICATE).filter(topic=delivery.topic)
    alike = earlier if delivery.topic else earlier.filter(gist=delivery.gist)
    last = alike.defer("payload").order_by("pk").last()
    has_run = last and last.run and last.run.state != Run.State.FAILED
    return last if last and has_run and last.gist == delivery.gist else None


def start(delivery: Delivery, found: Reading) -> tuple[str, str]:
    webhook, place = delivery.webhook, delivery.place
    since = delivery.created_at - timedelta(hours=webhook.key_hours)
    topic = webhook.topics.filter(digest=delivery.topic, heard_at__gt=since).first()
    # Outsiders see the titles of threads too.
    headline = found.headline if place and place.kind != Place.Kind.EXTERNAL else ""
    delivery.run = run = runs.start(
        Run(trigger=webhook, started_by=delivery.replayed_by),
        found.prompt,
        title=headline or f"{webhook.name}, delivery {delivery.pk}",
        follows=topic.conversation if topic else None,
        files=found.files,
    )
    if run.session is None:
        return Outcome.FAILED, run.reason
    conversation = run.session.conversation
    if headline and conversation.is_thread:
        # As a detail, it is dropped if the place turns out to have gained outsiders.
        posts.enqueue(conversation, Message.Kind.NOTICE, f"From {webhook.name}:", detail=headline)
    if delivery.topic:
        heard_at = max(delivery.sent_at, topic.heard_at) if topic else delivery.sent_at
        values = {"conversation": conversation, "heard_at": heard_at}
        webhook.topics.update_or_create(digest=delivery.topic, defaults=values)
    return Outcome.STARTED, ""


def give_up(delivery: Delivery, reason: str) -> None:
    run = runs.end(Run(trigger=delivery.webhook), Run.State.FAILED, reason)
    Delivery.objects.filter(pk=delivery.pk).update(outcome=Outcome.FAILED, reason=reason, run=run)
