from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header, urlencode
from django.views.decorators.http import require_GET

from agentconsole.jobs import catalogue, plans, using
from agentconsole.jobs.forms import TemplateForm
from agentconsole.jobs.inputs import Asking
from core.pages import form_view, from_script, page
from orgs.access import member_view
from orgs.models import Member
from triggers.webhooks import snippets, webhooks


def download(asking: Asking) -> HttpResponse:
    text = using.as_yaml(asking)
    saved_as = content_disposition_header(True, f"{asking.values['name']}.yaml") or ""
    headers = {"Content-Disposition": saved_as}
    return HttpResponse(text, content_type="application/yaml; charset=utf-8", headers=headers)


def senders_settings(member: Member, made: using.Made) -> list[tuple[Any, str]]:
    """Each secret, with what to paste into its sender if it is a webhook's."""
    hooks = {hook.url: hook for agent in made.agents for hook in webhooks.listed(member, agent)}
    return [
        (secret, snippets.for_senders(hook, secret.value)[hook.mapping])
        if (hook := hooks.get(secret.url))
        else (secret, "")
        for secret in made.secrets
    ]


@member_view
@form_view
def use(request: HttpRequest, member: Member, key: str) -> HttpResponse:
    def save(_: dict[str, Any]) -> HttpResponse:
        if "download" in request.POST:
            # htmx cannot save an answer as a file, so the browser is sent for it.
            url = f"{member.org.url('template-file', key)}?{urlencode(form.asking.values)}"
            return (
                HttpResponse(headers={"HX-Redirect": url})
                if from_script(request)
                else redirect(url)
            )
        made = using.use(form.asking)
        secrets = senders_settings(member, made)
        response = page(request, "jobs/made.html", job=template, made=made, secrets=secrets)
        response["HX-Push-Url"] = member.org.url("agent", made.agents[0])
        return response

    template = catalogue.access_template(key)
    using.check_may_begin(member)
    form = TemplateForm(request, member, template)
    return form.submit(save) or page(
        request, "jobs/form.html", job=template, form=form, plan=plans.plan(form.asking)
    )


@member_view
@require_GET
def file(request: HttpRequest, member: Member, key: str) -> HttpResponse:
    given = {name: str(request.GET[name]) for name in request.GET}
    return download(Asking(member, catalogue.access_template(key), given))
