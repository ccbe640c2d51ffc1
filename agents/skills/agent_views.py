"""An agent's Skills tab."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents import agents
from agents.agents import access_managed
from agents.models import Agent
from agents.skills import bundled, enabling, forms, kits
from agents.skills.libraries import access_library, access_or_add_bundled
from agents.skills.models import Library
from core.errors import get_or_refuse
from core.pages import done, form_view, page, stay
from orgs.access import member_view
from orgs.models import Member


def tab_page(request: HttpRequest, member: Member, agent: Agent, **context: Any) -> HttpResponse:
    enabled = {row.library_id: row for row in agent.enabled_skills.all()}
    visible = set(Library.objects.visible_to(member).values_list("pk", flat=True))
    rows = [
        (library, enabled.get(library.pk), library.pk in visible)
        for library in enabling.choosable(member, agent).select_related("current")
    ]
    kit = kits.load(agent.skill_kit)
    context |= {"rows": rows, "table": kit.table, "clashes": enabling.clashes(agent)}
    context["offers_bundled"] = bundled.is_on_offer(member.org_id)
    return page(request, "skills/agent.html", agent=agent, manages=True, **context)


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return tab_page(request, member, access_managed(member, name))


@member_view
@form_view
def choose(request: HttpRequest, member: Member, name: str, library: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        enabling.enable(member, agent, chosen, **values)
        url = member.org.url("agent-skills", agent.name)
        return done(request, "Saved. It holds from the next turn.", url)

    agent, chosen = access_managed(member, name), access_library(member, library)
    form = forms.enabling_form(request, chosen, chosen.enabled.filter(agent=agent).first())
    return form.submit(save) or tab_page(request, member, agent, form=form, chosen=chosen)


@member_view
@require_POST
def enable_bundled(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agent = access_managed(member, name)
    enabling.enable(member, agent, access_or_add_bundled(member), [], every_skill=True)
    return stay(f"{agent.name} has the bundled skills from its next turn.")


@member_view
@require_POST
def enable(request: HttpRequest, member: Member, name: str, library: str) -> HttpResponse:
    agent, chosen = access_managed(member, name), access_library(member, library)
    enabling.enable(member, agent, chosen, [], every_skill=True)
    return stay(f"{agent.name} has every skill of {chosen.name} from its next turn.")


@member_view
@require_POST
def disable(request: HttpRequest, member: Member, name: str, library: str) -> HttpResponse:
    agent = agents.access_agent(member, name)
    chosen = get_or_refuse(enabling.choosable(member, agent), name=library)
    enabling.enable(member, agent, chosen, [], every_skill=False)
    return stay(f"{agent.name} no longer has the skills of {chosen.name}.")
