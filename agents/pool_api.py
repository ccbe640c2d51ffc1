from datetime import datetime

from django.db import transaction
from ninja import Query, Router
from pydantic import AwareDatetime, BaseModel, Field

from agents import machines, placement, pool_load, pool_tokens, pools
from agents.api import Hosted, MachineOut, show_machine
from agents.models import Machine, Pool, PoolToken
from agents.pool_load import PoolLoad
from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.grants import Holders
from orgs.models import Member

router = Router(tags=["Pools"])


class PoolChange(Body):
    name: str = ""
    description: str = ""
    labels: list[str] = Field([], description="Each of its machines has these.")
    capacity: int | None = Field(None, description="Turns at once. Null for its machines' sum.")
    failover_seconds: int | None = Field(
        1800, description="After so long offline, a machine's sessions move. Null for never."
    )
    machine_max_turns: int = Field(4, description="For each new short-lived machine.")
    expiry_seconds: int = Field(300, description="After so long offline, one is removed.")


class NewPool(PoolChange):
    name: str


class PoolOut(PoolChange):
    load: PoolLoad


def show_pool(pool: Pool, load: PoolLoad | None = None) -> PoolOut:
    own = {name: getattr(pool, name) for name in PoolChange.model_fields}
    return PoolOut(**own, load=load or pool_load.of_pool(pool))


@router.get("pools", response=Page[PoolOut])
def list_pools(request: ApiRequest, paging: Query[Paging]) -> Page[PoolOut]:
    rows = Pool.objects.visible_to(request.auth)
    loads = pool_load.of_pools(list(rows))
    return paged(rows, paging, lambda pool: show_pool(pool, loads[pool.pk]))


@router.post("pools", response={201: PoolOut})
def create_pool(request: ApiRequest, body: NewPool) -> PoolOut:
    return show_pool(pools.create_pool(request.auth, body.given()))


@router.get("pools/{name}", response=PoolOut)
def get_pool(request: ApiRequest, name: str) -> PoolOut:
    return show_pool(pools.access_pool(request.auth, name))


@router.patch("pools/{name}", response=PoolOut)
def change_pool(request: ApiRequest, name: str, body: PoolChange) -> PoolOut:
    pool = pools.access_pool(request.auth, name)
    return show_pool(pools.update_pool(request.auth, pool, body.given()))


@router.delete("pools/{name}", response={204: None})
def remove_pool(request: ApiRequest, name: str) -> None:
    pools.remove_pool(request.auth, pools.access_pool(request.auth, name))


@router.get("pools/{name}/machines", response=Page[MachineOut])
def list_pool_machines(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[MachineOut]:
    rows = Machine.objects.visible_to(request.auth).select_related("pool")
    return paged(rows.filter(pool=pools.access_pool(request.auth, name)), paging, show_machine)


@router.delete("pools/{name}/machines/{machine}", response={204: None})
def take_machine_out(request: ApiRequest, name: str, machine: str) -> None:
    """The pool's sessions on it go on elsewhere. `PATCH machines/{name}` puts one in."""
    pools.take_out(request.auth, pools.access_pool(request.auth, name), machine)


class PoolGrants(Body):
    """Beside its owner. What is left out stays as it is."""

    run_agents: Holders = Holders()
    add_machines: Holders = Field(Holders(), description="Those are sent prompts and secrets.")


class PoolAccess(PoolGrants):
    owner: str | None = Field(description="Null for the organisation's: admins then decide.")


def grants_on(pool: Pool) -> dict[str, Holders]:
    return {"run_agents": placement.allowed(pool), "add_machines": pools.joiners(pool)}


@transaction.atomic
def change_grants(member: Member, pool: Pool, wanted: PoolGrants) -> None:
    placement.check_owns(member, pool)
    if "run_agents" in wanted.model_fields_set:
        placement.allow(member, pool, wanted.run_agents)
    if "add_machines" in wanted.model_fields_set:
        pools.allow_joining(member, pool, wanted.add_machines)


@router.get("pools/{name}/access", response=PoolAccess)
def get_pool_access(request: ApiRequest, name: str) -> PoolAccess:
    pool = pools.access_pool(request.auth, name)
    return PoolAccess(**grants_on(pool), owner=pool.created_by.email if pool.created_by else None)


@router.patch("pools/{name}/access", response=PoolAccess)
def change_pool_access(request: ApiRequest, name: str, body: PoolGrants) -> PoolAccess:
    """Whoever is now left out loses the agents, machines and tokens that they put there."""
    change_grants(request.auth, pools.access_pool(request.auth, name), body)
    return get_pool_access(request, name)


@router.put("pools/{name}/agents/{agent}", response={204: None})
def allow_or_evict_from_pool(request: ApiRequest, name: str, agent: str, body: Hosted) -> None:
    pool = pools.access_pool(request.auth, name)
    placement.set_evicted(request.auth, pool, agent, evicted=not body.allowed)


@router.delete("pools/{name}/owner", response={204: None})
def give_pool_to_organisation(request: ApiRequest, name: str) -> None:
    placement.give_to_organisation(request.auth, pools.access_pool(request.auth, name))


class NewPoolToken(Body):
    name: str
    labels: list[str] = Field([], description="For the machines that enrol with it.")
    expires_at: AwareDatetime | None = Field(None, description="After it, no new machine enrols.")


class PoolTokenOut(BaseModel):
    name: str
    labels: list[str]
    created_at: datetime
    expires_at: datetime | None
    used_at: datetime | None


class MadePoolToken(PoolTokenOut):
    token: str = Field(description="Shown only this once.")
    command: str


def show_token(token: PoolToken) -> PoolTokenOut:
    return PoolTokenOut.model_validate(token, from_attributes=True)


@router.get("pools/{name}/tokens", response=Page[PoolTokenOut])
def list_pool_tokens(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[PoolTokenOut]:
    """Your own, or all of them if you manage the pool."""
    pool = pools.access_pool(request.auth, name)
    return paged(pool_tokens.tokens_of(request.auth, pool), paging, show_token)


@router.post("pools/{name}/tokens", response={201: MadePoolToken})
def create_pool_token(request: ApiRequest, name: str, body: NewPoolToken) -> MadePoolToken:
    pool = pools.access_pool(request.auth, name)
    token, secret = pool_tokens.create_token(request.auth, pool, body.given())
    command = machines.start_command(secret)
    return MadePoolToken(**dict(show_token(token)), token=secret, command=command)


@router.delete("pools/{name}/tokens/{token}", response={204: None})
def revoke_pool_token(request: ApiRequest, name: str, token: str) -> None:
    """Also removes the machines that enrolled with it."""
    pool_tokens.revoke_token(request.auth, pools.access_pool(request.auth, name), token)
