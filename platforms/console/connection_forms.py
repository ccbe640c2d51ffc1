from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, optional
from agents.models import Agent
from core.pages import Form
from orgs.models import Member
from platforms.console import overview
from platforms.contract import Traits
from platforms.models import Connection

Events = Connection.Events
AGENTS = {
    "default_agent": (
        "Default agent",
        "Answers members' direct messages, and joins a chat when a member first calls the bot.",
    ),
    "stranger_agent": (
        "Agent for strangers' direct messages",
        "Anyone who finds the bot can then give it work. Its editors read those conversations.",
    ),
}
WITHOUT_DIRECTS = {
    "default_agent": ("Default agent", "Joins a place when a member first calls the bot there.")
}


class ConnectionForm(Form):
    name = forms.CharField(help_text="Its places' names begin with it.")

    def __init__(
        self, request: HttpRequest, member: Member, traits: Traits, connection: Connection | None
    ) -> None:
        self.traits = traits
        ways = [
            (Events.SOCKET, f"{traits.socket_label}: needs no public address"),
            (Events.WEBHOOK, f"Webhook: {traits.title} calls this server"),
        ]
        ways = [way for way in ways if way[0] in traits.ways]
        fields: dict[str, forms.Field] = {
            "events": forms.ChoiceField(label="How events arrive", choices=ways)
        }
        names = Agent.objects.visible_to(member).as_choices()
        for name, (label, help_text) in (AGENTS if traits.has_directs else WITHOUT_DIRECTS).items():
            fields[name] = forms.ChoiceField(
                label=label, help_text=help_text, choices=[("", "None"), *names], required=False
            )
        stored = connection.secret_names if connection else []
        for credential in traits.credentials:
            hint = "Stored. Leave it empty to keep it." if credential.name in stored else ""
            attrs = CODE | {"placeholder": hint, "autocomplete": "new-password"}
            widget: forms.Widget = forms.PasswordInput(attrs, render_value=True)
            if credential.is_multiline:
                widget = forms.Textarea(attrs | {"rows": "4", "autocomplete": "off"})
            fields[credential.name] = forms.CharField(
                label=credential.label,
                help_text=credential.help,
                required=False,  # Which are needed depends on `events`.
                widget=widget,
            )
        if connection:
            agents = {name: overview.name_if_present(getattr(connection, name)) for name in AGENTS}
            super().__init__(request, editing=vars(connection) | agents, fields=fields)
        else:
            if services := [(url, label) for label, url in traits.services]:
                fields["service"] = forms.ChoiceField(choices=services, required=False)
            why = "For a self-hosted service or a proxy. It cannot be changed later."
            fields["base_url"] = optional("API address", why, placeholder=traits.base_url, **CODE)
            super().__init__(request, initial={"name": traits.name}, fields=fields)

    def credentials(self) -> list[tuple[forms.BoundField, str]]:
        return [(self[c.name], c.needed_for) for c in self.traits.credentials]

    def values(self) -> dict[str, Any]:
        """A credential for the way that was not chosen is hidden on the page, and is dropped."""
        values = dict(self.cleaned_data)
        if service := values.pop("service", ""):
            values["base_url"] = values["base_url"] or service
        typed = {c: values.pop(c.name) for c in self.traits.credentials}
        needed = (c for c in typed if c.needed_for in ("always", values["events"]))
        return values | {"credentials": {c.name: typed[c] for c in needed}}
