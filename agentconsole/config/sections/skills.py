"""Skill libraries, their evals and phrases, and the agents that have them."""

from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from agentconsole.config import skill_files
from agentconsole.config.section import (
    AGENTS,
    LAST,
    RESOURCES,
    Applying,
    ListPart,
    Part,
    Section,
    Values,
    fields_of,
    referring,
    without,
)
from agentconsole.config.sections.agents import EVERYONE, find_repository
from agentconsole.config.sections.people import Names, holders_of, names_of, whoever_applies
from agentconsole.config.skill_files import FileEntry
from agents import machines, named
from agents.models import Agent
from agents.skills import checks, enabling, libraries, schemas, tuning
from agents.skills.models import Enabled, Library
from core.errors import Invalid, get_or_refuse
from orgs.grants import Holders
from orgs.models import Member

LibraryEntry = without(
    schemas.NewLibrary,
    "token",
    "edit",
    see=(Holders, EVERYONE),
    skills=(list[schemas.NewSkill], []),
    files=(dict[str, FileEntry], {}),
)


class Tuning(schemas.SkillChange):
    skill: str


class Case(schemas.CaseIn):
    intent: Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]


class Given(schemas.Enabling):
    library: str


def show(member: Member, library: Library) -> Values:
    return fields_of(
        library,
        LibraryEntry,
        repository=library.repository.name if library.repository else "",
        machine=library.machine.name if library.machine else "",
        see=libraries.access_of(library)["see"].model_dump(),
        **skill_files.show(library),
    )


def save(applying: Applying, library: Library | None, values: Values) -> Library:
    member = applying.member
    content = {key: values.pop(key) for key in values.keys() & {"skills", "files"}}
    if values.get("machine"):
        with referring("machine", values["machine"]):
            machines.access_machine(member, values["machine"])
    if (repository := values.get("repository")) and not {":", "/"} & set(repository):
        find_repository(member, repository)
    if library is None:
        library = libraries.create_library(member, values)
    elif values.pop("kind", None):
        raise Invalid("A library's kind cannot change. Add another library.", "kind")
    else:
        libraries.update_library(member, library, values)
    if content:
        skill_files.save(applying, library)
    return library


def is_there(library: Library, skill: str) -> bool:
    """What is set for a skill that has gone could not be applied anywhere."""
    return library.is_unread or any(each.name == skill for each in library.skills)


def show_tuning(member: Member, library: Library) -> list[Values]:
    rows = [row for row in library.tunings.all() if row.phrases or row.priority]
    found = [fields_of(row, Tuning) for row in rows if is_there(library, row.skill)]
    return sorted(found, key=lambda each: each["skill"])


def tune(applying: Applying, library: Library, item: Values) -> None:
    with referring("skill", item["skill"]):
        tuning.tune(applying.member, library, item.pop("skill"), item)


def show_cases(member: Member, library: Library) -> list[Values]:
    cases = sorted(library.cases.values_list("intent", "expected"))
    return [
        {"intent": intent, "expected_skill": expected or None}
        for intent, expected in cases
        if not expected or is_there(library, expected)
    ]


def check_afterwards(applying: Applying, library: Library) -> None:
    applying.afterwards(("evals", library.pk), partial(checks.run_both, library))


def save_case(applying: Applying, library: Library, case: Values) -> None:
    checks.store_case(applying.member, library, case["intent"], case["expected_skill"] or "")
    check_afterwards(applying, library)


def remove_case(applying: Applying, library: Library, case: Values) -> None:
    checks.drop_case(applying.member, library, library.cases.get(intent=case["intent"]).pk)
    check_afterwards(applying, library)


def show_given(member: Member, agent: Agent) -> list[Values]:
    """In the order of enabling, which decides between two skills of one name."""
    named.check_manages(member, agent)
    rows = Enabled.objects.filter(agent=agent, library__removed_at=None)
    found = []
    for row in rows.select_related("library__current").order_by("pk"):
        names = [name for name in row.names if is_there(row.library, name)]
        if names or row.every_skill:
            found.append(
                {"library": row.library.name, "every_skill": row.every_skill, "skills": names}
            )
    return found


def give(applying: Applying, agent: Agent, item: Values) -> None:
    """Naming only the library gives all of it."""
    given = applying.given
    names = given.get("skills", [])
    every_skill = given.get("every_skill", "skills" not in given)
    library = library_of(applying.member, agent, item)
    enabling.enable(applying.member, agent, library, names, every_skill=every_skill)


def take_away(applying: Applying, agent: Agent, item: Values) -> None:
    library = library_of(applying.member, agent, item)
    enabling.enable(applying.member, agent, library, [], every_skill=False)


def library_of(member: Member, agent: Agent, item: Values) -> Library:
    with referring("library", item["library"]):
        return get_or_refuse(enabling.choosable(member, agent), name=item["library"])


SECTIONS = [
    Section(
        key="skill_libraries",
        noun="skill library",
        order=RESOURCES + 20,
        entry=LibraryEntry,
        rows=Library.objects.visible_to,
        show=show,
        save=save,
        defaults=lambda values: {"kind": "git" if values.get("repository") else "console"},
    ),
    ListPart(
        of="skill_libraries",
        key="tuning",
        order=RESOURCES + 21,
        entry=Tuning,
        identity=("skill",),
        show=show_tuning,
        save=tune,
        remove=lambda applying, row, item: tune(
            applying, row, item | {"phrases": [], "priority": 0}
        ),
    ),
    ListPart(
        of="skill_libraries",
        key="cases",
        order=RESOURCES + 22,
        entry=Case,
        identity=("intent",),
        show=show_cases,
        save=save_case,
        remove=remove_case,
    ),
    ListPart(
        of="agents",
        key="skills",
        order=AGENTS + 60,
        entry=Given,
        identity=("library",),
        show=show_given,
        save=give,
        remove=take_away,
    ),
    Part(
        of="skill_libraries",
        key="editors",
        order=LAST + 10,
        shape=Names,
        first=whoever_applies,
        show=lambda member, library: names_of(libraries.access_of(library)["edit"]),
        save=lambda applying, library, names: libraries.update_library(
            applying.member, library, {"edit": holders_of(names)}
        ),
    ),
]
