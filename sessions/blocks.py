"""Drawing a transcript. A page, a catch-up and a live push all draw blocks the same way."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import Any

from django.db.models import OuterRef, Subquery
from django.template.loader import get_template
from django.utils.safestring import SafeString

from orgs.models import Organisation
from sessions import prose
from sessions.models import Event, Session

STREAMED = ("text", "thought")
UNDRAWN = ("usage", "plan")
PAGE_BLOCKS = 200
# Past this size, a block that is still growing gets its new text appended instead.
MAX_REDRAWN_CHARS = 1500


@dataclass
class Drawing:
    first: Event
    last: Event | None = None
    text: str = ""
    drawn_chars: int = 0  # How much of the text viewers have already.

    @property
    def start(self) -> int:
        """A streamed block may have begun in an earlier push; its name ends with that `seq`."""
        first = self.first
        return int(first.block.rpartition("-")[2]) if first.kind in STREAMED else first.seq


def draw(session: Session, drawing: Drawing) -> SafeString:
    event = drawing.last or drawing.first
    # A message that waits for the next turn stays below the answer that is being written.
    order = event.turn * 10**9 + drawing.start
    if event.kind == "text":
        return draw_text(event, order, drawing.text)
    context = {
        "id": event.block,
        "order": order,
        "event": event,
        "data": event.data,
        "text": drawing.text,
        "org": org_slug(session.org_id),
        "session": session.pk,
    }
    return SafeString(get_template(f"sessions/blocks/{event.kind}.html").render(context))


def draw_text(event: Event, order: int, text: str) -> SafeString:
    """Without a template, which would cost more than all else that a piece does."""
    space, late = text[len(text.rstrip()) :], " late" if event.data.get("late") else ""
    return SafeString(
        f'<div id="{escape(event.block)}" data-order="{order}" data-space="{space}" '
        f'class="block prose text{late}">{prose.render(text)}</div>\n'
    )


@cache
def org_slug(org_id: int) -> str:
    return Organisation.objects.get(pk=org_id).slug


def frame(session: Session, drawings: Iterable[Drawing], seq: int) -> str:
    """What a browser needs to bring the blocks up to event `seq`."""
    patches: list[dict[str, Any]] = []
    for drawing in drawings:
        if drawing.first.kind in UNDRAWN:
            continue
        patch = {"id": drawing.first.block}
        if drawing.drawn_chars and len(drawing.text) > MAX_REDRAWN_CHARS:
            patch["append"] = drawing.text[drawing.drawn_chars :]
        else:
            patch["html"] = draw(session, drawing)
        patches.append(patch)
    return json.dumps({"session": session.pk, "seq": seq, "patches": patches})


def fold(events: Iterable[Event]) -> list[Drawing]:
    """Events in order of `seq` become blocks in the order that they are read."""
    drawings: dict[str, Drawing] = {}
    for event in events:
        drawing = drawings.setdefault(event.block, Drawing(event, text=event.data.get("fence", "")))
        drawing.last = event
        if event.kind in STREAMED:
            drawing.text += event.data["text"]
    return sorted(drawings.values(), key=lambda drawing: (drawing.first.turn, drawing.first.seq))


def stored(session: Session) -> Any:
    """Up to the `last_seq` that was read with the session, however far it has gone on since."""
    return (
        session.events.filter(seq__lte=session.last_seq).exclude(kind__in=UNDRAWN).order_by("seq")
    )


def load(session: Session, names: Iterable[str]) -> list[Drawing]:
    # Asked for an order or a range of `seq`, SQLite would go through the whole transcript.
    found = session.events.filter(block__in=names).exclude(kind__in=UNDRAWN).order_by()
    return fold(sorted((e for e in found if e.seq <= session.last_seq), key=lambda e: e.seq))


def page(session: Session, before: int | None = None) -> tuple[list[SafeString], int | None]:
    """The last blocks that began before that event, and where the page before them ends."""
    earlier = Event.objects.filter(session=session, block=OuterRef("block"))
    first_seq = Subquery(earlier.order_by("seq").values("seq")[:1])
    end = min(before or 2**31, session.last_seq + 1)
    starts = session.events.filter(seq__lt=end, seq=first_seq).exclude(kind__in=UNDRAWN)
    found = list(starts.order_by("-seq").values_list("block", "seq")[: PAGE_BLOCKS + 1])
    drawings = load(session, [name for name, _ in found[:PAGE_BLOCKS]])
    older = found[PAGE_BLOCKS - 1][1] if len(found) > PAGE_BLOCKS else None
    return [draw(session, drawing) for drawing in drawings], older


def catch_up(session: Session, after: int) -> list[str] | None:
    """Frames for all that followed event `after`; None if loading the page again is less work."""
    # The block that was growing then may since have been closed, and so drawn anew.
    growing = stored(session).filter(seq__lte=after, kind__in=STREAMED).reverse()[:1]
    changed = stored(session).filter(seq__gt=after).order_by().values_list("block", flat=True)
    names = list(changed.distinct()[: PAGE_BLOCKS + 1])
    if len(names) > PAGE_BLOCKS:
        return None
    drawings = load(session, [*names, *(event.block for event in growing)])
    # One block a frame keeps each far below the socket's limit.
    return [*(frame(session, [d], after) for d in drawings), frame(session, [], session.last_seq)]
