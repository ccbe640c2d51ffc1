"""`.ai-harness/state.json`: how far a plan has come, and how it is being run."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from plans.engine.errors import ParseError
from plans.engine.folder import HARNESS, read_harness, write_harness
from plans.engine.groups import HITL_MODES, PROFILES, TESTING_MODES, Group
from plans.engine.handoff import Handoff
from plans.engine.markdown import decode
from plans.engine.models import Where

SCHEMA_VERSION = 1
FILE = "state.json"
KEYS = {
    "currentGroup": "current_group",
    "lastCompletedGroup": "last_completed_group",
    "hitlMode": "hitl_mode",
    "budgetProfile": "budget_profile",
    "testingMode": "testing_mode",
    "phaseAcceptanceGates": "phase_gates",
}
CHOICES = {"hitlMode": HITL_MODES, "budgetProfile": tuple(PROFILES), "testingMode": TESTING_MODES}


@dataclass(frozen=True)
class State:
    current_group: int = 1
    last_completed_group: int = 0
    hitl_mode: str = "hard"
    budget_profile: str = "conservative"
    testing_mode: str = "tests+gate"
    phase_gates: dict[str, dict[str, str]] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # Other keys are kept as they are.

    def data(self) -> dict[str, Any]:
        known = {key: getattr(self, name) for key, name in KEYS.items()}
        return {"schemaVersion": SCHEMA_VERSION} | known | self.extra

    def text(self) -> str:
        return json.dumps(self.data(), indent=2) + "\n"


def after_group(state: State, group: Group, handoff: Handoff, now: datetime | None = None) -> State:
    """A group that failed does not advance the plan.

    A phase is FAIL while a group of it fails, "pending" once a gate has passed but groups are left,
    and at its end PASS, or "no gate" if none was run.
    """
    gates = dict(state.phase_gates)
    status = handoff.acceptance
    if handoff.passed:
        gated = bool(handoff.gate) or gates.get(group.phase, {}).get("status") == "pending"
        status = ("PASS" if gated else status) if group.ends_phase else "pending" if gated else ""
    if status:
        timestamp = (now or datetime.now(UTC)).isoformat(timespec="seconds")
        gates[group.phase] = {"status": status, "timestamp": timestamp}
    else:
        gates.pop(group.phase, None)
    state = replace(state, phase_gates=gates)
    if not handoff.passed:
        return replace(state, current_group=min(state.current_group, group.number))
    done = max(state.last_completed_group, group.number)
    return replace(state, current_group=done + 1, last_completed_group=done)


def parse_state(content: bytes | str) -> State:
    file = f"{HARNESS}/{FILE}"
    text = decode(file, content)

    def refusal(key: str, wanted: str) -> ParseError:
        line = text.count("\n", 0, max(text.find(f'"{key}"'), 0)) + 1
        return ParseError(Where(file, line), f"{key} must be {wanted}.")

    data = load_json(file, text)
    if not isinstance(data, dict) or data.pop("schemaVersion", None) != SCHEMA_VERSION:
        raise refusal("schemaVersion", str(SCHEMA_VERSION))
    known = {key: value for key in KEYS if (value := data.pop(key, None)) is not None}
    for key, value in known.items():
        if key in CHOICES:
            if value not in CHOICES[key]:
                raise refusal(key, f"one of {', '.join(CHOICES[key])}")
        elif key == "phaseAcceptanceGates":
            if not isinstance(value, dict) or not all(isinstance(v, dict) for v in value.values()):
                raise refusal(key, "an object with a status and a timestamp for each phase")
        elif type(value) is not int or value < 0:
            raise refusal(key, "a whole number, 0 or more")
    # Another tool may write 0 or null when no group is under way.
    known["currentGroup"] = known.get("currentGroup") or known.get("lastCompletedGroup", 0) + 1
    return State(**{KEYS[key]: value for key, value in known.items()}, extra=data)


def load_json(file: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        where = Where(file, getattr(error, "lineno", 1))
        raise ParseError(where, f"This is not JSON: {getattr(error, 'msg', error)}.") from None


def read_state(folder: Path) -> State | None:
    content = read_harness(folder, FILE)
    return None if content is None else parse_state(content)


def write_state(folder: Path, state: State) -> None:
    write_harness(folder, {FILE: state.text()})
