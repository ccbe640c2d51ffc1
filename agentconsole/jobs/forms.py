from django import forms
from django.http import HttpRequest

from agentconsole.jobs.catalogue import Template
from agentconsole.jobs.inputs import Asking
from agents.forms import CODE, UNREPORTED
from core.errors import Invalid
from core.pages import Form
from orgs.models import Member
from triggers.schedules.forms import zone_choices

# For a picker: the hint that refreshes it, and the page and words for adding a choice.
SOURCES = {
    "repository": ("repository", "new-repository", "Add a repository"),
    "place": ("place", "connections", "Connect a chat"),
    "mcp_server": ("mcp", "mcp-servers", "Add an MCP server"),
    "group": ("members", "groups", "Add a group"),
}
MEMBERS_SOURCES = {"place": ("place", "new-room", "Add a room")}


class TemplateForm(Form):
    """`Asking` checks the answers, as it does for the API."""

    def __init__(self, request: HttpRequest, member: Member, template: Template) -> None:
        sent = request.POST if request.method == "POST" else request.GET
        given = {name: str(sent[name]) for name in template.inputs if name in sent}
        if request.headers.get("HX-Trigger-Name") == "machine":
            given.pop("runtime", None)  # It was one of the machine chosen before.
        self.asking = Asking(member, template, given)
        fields = {name: self.field_for(name, is_given=name in given) for name in template.inputs}
        super().__init__(request, fields=fields, initial=self.asking.values)
        self.fields["machine"].widget.attrs["hx-get"] = request.path
        if self.asking.options.get("runtime") is None:
            self.fields["runtime"].help_text = UNREPORTED

    def field_for(self, name: str, *, is_given: bool) -> forms.Field:
        wanted, options = self.asking.inputs[name], self.asking.options.get(name)
        widget: forms.Widget
        if options is not None:
            choices = [(value, option.label) for value, option in options.items()]
            if wanted.optional:
                choices.insert(0, ("", "None"))
            elif wanted.kind in SOURCES:
                choices.insert(0, ("", "Choose…" if options else "There is none yet"))
            widget = forms.Select(choices=choices)
        elif wanted.kind == "timezone":
            widget = forms.Select({"data-own-zone": not is_given}, zone_choices())
        elif wanted.kind == "time":
            widget = forms.TextInput({"type": "time"})
        else:
            widget = forms.TextInput(CODE if wanted.kind == "command" else {"autocomplete": "off"})
        label = wanted.label + (" (optional)" if wanted.optional else "")
        return forms.CharField(
            label=label, help_text=wanted.help, required=not wanted.optional, widget=widget
        )

    def clean(self) -> None:
        for name in self.fields.keys() - self.errors.keys():
            try:
                self.asking.answer(name)
            except Invalid as refusal:
                self.add_error(name, str(refusal))

    def own_fields(self) -> list[tuple[forms.BoundField, tuple[str, str, str] | None]]:
        own = self.asking.template.own_inputs
        sources = SOURCES | ({} if self.asking.member.is_admin else MEMBERS_SOURCES)
        return [(self[name], sources.get(wanted.kind)) for name, wanted in own.items()]
