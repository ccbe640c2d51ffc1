from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from agents import machines, repositories
from agents.forms import RepositoryForm
from agents.machine_views import with_work
from agents.models import Agent, Machine, Repository
from core.errors import Conflict, Unavailable
from core.pages import done, filtered, form_view, page
from orgs.access import check_may_act, member_view
from orgs.models import Member


@member_view
@require_GET
def repository_list(request: HttpRequest, member: Member) -> HttpResponse:
    rows = filtered(request, Repository.objects.visible_to(member), "name", "url").order_by("name")
    visible = Q(agents__in=Agent.objects.visible_to(member))
    rows = rows.annotate(agent_count=Count("agents", filter=visible))
    return page(request, "agents/repositories.html", repositories=rows)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        name = repositories.create_repository(member, values).name
        return done(request, f"Added {name}. Test it now.", member.org.url("repository", name))

    check_may_act(member, "add a repository")
    form = RepositoryForm(request)
    return form.submit(save) or page(request, "agents/repository.html", form=form, manages=True)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        present = repositories.access_repository(member, name)
        values["name"] = values["name"] or name
        saved = repositories.update_repository(member, present, values)
        return done(request, "Saved.", member.org.url("repository", saved.name))

    repository = repositories.access_repository(member, name)
    form = RepositoryForm(request, editing=vars(repository))
    if repository.sealed_secrets:
        form.fields["credential"].widget.attrs["placeholder"] = "Stored. Leave empty to keep it."
    return form.submit(save) or page(
        request,
        "agents/repository.html",
        repository=repository,
        form=form,
        manages=repository.is_managed_by(member),
        agents=with_work(Agent.objects.visible_to(member).filter(repository=repository)),
        machines=Machine.objects.usable_by(member).order_by("created_at"),
    )


@member_view
@require_POST
def check(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    repository = repositories.access_repository(member, name)
    machine = machines.access_machine(member, request.POST.get("machine", ""))
    try:
        result = {
            "tone": "good",
            "text": repositories.check_repository(member, repository, machine),
        }
    except (Conflict, Unavailable) as failure:
        result = {"tone": "bad", "text": str(failure)}
    return render(request, "agents/test_result.html", result)


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    repositories.remove_repository(member, repositories.access_repository(member, name))
    return done(request, f"Removed {name}.", member.org.url("repositories"))
