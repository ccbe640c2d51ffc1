from datetime import timedelta

from agents.models.agents import (
    EDIT,
    ICONS,
    SCRIPT_RUNTIME,
    SEE,
    USE,
    Agent,
    AgentQuerySet,
    Checkout,
    PlaceKind,
    check_icon,
    inside_the_organisation,
)
from agents.models.base import MAX_COMMAND, MAX_TEXT, Named, NamedQuerySet, Owned
from agents.models.grants import (
    AgentGroupGrant,
    AgentUserGrant,
    MachineGroupGrant,
    MachineUserGrant,
    PoolGroupGrant,
    PoolUserGrant,
)
from agents.models.hosts import (
    JOIN_POOL,
    LABEL,
    MAX_LABELS,
    RUN_AGENTS,
    USE_POOL,
    Host,
    HostQuerySet,
    Machine,
    Pool,
    PoolToken,
    check_labels,
    is_online,
    is_ready,
)
from agents.models.repositories import (
    PATH_PREFIXES,
    Repository,
    check_branch,
    check_git_url,
    check_one_line,
)
from daemon import wire

# How long a silent machine stays online. `hosts` reads it from here, where tests lengthen it.
PRESENCE = timedelta(seconds=4 * wire.HEARTBEAT_SECONDS)

__all__ = [
    "EDIT",
    "ICONS",
    "JOIN_POOL",
    "LABEL",
    "MAX_COMMAND",
    "MAX_LABELS",
    "MAX_TEXT",
    "PATH_PREFIXES",
    "PRESENCE",
    "RUN_AGENTS",
    "SCRIPT_RUNTIME",
    "SEE",
    "USE",
    "USE_POOL",
    "Agent",
    "AgentGroupGrant",
    "AgentQuerySet",
    "AgentUserGrant",
    "Checkout",
    "Host",
    "HostQuerySet",
    "Machine",
    "MachineGroupGrant",
    "MachineUserGrant",
    "Named",
    "NamedQuerySet",
    "Owned",
    "PlaceKind",
    "Pool",
    "PoolGroupGrant",
    "PoolToken",
    "PoolUserGrant",
    "Repository",
    "check_branch",
    "check_git_url",
    "check_icon",
    "check_labels",
    "check_one_line",
    "inside_the_organisation",
    "is_online",
    "is_ready",
]
