from agentconsole.config.section import AGENTS, Part, Values
from orgs.models import Member, Organisation
from triggers.usage import budgets
from triggers.usage.api import Limits, OrganisationLimits
from triggers.usage.models import Terms


def show_organisation(member: Member, org: Organisation) -> Values:
    terms = Terms.objects.filter(org=org).first()
    rest = (
        {"timezone": terms.timezone, "exempt": budgets.exempt_names(member, terms)} if terms else {}
    )
    return OrganisationLimits(**budgets.limits(member, None), **rest).model_dump()


SECTIONS = [
    Part(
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
