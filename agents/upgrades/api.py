from datetime import datetime
from functools import partial

from ninja import Query, Router
from pydantic import BaseModel, Field

from agents.upgrades import release, upgrades
from agents.upgrades.models import Step, Upgrade
from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.models import Member

router = Router(tags=["Upgrades"])


class UpgradeChange(Body):
    at_once: int = Field(1, description="How many are under way once the first has passed.")
    drain_seconds: int = Field(1800, description="A machine that is busy for longer is skipped.")


class NewUpgrade(UpgradeChange):
    machines: list[str] | None = Field(
        None, description="In order. By default, all that are behind and that you can upgrade."
    )
    start_seconds: int = Field(60, description="For the new version to become healthy.")
    watch_seconds: int = Field(30, description="For which it must then stay so.")


class UpgradeStepOut(BaseModel):
    machine: str
    state: str = Field(description=", ".join(Step.State.values))
    previous: str
    reason: str
    output: str = Field(
        description="What a version that failed printed, if you manage the machine."
    )


class UpgradeOut(BaseModel):
    id: str
    state: str = Field(description=", ".join(Upgrade.State.values))
    reason: str
    version: str
    build: str
    sha256: str
    at_once: int
    drain_seconds: int
    start_seconds: int
    watch_seconds: int
    created_at: datetime
    ended_at: datetime | None
    started_by: str | None
    machines: list[UpgradeStepOut]


class InstalledOut(BaseModel):
    name: str
    version: str
    build: str
    standing: release.Standing
    obstacle: str = Field(description="Why you cannot upgrade it now.")
    refusal: str = Field(description="Why its daemon was turned away when it last dialled.")


class VersionsOut(BaseModel):
    version: str
    build: str
    requirements: list[str]
    machines: list[InstalledOut]


def show(member: Member, upgrade: Upgrade) -> UpgradeOut:
    machines = [
        UpgradeStepOut(
            machine=step.machine.name,
            state=step.state,
            previous=step.previous,
            reason=step.reason,
            output=step.output if step.machine.is_managed_by(member) else "",
        )
        for step in upgrade.steps.select_related("machine")
    ]
    started_by = upgrade.created_by.email if upgrade.created_by else None
    return UpgradeOut.model_validate(
        vars(upgrade) | {"machines": machines, "started_by": started_by}
    )


@router.get("daemon-versions", response=VersionsOut)
def get_daemon_versions(request: ApiRequest) -> VersionsOut:
    """The daemon that this server hands out, and what each machine runs."""
    machines = [
        InstalledOut(
            name=found.machine.name,
            version=found.version,
            build=found.build,
            standing=found.standing,
            obstacle=obstacle,
            refusal=found.refusal,
        )
        for found, obstacle in upgrades.survey(request.auth)
    ]
    manifest = release.manifest()
    return VersionsOut(
        version=manifest.version,
        build=release.build(),
        requirements=manifest.requirements,
        machines=machines,
    )


@router.get("upgrades", response=Page[UpgradeOut])
def list_upgrades(request: ApiRequest, paging: Query[Paging]) -> Page[UpgradeOut]:
    rows = Upgrade.objects.visible_to(request.auth).select_related("created_by")
    return paged(rows, paging, partial(show, request.auth))


@router.post("upgrades", response={201: UpgradeOut})
def start_upgrade(request: ApiRequest, body: NewUpgrade) -> UpgradeOut:
    return show(request.auth, upgrades.start(request.auth, body.given()))


@router.get("upgrades/{id}", response=UpgradeOut)
def get_upgrade(request: ApiRequest, id: str) -> UpgradeOut:
    return show(request.auth, upgrades.access_upgrade(request.auth, id))


@router.patch("upgrades/{id}", response=UpgradeOut)
def change_upgrade(request: ApiRequest, id: str, body: UpgradeChange) -> UpgradeOut:
    upgrade = upgrades.access_upgrade(request.auth, id)
    return show(request.auth, upgrades.change(request.auth, upgrade, body.given()))


@router.post("upgrades/{id}/cancel", response=UpgradeOut)
def cancel_upgrade(request: ApiRequest, id: str) -> UpgradeOut:
    """A machine in its health check goes back. Those that are upgraded stay so."""
    upgrade = upgrades.access_upgrade(request.auth, id)
    return show(request.auth, upgrades.cancel(request.auth, upgrade))


@router.delete("upgrades/{id}", response={204: None})
def delete_upgrade(request: ApiRequest, id: str) -> None:
    """Only the record of one that has ended."""
    upgrades.delete(request.auth, upgrades.access_upgrade(request.auth, id))
