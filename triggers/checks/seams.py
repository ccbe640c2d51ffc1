from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triggers.checks.models import Result

# Called once, in the transaction in which a result has passed or has failed for good.
settled: dict[str, Callable[["Result"], None]] = {}
