from agents import machines, pool_tokens, pools
from agents.pool_api import PoolGrants, change_grants


def fill(team, private, values):
    farm = pools.create_pool(team.owner, {"name": "farm"})
    change_grants(team.owner, farm, PoolGrants(add_machines={"people": [team.member.user.email]}))
    machines.create_machine(team.member, {"name": "lent", "pool": farm})
    pool_tokens.create_token(team.owner, farm, {"name": "cluster"})
    team.start(private, team.add_agent("farmer", pool=farm))
    pools.create_pool(team.member, {"name": "garden"})
    return {}
