"""What must be known of an upgrade after any crash: that it is on trial, or why it failed."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from daemon import files
from daemon.upgrades import versions
from daemon.wire.upgrades import Order

FILE = "upgrade.json"
# Set for a version on trial. Its supervisor holds the folder's lock.
TRIAL_VARIABLE = "AGENTCONSOLE_ON_TRIAL"


class Trial(BaseModel):
    order: Order
    # What worked before, and so must work afterwards.
    runtimes: list[str] = []
    sandboxed: bool = False
    starts: int = 0
    failure: str = ""  # Once it is rolled back.


def read(data: Path) -> Trial | None:
    try:
        return Trial.model_validate_json(files.read_file(data, FILE, 1 << 20) or b"")
    except ValidationError:
        return None


def write(data: Path, trial: Trial) -> None:
    versions.write_durably(data, FILE, trial.model_dump_json())
