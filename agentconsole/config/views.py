"""Settings → Configuration, and an agent's History tab. See `api.py` on the imports."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agentconsole.config import reading
from agents import agents
from agents.models import Agent
from core.errors import Refusal
from core.pages import Form, TextField, done, form_view, number, page
from daemon.wire import FileDiff
from orgs import secrets
from orgs.access import member_view
from orgs.models import Member

VERSIONS_A_PAGE = 50


class ApplyForm(Form):
    file = forms.FileField(
        label="Upload a file", required=False, widget=forms.FileInput({"accept": ".yaml,.yml"})
    )
    text = TextField(
        label="Or paste it",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 12, "class": "mono", "spellcheck": "false"}),
    )
    exact = forms.BooleanField(
        label="Reset what the file leaves out",
        required=False,
        help_text="In the entries that it names: settings, rules, seats, tools and skills.",
    )


def as_diff(title: str, lines: list[str]) -> FileDiff:
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    return FileDiff(path=title, patch="\n".join(lines), added=added, removed=removed)


def text_of(values: dict[str, Any]) -> tuple[str, str]:
    """With its name."""
    if not (upload := values["file"]):
        return values["text"], "The text"
    return reading.decode(upload.read(reading.MAX_BYTES + 1), upload.name), upload.name


def try_or_apply(request: HttpRequest, member: Member, form: ApplyForm) -> dict[str, Any]:
    """Only what was previewed is applied. Anything else is previewed."""
    from agentconsole.config import applying

    text, name = text_of(form.cleaned_data)
    exact = form.cleaned_data["exact"]
    form.data = {"text": text, "exact": exact}  # An upload goes on as text.
    stamp = secrets.digest(f"{exact} {text}")
    is_previewed = request.POST.get("previewed") == stamp
    outcome = applying.apply(member, text, name=name, exact=exact, dry_run=not is_previewed)
    if is_previewed:
        form.data = {}
    diffs = [as_diff(str(change), change.diff) for change in outcome.changes]
    return {"outcome": outcome, "diffs": diffs, "previewed": stamp}


@member_view
@form_view
def configuration(request: HttpRequest, member: Member) -> HttpResponse:
    form, result = ApplyForm(request, files=request.FILES or None), {}
    if form.is_valid():
        try:
            result = try_or_apply(request, member, form)
        except Refusal as refusal:
            form.add_error(None, str(refusal).split("\n"))
    return page(request, "config/configuration.html", form=form, **result)


@member_view
@require_GET
def download(request: HttpRequest, member: Member) -> HttpResponse:
    from agentconsole.config import exporting

    headers = {
        "Content-Disposition": f'attachment; filename="{member.org.slug}.yaml"',
        "Cache-Control": "no-store",
    }
    text = exporting.export(member)
    return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)


@member_view
@require_GET
def versions(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    from agentconsole.config import history

    agent = agents.access_agent(member, name)
    rows = history.versions_of(member, agent)
    if before := number(request.GET.get("before")):
        rows = rows.filter(number__lt=before)
    readings = history.read(member, list(rows[:VERSIONS_A_PAGE]))
    context = {"agent": agent, "manages": True, "readings": readings, "before": before}
    return page(request, "config/versions.html", **context)


@member_view
@require_GET
def version(request: HttpRequest, member: Member, name: str, number: int) -> HttpResponse:
    from agentconsole.config import history

    agent = agents.access_agent(member, name)
    found = history.access_version(member, agent, number)
    [read] = history.read(member, [found])
    return page(
        request,
        "config/version.html",
        agent=agent,
        manages=True,
        reading=read,
        made=as_diff("What this version changed", read.diff),
        undone=as_diff(
            "What rolling back would change", history.effect_of_rolling_back(member, found)
        ),
    )


@member_view
@require_POST
def roll_back(request: HttpRequest, member: Member, name: str, number: int) -> HttpResponse:
    from agentconsole.config import history

    history.roll_back(member, agents.access_agent(member, name), number)
    toast = f"Rolled back to version {number}."
    if Agent.objects.managed_by(member).filter(name=name).exists():
        return done(request, toast, member.org.url("agent-versions", name))
    return done(request, f"{toast} You no longer edit {name}.", member.org.url("agents"))
