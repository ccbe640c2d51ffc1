"""Which skills an agent has."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from agents import named
from agents.models import Agent
from agents.skills import checks, kits
from agents.skills.engine.catalogue import Skill, overlaps
from agents.skills.models import Enabled, Library
from core.errors import Invalid
from orgs import audit
from orgs.models import Member


def describe(row: Enabled | None) -> str | list[str]:
    return [] if row is None else "every skill" if row.every_skill else row.names


@transaction.atomic
def enable(
    member: Member, agent: Agent, library: Library, names: Sequence[str], *, every_skill: bool
) -> None:
    """With neither names nor `every_skill` it disables, which the library's editors may do too."""
    row = Enabled.objects.filter(agent=agent, library=library).first()
    before, is_wanted = describe(row), bool(names or every_skill)
    if is_wanted or not library.is_managed_by(member):
        named.check_manages(member, agent)
    # One that has gone may be back in the next version.
    known = {skill.name for skill in library.skills} | set(row.names if row else ())
    if (unknown := sorted(set(names) - known)) and not library.is_unread:
        raise Invalid(f"{library.name} has no working skill {unknown[0][:100]}.", "skills")
    if is_wanted:
        values = {"every_skill": every_skill, "names": [] if every_skill else sorted(set(names))}
        row, _ = Enabled.objects.update_or_create(agent=agent, library=library, defaults=values)
    elif row:
        row.delete()
    if (after := describe(row if is_wanted else None)) != before:
        change = {"library": library.name, "skills": {"from": before, "to": after}}
        audit.record(member, "agent.skills_changed", agent.name, **change)
        kits.refresh(agent)
        checks.audit(library)


def choosable(member: Member, agent: Agent) -> QuerySet[Library]:
    """With those that the agent has though the member cannot see them, to take them away."""
    found: QuerySet[Library] = Library.objects.visible_to(member)
    if agent.is_managed_by(member):
        found |= Library.objects.filter(pk__in=agent.enabled_skills.values("library"))
    return found.order_by("name")


def clashes(agent: Agent) -> list[str]:
    """What no single library's audit can find."""
    found, owners, skills = [], dict[str, str](), list[Skill]()
    within = set[str]()
    for library, chosen in kits.enabled_for(agent):
        within |= {finding["message"] for finding in library.findings}
        for skill in chosen:
            if owners.setdefault(skill.name, library.name) == library.name:
                skills.append(skill)
            else:
                first = owners[skill.name]
                found.append(f"{skill.name} of {library.name} is left out: {first} has that name.")
    if len(set(owners.values())) > 1:
        found += [problem.message for problem in overlaps(skills) if problem.message not in within]
    return found
