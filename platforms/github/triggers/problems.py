"""What an editor should know of a trigger before its next event."""

from platforms.github.access import repositories
from platforms.github.triggers import runtimes, starting, triggers
from platforms.github.triggers.models import Event, RepositoryTrigger


def problems(trigger: RepositoryTrigger) -> list[str]:
    agent, found = trigger.agent, []
    if why := starting.obstacle(trigger):
        found.append(f"It cannot start: {why}.")
    if trigger.event != Event.UPSTREAM and not repositories.granted(agent, trigger.chat):
        found.append(f"{agent.name} has not been given this repository, so it gets no checkout.")
    is_open = trigger.chat.is_world_readable and "with_secrets" in triggers.SETTINGS[trigger.event]
    if is_open and not trigger.with_secrets and (key := runtimes.own_key(agent, agent.runtime)):
        found.append(
            f"It will fail on outsiders' work, which runs without the agent's {key}. Sign "
            f"{agent.runtime_title} in on {agent.host.name}, or give that machine a key."
        )
    if trigger.poll_problem:
        found.append(f"The last look at {trigger.upstream} failed. {trigger.poll_problem}")
    for runtime in dict.fromkeys(rule.runtime for rule in trigger.rules):
        if lacking := runtimes.lack(agent, runtime):
            found.append(f"A rule will fall back on {agent.runtime_title}: {lacking}.")
    return found
