import re
import shlex
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest

from agents.forms import CODE, HoldersField, VariablesField, name_field, optional
from agents.mcp import servers
from agents.mcp.models import McpServer
from agents.models import Machine
from core.errors import Invalid
from core.pages import Form, TextField, text_area
from orgs.models import Member

VALUE_PREFIX = "value-"
FOR_HTTP = ("url", "oauth", "client_id", "client_secret", "scopes")
EXAMPLE = """{
  "mcpServers": {
    "grafana": {
      "command": "uvx",
      "args": ["mcp-grafana"],
      "env": { "GRAFANA_SERVICE_ACCOUNT_TOKEN": "${TOKEN}" }
    }
  }
}"""


class SecretsField(VariablesField):
    """Takes `Name: value` too, as headers are written."""

    def to_python(self, value: Any) -> str:
        return re.sub(r"(?m)^([ \t]*[\w-]+) *:", r"\1=", super().to_python(value))


class CommandField(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        try:
            # A command of several lines arrives in one, with the backslashes that ended them.
            return shlex.split(re.sub(r" \\(?=\s|-)", " ", super().clean(value)))
        except ValueError:
            raise forms.ValidationError("A quote is not closed.") from None


def concealed(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def machine_field(member: Member, current: str | None = None) -> forms.ModelChoiceField[Any]:
    offered = Machine.objects.filter(Q(pk__in=Machine.objects.usable_by(member)) | Q(pk=current))
    rows = offered.order_by("-is_local", "name")
    about = "A command runs there, in a sandbox of its own."
    if not rows:
        about = "A command needs a machine, and you may use none. Add your own, or ask an owner."
    none = None if rows else "None"
    return forms.ModelChoiceField(rows, required=False, empty_label=none, help_text=about)


class ServerForm(Form):
    name = name_field("grafana")
    description = optional("Description", "Agents read it.", placeholder="Production metrics")
    transport = forms.ChoiceField(
        label="Reached by",
        choices=[("http", "An address (streamable HTTP)"), ("stdio", "A command (stdio)")],
    )
    url = optional("Address", placeholder="https://example.com/mcp", **CODE)
    command = CommandField(
        required=False,
        widget=forms.TextInput({"placeholder": "uvx mcp-grafana", **CODE}),
        help_text="No shell reads it. ${NAME} stands for the secret of that name.",
    )
    secrets = SecretsField(
        label="Headers or variables",
        required=False,
        widget=forms.Textarea({"rows": 3, **CODE}),
        help_text="One a line, as “Authorization: Bearer …” or “TOKEN=…”. They are encrypted, "
        "never shown again, and never given to an agent.",
    )
    oauth = forms.BooleanField(label="Sign in with OAuth", required=False)
    client_id = optional("Client id", "Empty to register one automatically.", **CODE)
    client_secret = concealed("Client secret", "If that client has one. Empty keeps it.")
    scopes = optional("Scopes", "Empty for those that the server asks for.", **CODE)
    timeout_seconds = forms.IntegerField(label="Seconds that a call may take", initial=120)

    def __init__(self, request: HttpRequest, member: Member, server: McpServer | None) -> None:
        stored = server and vars(server) | {
            "command": server.command_line,
            "machine": server.machine_id,
            "transport": "stdio" if server.is_stdio else "http",
        }
        machine = machine_field(member, server.machine_id if server else None)
        super().__init__(request, editing=stored or None, fields={"machine": machine})
        self.server = server
        if server is None:
            del self.fields["timeout_seconds"]
        else:
            self.fields["name"].widget.attrs.pop("autofocus")

    def values(self) -> dict[str, Any]:
        """As the actions take them, with the other transport's fields emptied."""
        values = dict(self.cleaned_data)
        if values.pop("transport") == "http":
            needed, values = "url", values | {"machine": None, "command": "", "args": []}
        else:
            command, *arguments = values["command"] or [""]
            # A browser drops the line breaks from a field of one line.
            if self.server and self.data.get("command") == re.sub(
                "[\r\n]", "", self.server.command_line
            ):
                command, arguments = self.server.command, self.server.args
            needed, values = "command", values | {"command": command, "args": arguments}
            values |= dict.fromkeys(FOR_HTTP, "") | {"oauth": False}
        if not values[needed]:
            raise Invalid("This field is required.", needed)
        if values["client_id"] and not values["client_secret"]:
            del values["client_secret"]
        return values


class ImportForm(Form):
    config = text_area(
        "Configuration",
        12,
        "From Claude, Cursor, VS Code or a server's README. Headers and variables become secrets.",
        placeholder=EXAMPLE,
        autofocus="",
        **CODE,
    )

    def __init__(self, request: HttpRequest, member: Member) -> None:
        super().__init__(request, fields={"machine": machine_field(member)})
        posted = request.POST.dict().items()
        self.given = {
            name.removeprefix(VALUE_PREFIX): TextField().to_python(value)
            for name, value in posted
            if name.startswith(VALUE_PREFIX)
        }
        self.ask_for(dict.fromkeys(self.given, ""))

    def ask_for(self, placeholders: dict[str, str]) -> None:
        for name, about in placeholders.items():
            self.fields[VALUE_PREFIX + name] = concealed(f"${{{name}}}", about)


def access_form(request: HttpRequest, member: Member, server: McpServer) -> Form:
    fields = {
        "see": HoldersField(member, "Who may see it", "Its name and its tools."),
        "enable": HoldersField(
            member,
            "Who may enable it",
            "For agents that they edit, which then use its credentials.",
        ),
        "manage": HoldersField(member, "Who manages it", "They change, test and enable it."),
    }
    return Form(request, editing=dict(servers.access_of(server)), fields=fields)
