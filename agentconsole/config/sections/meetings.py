from agentconsole.config.section import TRIGGERS, Applying, NewSecret, Section, Values, fields_of
from agentconsole.config.sections.schedules import whereabouts
from orgs.models import Member
from triggers.meetings import projects
from triggers.meetings.api import NewProject
from triggers.meetings.models import Project


def show(member: Member, project: Project) -> Values:
    values = fields_of(project, NewProject, repository=project.repository.name)
    return whereabouts(member, project, values)


def save(applying: Applying, project: Project | None, values: Values) -> Project:
    if project:
        return projects.change(applying.member, project, values)
    project = projects.create(applying.member, values)
    what = f"The webhook of the meeting project {project.name}"
    applying.secrets.append(NewSecret(what=what, value=project.secret, url=project.url))
    return project


SECTIONS = [
    Section(
        key="meeting_projects",
        noun="meeting project",
        order=TRIGGERS,
        entry=NewProject,
        rows=projects.listed,
        show=show,
        save=save,
    )
]
