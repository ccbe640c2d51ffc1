"""What is said about an upgrade. The versions on both sides of one must agree on all of it."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from daemon.wire.values import Id, Inline, Label

# Below FILES_PATH: a package by its checksum, and the `Sighting` for an order by its id.
PACKAGES = "packages/"
SIGHTINGS = "upgrades/"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Order(BaseModel):
    """Part of `configure` for as long as the machine is drained for it. Leaving it out cancels."""

    id: Id
    build: Digest
    sha256: Digest  # Of the package.
    switch: bool = False  # Until then the daemon only prepares.
    start_seconds: float = Field(60, gt=0, allow_inf_nan=False)
    watch_seconds: float = Field(30, gt=0, allow_inf_nan=False)


class Progress(BaseModel):
    order: Id
    state: Literal[
        # From the version that is to be replaced.
        "preparing",
        "busy",
        "ready",
        "refused",
        "rolled_back",
        # From the new one: while it is on trial, and afterwards.
        "checking",
        "healthy",
        "unhealthy",
        "upgraded",
    ]
    detail: Inline = ""


class Code(BaseModel):
    """Part of `status`: what the daemon runs, and how replacing it stands."""

    build: Label = ""  # Empty from a daemon that knows nothing of upgrades.
    obstacle: Label = ""  # Why it takes none.
    progress: Progress | None = None


class Sighting(BaseModel):
    """What the server hears from a version on trial, for the one that supervises it."""

    is_wanted: bool = True
    connection: str = ""  # Empty unless that version is connected.
    heard_at: float = 0  # Its last heartbeat, by the server's clock.
    is_healthy: bool = False
    problem: str = ""
