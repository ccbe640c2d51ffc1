"""An agent's Quick actions tab, and the admins' Transcription tab."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents.agents import access_managed
from agents.mcp.forms import concealed
from agents.models import Agent
from core.pages import Form, done, form_view, page, stay
from orgs.access import member_view
from orgs.models import Member
from triggers.actions import actions, audio, transcribers
from triggers.actions.editor import ActionForm
from triggers.actions.fields import KINDS, MAX_FIELDS
from triggers.actions.models import Action


@member_view
@require_GET
def action_list(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agent, rows = access_managed(member, name), actions.listed(member, name)
    return page(request, "actions/list.html", agent=agent, manages=True, actions=rows)


@member_view
@form_view
def create(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return editor_page(request, member, access_managed(member, name), None)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    action = actions.access_managed(member, name)
    return editor_page(request, member, action.agent, action)


def editor_page(
    request: HttpRequest, member: Member, agent: Agent, action: Action | None
) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        if action:
            actions.change(member, action, values | {"name": values["name"] or action.name})
        else:
            actions.create(member, values | {"agent": agent.name})
        return done(request, "Saved.", member.org.url("agent-actions", agent.name))

    stored = actions.settings_of(action) if action else {}
    form = ActionForm(request, agent, stored)
    if order := request.POST.get("do"):
        form.rearrange(order)
    return form.submit_with_fields(save) or page(
        request,
        "actions/edit.html",
        agent=agent,
        manages=True,
        stored=stored,
        form=form,
        kinds=KINDS if len(form.rows) < MAX_FIELDS else {},
        can_transcribe=transcribers.of(member.org_id) is not None,
    )


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    actions.remove(member, action := actions.access(member, name))
    url = member.org.url("agent-actions", action.agent.name)
    return done(request, f"Deleted “{action.label}”.", url)


class TranscriberForm(Form):
    url = forms.CharField(
        label="Address",
        max_length=1000,
        help_text="What comes before /audio/transcriptions.",
        widget=forms.TextInput({"placeholder": "https://api.openai.com/v1"}),
    )
    model = forms.CharField(
        max_length=200,
        help_text="As the service names it.",
        widget=forms.TextInput({"placeholder": "whisper-1"}),
    )
    language = forms.CharField(
        required=False, help_text="A code such as en or zh. Empty lets the service tell."
    )
    key = concealed("Key", "It is encrypted, and never shown again. Empty keeps a stored one.")
    no_key = forms.BooleanField(label="Remove the stored key", required=False)


@member_view
@form_view
def transcription(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values["key"] = values["key"] or ("" if values.get("no_key") else None)
        transcribers.save(member, values)
        return done(request, "Saved.", request.path)

    service = transcribers.access(member)
    form = TranscriberForm(request, editing=transcribers.settings_of(service) if service else None)
    form.fields["key"].widget.render_value = False
    if not (service and service.key):
        del form.fields["no_key"]
    return form.submit(save) or page(
        request, "actions/transcription.html", form=form, service=service
    )


@member_view
@require_POST
def test_transcription(request: HttpRequest, member: Member) -> HttpResponse:
    return stay(audio.test(member))


@member_view
@require_POST
def remove_transcription(request: HttpRequest, member: Member) -> HttpResponse:
    transcribers.remove(member)
    return done(request, "Removed the service.", member.org.url("transcription"))
