"""What agents know about one person: seeing it, erasing it, and bringing in their own notes."""

import re
from collections import Counter
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q, QuerySet

from agents.models import Agent
from core.errors import Invalid
from knowledge.memory import entries, layers
from knowledge.memory.curating import log
from knowledge.memory.entries import Hand
from knowledge.memory.models import Entry, Layer, Revision
from orgs import hints
from orgs.access import check_may_act
from orgs.models import Member
from sessions import conversations, prompts
from sessions.models import Conversation, Session

MIN_NAME_CHARS = 3
GROUPS = {
    "personal": "From your direct conversations",
    "named": "Naming you",
    "heard": "Noted from your messages elsewhere",
}
IMPORTED = "Imported."
# On PostgreSQL `\w` is only ASCII.
LETTER = r"[\w\u00c0-\u02af\u0370-\u1fff\u3041-\ud7a3]"


def about(member: Member, agent_name: str = "") -> dict[str, QuerySet[Entry]]:
    """What the member can read that is theirs, names them in any version, or came from them."""
    user, rows = member.user, Entry.objects.visible_to(member).described().order_by("-updated_at")
    rows = rows.filter(layer__agent__name=agent_name) if agent_name else rows
    naming = Q(text__icontains=user.email)
    for name in {user.name, *user.name.split()[:1]}:
        if len(name) >= MIN_NAME_CHARS:
            whole = f"(?<!{LETTER}){re.escape(name)}(?!{LETTER})"
            naming |= Q(text__icontains=name) & Q(text__iregex=whole)
    readable = Revision.objects.filter(layer__in=Layer.objects.visible_to(member))
    named = Q(pk__in=readable.filter(naming).values("entry"))
    others = rows.exclude(layer__kind=Layer.Kind.PERSONAL)
    return {
        "personal": rows.filter(layer__kind=Layer.Kind.PERSONAL),
        "named": others.filter(named),
        "heard": others.filter(
            ~named, pk__in=Revision.objects.filter(heard_from=user).values("entry")
        ),
    }


@transaction.atomic
def erase_about(member: Member, group: str, agent_name: str = "") -> int:
    groups = about(member, agent_name)
    if group not in groups:
        raise Invalid(f"Give one of {', '.join(groups)}.", "group")
    concerned = Layer.objects.filter(pk__in=groups[group].values("layer")).described()
    allowed = [layer for layer in concerned if layers.may_change(member, layer)]
    if concerned and not allowed:
        layers.check_may_change(member, concerned[0])
    total = 0
    for layer in allowed:
        total += (count := entries.erase(groups[group].filter(layer=layer)))
        forget_tidyings(layer)
        log(member, "erased", layer, entries=count)
    return total


def forget_tidyings(layer: Layer) -> None:
    """Their sessions quote whole layers. What they changed stays on the tidyings' pages."""
    sessions = Session.objects.filter(pk__in=layer.tidyings.values("session"))
    at_rest = sessions.filter(terminal_command="").exclude(pk__in=sessions.at_work())
    conversations.erase_conversations(
        Conversation.objects.filter(pk__in=list(at_rest.values_list("conversation", flat=True)))
    )
    hints.changed(layer.org_id, "session")


@transaction.atomic
def import_entries(member: Member, agent: Agent, given: Sequence[dict[str, str]]) -> Counter[str]:
    """Each has an `origin`, by which a later import finds it again, a `text` and a `kind`."""
    check_may_act(member, "add to an agent's memory")
    layer, counts = layers.to_write(member, agent, layers.personal(member)), Counter[str]()
    hand = Hand(member.user.email, IMPORTED)
    for item in given:
        text = entries.cleaned(prompts.masked(agent, item["text"]))
        known = layer.entries.filter(origin=item["origin"]).first()
        # What it once said may have been corrected or forgotten here since, and must stay so.
        if known and not was_imported_last(known, text):
            entries.revise(known, hand, text=text, kind=item["kind"], is_retired=False)
            counts["updated"] += 1
        elif known or entries.twin(layer, text):
            counts["unchanged"] += 1
        else:
            entries.add(layer, hand, text, kind=item["kind"], origin=item["origin"])
            counts["created"] += 1
    entries.check_room(layer, 0)
    if counts["created"] or counts["updated"]:
        log(member, "imported", layer, **counts)
    return counts


def was_imported_last(entry: Entry, text: str) -> bool:
    last = entry.revisions.filter(reason=IMPORTED).order_by("version").last()
    return text in (entry.text, last and last.text)
