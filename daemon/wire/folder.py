"""The daemon's data folder, as far as a server that starts a local daemon must know it."""

from pydantic import BaseModel

ENROLMENT_FILE = "enrolment.json"
# Held with flock for as long as the daemon runs; holds its process id.
LOCK_FILE = "daemon.lock"


class Enrolment(BaseModel):
    """Read again before every dial, so that a server may come back on another port."""

    server: str
    token: str
    # A local daemon leaves once it is idle and its server has been gone for ten minutes.
    local: bool = False
