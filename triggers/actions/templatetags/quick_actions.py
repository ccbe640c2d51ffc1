"""For the pages of other apps that hold a composer."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from django import template

from agents.models import Agent
from orgs.models import Member
from triggers.actions import actions
from triggers.actions.targets import Target

register = template.Library()


@register.inclusion_tag("actions/buttons.html")
def quick_actions(member: Member, agents: Agent | Iterable[Agent] = (), **where: Any) -> Any:
    """Those of these agents, or else of the target's, that the member may run there."""
    target, rows = Target(**where), actions.listed(member)
    if target.room:
        rows = rows.filter(agent__seats__place=target.room)
    else:
        rows = rows.filter(agent__in=[agents] if isinstance(agents, Agent) else agents)
    welcoming = {a for a in {row.agent for row in rows} if not target.obstacle(member, a)}
    return {
        "org": member.org.slug,
        "actions": [row for row in rows if row.agent in welcoming],
        "names_agents": target.room and len(welcoming) > 1,
        "query": urlencode(target.query),
    }
