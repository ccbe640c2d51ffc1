from agentconsole.config.section import AGENTS, TRIGGERS, Applying, Part, Section, Values, fields_of
from agentconsole.config.sections.schedules import whereabouts
from agents.models import Agent
from approvals.api import ProposalLimitsIO
from approvals.proposals import limits
from orgs.models import Member
from triggers.responsibilities import presets, responsibilities
from triggers.responsibilities.api import NewResponsibility
from triggers.responsibilities.models import Responsibility


def show(member: Member, row: Responsibility) -> Values:
    repository = row.repository and row.repository.name
    values = fields_of(
        row, NewResponsibility, repository=repository, preset=presets.name_of(row.prompt)
    )
    return whereabouts(member, row, values)


def save(applying: Applying, row: Responsibility | None, values: Values) -> Responsibility:
    if row is None:
        return responsibilities.create_responsibility(applying.member, values)
    values = dict(values)
    filled = presets.values_of(values.pop("preset", ""))
    left_to_it = {key: value for key, value in filled.items() if key not in applying.given}
    return responsibilities.save(applying.member, row, left_to_it | values)


def from_preset(values: Values) -> Values:
    return presets.values_of(values["preset"]) if values.get("preset") in presets.PRESETS else {}


def show_limits(member: Member, agent: Agent) -> Values:
    return fields_of(limits.access_limits(member, agent), ProposalLimitsIO)


SECTIONS = [
    Section(
        key="responsibilities",
        noun="responsibility",
        order=TRIGGERS,
        entry=NewResponsibility,
        rows=responsibilities.listed,
        show=show,
        save=save,
        defaults=from_preset,
    ),
    Part(
        of="agents",
        key="proposal_limits",
        order=AGENTS + 50,
        shape=ProposalLimitsIO,
        show=show_limits,
        save=lambda applying, agent, values: limits.change(applying.member, agent, values),
    ),
]
