"""A person's correction of an agent's words, offered back to them as something to remember."""

from datetime import timedelta

from django.db import transaction
from django.utils.text import Truncator

from core.errors import Forbidden, get_or_refuse
from knowledge.memory import curating, layers
from knowledge.memory.models import MAX_TEXT_CHARS, Entry, Offer
from orgs import hints
from orgs.models import Member
from sessions.models import Conversation, Message
from sessions.seams import Correction

KEPT = timedelta(days=14)
MAX_QUESTION_CHARS = 300


def make(correction: Correction) -> None:
    """Without the agent's own words, which may have been held back from this very place."""
    member, session = correction.by, correction.session
    is_own = correction.conversation.pk == session.conversation_id
    key = layers.scope_of(session).own if is_own else layers.key_of(correction.conversation)
    try:
        with transaction.atomic():
            layer = layers.to_write(member, session.agent, key)
    except Forbidden:
        return
    thread = Conversation.objects.visible_to(member).filter(pk=correction.conversation.pk or 0)
    asking = (Message.Kind.PERSON, Message.Kind.GUEST)
    asked = Message.objects.filter(conversation__in=thread, kind__in=asking).order_by("pk").last()
    question = asked and Truncator(" ".join(asked.text.split())).chars(MAX_QUESTION_CHARS)
    lead = f"Asked “{question}”, I had to be corrected" if question else "I had to be corrected"
    text = Truncator(f"{lead}. What a person sent instead: {correction.text}").chars(MAX_TEXT_CHARS)
    Offer.objects.create(member=member, layer=layer, session=session, text=text)
    hints.changed(member.org_id, "memory")


def access_offer(member: Member, offer_id: str) -> Offer:
    return get_or_refuse(Offer.objects.visible_to(member), pk=offer_id)


@transaction.atomic
def accept(member: Member, offer_id: str, text: str | None = None) -> Entry:
    offer = access_offer(member, offer_id)
    text = offer.text if text is None else text
    entry = curating.add(member, offer.layer, text, Entry.Kind.EXPERIENCE, offer.session)
    dismiss(member, offer_id)
    return entry


def dismiss(member: Member, offer_id: str) -> None:
    access_offer(member, offer_id).delete()
    hints.changed(member.org_id, "memory")
