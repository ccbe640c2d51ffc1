"""What people do with entries. The audit log gets no text and no place's name: admins read it."""

from typing import Any

from django.db import transaction

from agents.models import Agent
from core.errors import Conflict, Invalid, get_or_refuse
from knowledge import index
from knowledge.memory import briefing, entries, layers
from knowledge.memory.entries import Hand
from knowledge.memory.models import Entry, Layer
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member
from sessions import calls, prompts
from sessions.models import Place, Session
from sessions.models.talk import without_address
from sessions.transcript import writing


def access_entry(member: Member, entry_id: str) -> Entry:
    return get_or_refuse(Entry.objects.visible_to(member).described(), pk=entry_id)


def to_change(member: Member, entry_id: str) -> Entry:
    entry = access_entry(member, entry_id)
    layers.check_may_change(member, entry.layer)
    return entry


def log(member: Member, action: str, layer: Layer, **more: Any) -> None:
    audit.record(member, f"memory.{action}", layer.agent.name, **{"layer": layer.kind} | more)
    hints.changed(member.org_id, "memory")


@transaction.atomic
def add(
    member: Member, layer: Layer, text: str, kind: str, session: Session | None = None
) -> Entry:
    check_may_act(member, "add to an agent's memory")
    layers.check_may_change(member, layer)
    text = prompts.masked(layer.agent, text)
    if known := entries.twin(layer, text):
        return known
    entries.check_room(layer)
    hand = Hand(member.user.email, session=session)
    entry = entries.add(layer, hand, text, kind=kind)
    log(member, "added", layer, id=entry.pk)
    return entry


@transaction.atomic
def teach(member: Member, agent: Agent, layer: str, text: str, kind: str) -> Entry:
    return add(member, layers.destination(member, agent, layer), text, kind)


@transaction.atomic
def correct(member: Member, session: Session, text: str, kind: str) -> Entry:
    """Into the layer that the session itself writes to."""
    if not session.conversation.is_current:
        raise Conflict(
            f"{session.conversation.place} has been opened to others since this session. Add the "
            "entry under Memory, where you choose who may read it."
        )
    layer = layers.to_write(member, session.agent, layers.scope_of(session).own)
    entry = add(member, layer, text, kind, session)
    with writing(session.pk) as transcript:
        is_outside = session.conversation.place.kind == Place.Kind.EXTERNAL
        who = without_address(str(member.user)) if is_outside else member.user.email
        told = f"{who} has added a correction to your memory:"
        calls.tell_later(transcript, f"{told}\n{briefing.line(entry)}")
    return entry


@transaction.atomic
def edit(member: Member, entry_id: str, version: int | None = None, **values: Any) -> Entry:
    """Of `text`, `kind` and `is_retired`. With a `version`, only if that is still the latest."""
    entry = to_change(member, entry_id)
    before = entry.version
    if version not in (None, before):
        raise Conflict("Someone has changed this entry meanwhile. Load it again.")
    values |= (
        {"text": prompts.masked(entry.layer.agent, values["text"])} if "text" in values else {}
    )
    if entries.revise(entry, Hand(member.user.email), **values).version != before:
        log(member, "changed", entry.layer, id=entry.pk, version=entry.version)
    return entry


@transaction.atomic
def restore(member: Member, entry_id: str, version: int) -> Entry:
    old = get_or_refuse(to_change(member, entry_id).revisions.all(), version=version)
    return edit(member, entry_id, text=old.text, kind=old.kind, is_retired=False)


@transaction.atomic
def pin(member: Member, entry_id: str, *, is_pinned: bool) -> Entry:
    entry = to_change(member, entry_id)
    if entry.is_pinned == is_pinned:
        return entry
    if entry.is_retired:
        raise Conflict("This entry is forgotten. Restore it first.")
    if is_pinned and entry.layer.entries.filter(is_pinned=True).count() >= briefing.MAX_PINNED:
        raise Conflict(f"A layer may have {briefing.MAX_PINNED} pinned entries. Unpin one first.")
    entry.is_pinned = is_pinned
    entry.save(update_fields=["is_pinned"])
    briefing.outdate_all(entry.layer)
    log(member, "pinned" if is_pinned else "unpinned", entry.layer, id=entry.pk)
    return entry


@transaction.atomic
def move(member: Member, entry_id: str, to: str) -> Entry:
    """Only the text that the person saw goes along: no earlier version, nor who said it."""
    entry = to_change(member, entry_id)
    source, target = entry.layer, layers.destination(member, entry.layer.agent, to)
    if source == target:
        raise Invalid("It is there already.", "layer")
    entries.check_room(target)
    index.remove(source.pk, entry.pk)
    entry.revisions.all().delete()
    entry.layer, entry.author = target, member.user.email
    entry.is_pinned, entry.origin = False, ""
    entries.record(entry, Hand(member.user.email, f"Moved from a {source.kind} layer."))
    log(member, "moved", target, id=entry.pk, layer_before=source.kind)
    return entry


@transaction.atomic
def delete(member: Member, entry_id: str) -> None:
    entry = to_change(member, entry_id)
    entries.erase(Entry.objects.filter(pk=entry.pk))
    log(member, "deleted", entry.layer, id=entry_id)
