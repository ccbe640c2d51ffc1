from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triggers.checks.models import Check, Recheck, Result

# Called once, in the transaction in which a result has passed or has failed for good.
settled: dict[str, Callable[["Result"], None]] = {}

# Called once for each `rechecks.begin`, with whether the value passed, and if not, why.
rechecked: dict[str, Callable[["Recheck", bool, str], None]] = {}

# Each names what demands a check, such as "the schedule nightly". It cannot then be deleted.
users: dict[str, Callable[["Check"], list[str]]] = {}
