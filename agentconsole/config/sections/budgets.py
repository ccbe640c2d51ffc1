from agentconsole.config.section import AGENTS, Part, Values
from agents.models import Agent
from orgs.models import Member, Organisation
from triggers.usage import budgets
from triggers.usage.api import Limits, OrganisationLimits
from triggers.usage.models import Terms


def show_organisation(member: Member, org: Organisation) -> Values:
    values = budgets.limits(member, None) | {"timezone": "UTC", "exempt": []}
    if terms := Terms.objects.filter(org=org).first():
        values |= {"timezone": terms.timezone, "exempt": budgets.exempt_names(member, terms)}
    return values


SECTIONS = [
    Part[Agent](
        of="agents",
        key="budgets",
        order=AGENTS + 70,
        shape=Limits,
        show=budgets.limits,
        save=lambda applying, agent, values: budgets.change_for_agent(
            applying.member, agent, values
        ),
    ),
    Part(
        of="",
        key="budgets",
        order=AGENTS + 71,
        shape=OrganisationLimits,
        show=show_organisation,
        save=lambda applying, org, values: budgets.change_for_organisation(applying.member, values),
    ),
]
