"""Where the layer that knows chat platforms plugs in, when its app loads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orgs.models import Member
from sessions.models import Conversation


@dataclass(frozen=True)
class Courier:
    """`send` and `redraw` take a kind of card and the id of its subject."""

    # Returns those who have no account to send it to. If a card fails later, its kind is told.
    send: Callable[[str, str, Sequence[Member], Conversation | None], list[Member]]
    redraw: Callable[[str, str], None]
    # Whether that platform's threads are issues, so that none is opened just to say something.
    is_tracker: Callable[[str], bool]


DM = "dm"
couriers: dict[str, Courier] = {}
