from django import template

from agents.models import Machine
from agents.upgrades.release import Installed
from orgs.models import Member

register = template.Library()


@register.filter
def installed(machine: Machine) -> Installed:
    return Installed(machine)


@register.filter
def obstacle_for(found: Installed, member: Member) -> str:
    return found.obstacle_for(member)
