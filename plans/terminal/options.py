"""What `run` was asked for."""

from dataclasses import dataclass, replace
from pathlib import Path

from plans.engine.state import State


@dataclass(frozen=True)
class Options:
    group: int | None
    # Without a flag, each stays as it was in the last run.
    hitl: str | None
    testing: str | None
    budget: str | None
    yes: bool
    timeout: int
    data: Path | None

    def applied_to(self, state: State) -> State:
        hitl, testing = self.hitl or state.hitl_mode, self.testing or state.testing_mode
        return replace(state, hitl_mode=hitl, testing_mode=testing)
