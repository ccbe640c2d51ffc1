"""Pools, without their tokens and short-lived machines, which are not configuration."""

from agentconsole.config.section import PEOPLE, Applying, Part, Section, Values, fields_of
from agents import pools
from agents.models import Pool
from agents.pool_api import NewPool, PoolGrants, change_grants, grants_on


def save(applying: Applying, pool: Pool | None, values: Values) -> Pool:
    if pool is None:
        return pools.create_pool(applying.member, values)
    return pools.update_pool(applying.member, pool, values)


SECTIONS = [
    Section(
        key="pools",
        noun="pool",
        order=PEOPLE + 44,
        entry=NewPool,
        rows=Pool.objects.visible_to,
        show=lambda member, pool: fields_of(pool, NewPool),
        save=save,
    ),
    Part(
        of="pools",
        key="access",
        order=PEOPLE + 46,
        shape=PoolGrants,
        show=lambda member, pool: PoolGrants(**grants_on(pool)).model_dump(),
        save=lambda applying, pool, values: change_grants(
            applying.member, pool, PoolGrants.model_validate(values)
        ),
    ),
]
