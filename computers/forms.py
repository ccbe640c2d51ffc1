from itertools import chain
from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, HoldersField, VariablesField, name_field, optional
from agents.models import Agent, Machine
from computers import computers
from computers.models import PASSWORD, Computer
from core.pages import Form, picker
from orgs.models import Member


def port_field() -> forms.IntegerField:
    where = "Of the VNC server on that machine. It need listen only on localhost."
    return forms.IntegerField(initial=5900, required=False, help_text=where)


def password_field(help_text: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(required=False, strip=False, widget=widget, help_text=help_text)


class NewComputerForm(Form):
    name = name_field("kiosk")
    machine = forms.ModelChoiceField(Machine.objects.none(), empty_label=None)
    kind = forms.ChoiceField(
        choices=[
            (Computer.Kind.VIRTUAL, "A virtual desktop, with a browser"),
            (Computer.Kind.EXISTING, "The machine's own desktop, through VNC"),
        ]
    )
    port = port_field()
    password = password_field("Encrypted, and never shown again.")

    def __init__(self, request: HttpRequest, member: Member) -> None:
        names = Agent.objects.visible_to(member).as_choices()
        super().__init__(request, fields={"agents": picker("Agents that may control it", names)})
        machine: Any = self.fields["machine"]
        machine.queryset = Machine.objects.usable_by(member).order_by("-is_local", "name")


class SettingsForm(Form):
    name = forms.CharField()
    description = optional("Description", "Agents read it.", placeholder="Signed in to billing")
    width = forms.IntegerField(help_text="A change of size restarts the desktop.")
    height = forms.IntegerField()
    start_page = optional("Start page", "Leave it empty to start without the browser.", **CODE)
    programs = VariablesField(
        required=False,
        widget=forms.Textarea({"rows": 3, "placeholder": "terminal=xterm", **CODE}),
        help_text="One name=command a line. Agents and people can launch these, and the browser.",
    )
    shared = forms.BooleanField(
        label="Shared: keep it as it is when its audience changes",
        help_text="Its logins, files and open pages then pass from one conversation to the next.",
        required=False,
    )
    port = port_field()
    password = password_field("Leave it empty to keep the one that is stored.")
    idle_seconds = forms.IntegerField(label="Seconds until an idle session loses control")
    screenshot_days = forms.IntegerField(label="Days that screenshots are kept")

    def __init__(self, request: HttpRequest, computer: Computer) -> None:
        super().__init__(request, editing=vars(computer))
        for kind, names in computers.ONLY_FOR.items():
            for name in names if kind != computer.kind else ():
                del self.fields[name]


def for_kind(kind: str, values: dict[str, Any]) -> dict[str, Any]:
    """Without the other kind's fields, and without a port or password that was left empty."""
    unused = {*chain(*computers.ONLY_FOR.values())} - {*computers.ONLY_FOR[Computer.Kind(kind)]}
    unused |= {name for name in ("port", PASSWORD) if values.get(name) in (None, "")}
    return {name: value for name, value in values.items() if name not in unused}


def access_form(request: HttpRequest, member: Member, computer: Computer) -> Form:
    agents = [(name, name) for name in sorted(computers.choosable_agents(member, computer))]
    first = "An editor of the agent approves each session's first input, unless its rules allow it."
    private = "While a private session has the screen, only those who can read that session."
    fields = {
        "agents": picker("Agents that may control it", agents, first),
        "look_only_agents": picker("Agents that may only look", agents),
        "watch": HoldersField(member, "Who may watch", private),
        "take_over": HoldersField(member, "Who may take over", "They may watch and stop it too."),
    }
    return Form(request, editing=computers.access_of(member, computer), fields=fields)
