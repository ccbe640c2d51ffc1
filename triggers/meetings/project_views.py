from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from core.pages import done, form_view, page
from orgs.access import member_view
from orgs.models import Member
from triggers import pages, triggers
from triggers.meetings import filing, forms, meetings, projects
from triggers.meetings.models import Project

CURL = """\
curl '{url}?title=Weekly+sync' \\
  -H 'Authorization: Bearer {secret}' \\
  --data-binary @meeting.vtt"""


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    labelled = triggers.with_place_labels(member, projects.listed(member).order_by("name"))
    rows = [(project, filing.obstacle(project), place) for project, place in labelled]
    context |= {"rows": rows, "may_add": triggers.may_add(member)}
    return page(request, "meetings/projects.html", **context)


def project_page(
    request: HttpRequest, member: Member, project: Project, secret: str = "", **context: Any
) -> HttpResponse:
    context |= {
        "obstacle": filing.obstacle(project),
        "place": triggers.place_label(member, project),
    }
    context |= {"curl": CURL.format(url=project.url, secret=secret or "SECRET"), "secret": secret}
    context["manages"] = project.is_managed_by(member)
    context["may_meet"] = meetings.may_add(member, project)
    response = page(request, "meetings/project.html", project=project, **context)
    return pages.showing(secret, response, project.path)


@member_view
@require_GET
def project_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        project = projects.create(member, values)
        return project_page(request, member, project, project.secret)

    triggers.check_may_add(member, "project")
    form = forms.NewProjectForm(request, fields=forms.project_pickers(member))
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def detail(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return project_page(request, member, projects.access(member, name))


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        saved = projects.change(member, projects.access(member, name), values)
        return done(request, "Saved.", saved.path)

    project = triggers.access_managed(member, Project, name)
    form = forms.ProjectForm(request, member, project)
    return form.submit(save) or project_page(request, member, project, form=form)


@member_view
@require_POST
def renew_secret(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    projects.renew_secret(member, project := projects.access(member, name))
    return project_page(request, member, project, project.secret)


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    projects.remove(member, projects.access(member, name))
    return done(request, f"Removed {name}.", member.org.url("projects"))
