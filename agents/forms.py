import json
import re
from collections.abc import Callable
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from agents.models import JOIN_POOL, SCRIPT_RUNTIME, Agent, Machine, Pool, Repository
from core.errors import Invalid
from core.pages import Form, TextField, done, text_area
from daemon import wire
from orgs.grants import Holders, label_of_group
from orgs.models import Group, Member

CODE = {"class": "mono", "spellcheck": "false", "autocomplete": "off"}


def optional(label: str, help_text: str = "", **attrs: str) -> forms.CharField:
    widget = forms.TextInput(attrs)
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def name_field(example: str) -> forms.CharField:
    attrs = {"autofocus": True, "placeholder": example, "autocomplete": "off"}
    return forms.CharField(widget=forms.TextInput(attrs))


class VariablesField(TextField):
    """One NAME=value a line, as in a .env file."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(f"{name}={quote(text)}" for name, text in value.items())

    def clean(self, value: Any) -> dict[str, str]:
        variables = {}
        for number, line in enumerate(self.to_python(value).lstrip("\ufeff").split("\n"), 1):
            name, equals, text = line.strip().removeprefix("export ").partition("=")
            if name.startswith("#") or not (name or equals):
                continue
            if not equals:
                raise forms.ValidationError(f"Line {number} has no “=”. Write NAME=value.")
            variables[name.strip()] = unquote(text.strip())
        return variables


def quote(text: str) -> str:
    is_plain = text.isprintable() and text == text.strip(" '\"")
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def unquote(text: str) -> str:
    if not re.fullmatch(r"""(["']).*\1""", text):
        return text
    try:
        return str(json.loads(text))
    except ValueError:
        return text[1:-1]


class LabelsField(forms.CharField):
    def __init__(self, help_text: str, label: str = "Labels") -> None:
        widget = forms.TextInput({"placeholder": "gpu, os=linux", **CODE})
        super().__init__(label=label, required=False, help_text=help_text, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(super().clean(value).replace(",", " ").split()))


class HoldersField(forms.MultipleChoiceField):
    """Groups and people in one picker. No group's name holds an @."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, member: Member, label: str, help_text: str = "") -> None:
        groups = Group.objects.visible_to(member).order_by("name").values_list("name", flat=True)
        people = Member.objects.visible_to(member).order_by("user__email")
        choices = [(name, label_of_group(name)) for name in groups]
        choices += people.values_list("user__email", "user__email")
        super().__init__(label=label, choices=choices, help_text=help_text, required=False)

    def prepare_value(self, value: Any) -> Any:
        return value.groups + value.people if isinstance(value, Holders) else value

    def clean(self, value: Any) -> Holders:
        chosen = super().clean(value)
        people = [name for name in chosen if "@" in name]
        return Holders(people=people, groups=[name for name in chosen if name not in people])


class AgentForm(Form):
    name = name_field("reviewer")
    description = optional("Description", placeholder="First pass on pull requests")
    icon = optional(
        "Icon in chats",
        "An emoji's name or an image's https URL, where the platform can show one.",
        placeholder=":owl:",
    )
    instructions = text_area(
        "Instructions", 5, "Its standing job. It also reads the repository's own instruction files."
    )
    machine = forms.ChoiceField()  # Or a pool.
    labels = LabelsField("Its sessions go only to machines that have them all.", "Labels it needs")
    runtime = forms.CharField()
    model = optional("Model", placeholder="The runtime's default")
    mode = optional(
        "Mode", "In other modes the runtime may act without asking.", placeholder="Ask first"
    )
    fallback_runtime = optional(
        "Fallback runtime", "Goes on from the stored transcript.", placeholder="None"
    )
    fallback_model = optional("Fallback model", placeholder="The runtime's default")
    quota_wait = forms.TypedChoiceField(
        label="With no fallback, or if that is used up too",
        choices=Agent.QuotaWait.choices,
        required=False,
        empty_value=Agent.QuotaWait.KNOWN.value,
    )
    command = text_area("Command", 8, "Run by sh, with the message on standard input.", **CODE)
    ask_first = forms.BooleanField(label="Ask for approval before each run", required=False)
    repository = forms.ModelChoiceField(
        Repository.objects.none(), required=False, empty_label="None: an empty scratch folder"
    )
    variables = VariablesField(
        required=False,
        widget=forms.Textarea({"rows": 3, "placeholder": "NAME=value", **CODE}),
        help_text="Whoever sees the agent can read these. Put keys on the Secrets tab.",
    )
    max_turns = forms.IntegerField(label="Turns at once", help_text="Further ones are queued.")
    trust_settings = forms.BooleanField(
        label="Use allow rules and hooks from the repository and the machine's HOME",
        help_text="They can then run commands that nobody is asked about.",
        required=False,
    )

    def __init__(
        self, request: HttpRequest, member: Member, agent: Agent | None, preset: dict[str, Any]
    ) -> None:
        stored = initial_values(agent)
        if request.headers.get("HX-Trigger-Name") == "fallback_runtime":
            preset = preset | {"fallback_model": ""}  # It belonged to the runtime chosen before.
        super().__init__(request, editing=stored if agent else None, initial=stored | preset)
        fields: dict[str, Any] = self.fields
        fields["repository"].queryset = offered(Repository.objects.managed_by(member), agent)
        machines = list(offered(Machine.objects.usable_by(member), agent))
        pools = list(offered(Pool.objects.usable_by(member), agent))
        self.hosts: dict[str, Machine | Pool] = {host.pk: host for host in machines + pools}
        fields["machine"].choices = [(machine.pk, machine.name) for machine in machines]
        if pools:
            fields["machine"].label = "Machine or pool"
            fields["machine"].choices += [("Pools", [(pool.pk, pool.name) for pool in pools])]
        first = next(iter(self.hosts.values()), None)
        self.chosen_machine = self.hosts.get(self.present("machine"), first)
        self.offer_runtimes(self.chosen_machine.runtimes() if self.chosen_machine else [])
        for name in ("machine", "runtime", "fallback_runtime"):
            url = reverse("runtime-fields", args=[member.org.slug])
            fields[name].widget.attrs |= {"hx-get": url + (f"?agent={agent.name}" if agent else "")}

    def clean(self) -> None:
        super().clean()
        if host := self.hosts.get(self.cleaned_data.pop("machine", "")):
            self.cleaned_data[host.kind] = host
        if isinstance(host, Machine):
            self.cleaned_data["labels"] = []

    def offer_runtimes(self, runtimes: list[wire.RuntimeInfo]) -> None:
        """Pickers where the machine has reported the choices, plain fields where it has not."""
        best = min(runtimes, key=readiness, default=None)
        self.initial.setdefault("runtime", best.name if best else "")
        wanted = self.present("runtime")
        self.info = next((info for info in runtimes if info.name == wanted), None)
        self.is_script = wanted == SCRIPT_RUNTIME
        if runtimes:
            labels = [(i.name, i.title + UNREADY.get(i.state, "")) for i in runtimes]
            self.offer("runtime", labels)
            talking = [label for label in labels if label[0] != SCRIPT_RUNTIME]
            self.offer("fallback_runtime", [("", "None"), *talking])
        else:
            self.fields["runtime"].help_text = UNREPORTED
        fallback = next((i for i in runtimes if i.name == self.present("fallback_runtime")), None)
        for name, info, choices in (
            ("model", self.info, "models"),
            ("mode", self.info, "modes"),
            ("fallback_model", fallback, "models"),
        ):
            if listed := getattr(info, choices, None):
                default = self.fields[name].widget.attrs["placeholder"]
                self.offer(name, [("", default), *((c.id, c.name) for c in listed)])

    def present(self, name: str) -> Any:
        return (self.data if self.is_bound else self.initial).get(name)

    def offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        present = self.present(name)
        is_listed = not present or present in dict(choices)
        self.fields[name].widget = forms.Select(
            choices=choices if is_listed else [*choices, (present, present)]
        )


def offered(usable: Any, holder: object) -> Any:
    """With the one that an agent or a machine has already, whoever gave it that."""
    present = getattr(holder, f"{usable.model.__name__.lower()}_id", None)
    return usable.model.objects.filter(Q(pk__in=usable) | Q(pk=present)).order_by("created_at")


UNREPORTED = "None is reported there yet. Type a name, such as claude or codex."
UNREADY = {"missing": " (not installed)", "installing": " (installing)", "broken": " (broken)"}


def readiness(info: wire.RuntimeInfo) -> tuple[bool, ...]:
    return info.name == SCRIPT_RUNTIME, info.state != "ready", info.login == "signed_out"


def initial_values(agent: Agent | None) -> dict[str, Any]:
    if agent is None:
        return {"max_turns": Agent().max_turns, "ask_first": True}
    return vars(agent) | {"machine": agent.host.pk, "repository": agent.repository_id}


def pool_field(member: Member, machine: Machine | None = None) -> dict[str, forms.Field]:
    """Nothing, for someone who has no pool to choose."""
    pools = offered(Pool.objects.granting(member, JOIN_POOL), machine)
    if not pools.exists() or (machine and machine.enrolled_with_id):
        return {}
    why = "It then runs that pool's agents too, with its own logins and keys."
    why += " Drain it before you take it out, or their turns are cut off." if machine else ""
    return {
        "pool": forms.ModelChoiceField(pools, required=False, empty_label="None", help_text=why)
    }


class NewMachineForm(Form):
    name = name_field("build-01")


class MachineForm(Form):
    name = forms.CharField()
    max_turns = forms.IntegerField(
        label="Turns at once", help_text="For all its agents together. Further ones are queued."
    )
    labels = LabelsField("In a pool, an agent can ask for machines that have these.")


class RepositoryForm(Form):
    url = forms.CharField(
        label="URL",
        widget=forms.TextInput({"placeholder": "https://example.com/team/api.git", **CODE}),
    )
    name = optional("Name", placeholder="From the URL")
    base_branch = optional("Base branch", placeholder="The repository's default")
    credential_kind = forms.ChoiceField(
        label="Credential",
        choices=Repository.Credential.choices,
        help_text="The daemon fetches and pushes with it. The agent never gets it.",
    )
    credential = text_area(
        "Token or private key", 3, "Stored encrypted, never shown again.", **CODE
    )
    username = optional("User name", "Sent with the token.", placeholder="x-access-token")
    author_name = optional("Commit as", placeholder="agentconsole")
    author_email = optional("Commit address", placeholder="agentconsole@localhost")
    setup_command = text_area(
        "Set-up command",
        3,
        "Runs once in each new worktree. Package caches are kept from one to the next.",
        placeholder="npm ci",
        **CODE,
    )


class SecretForm(Form):
    name = forms.CharField(widget=forms.TextInput({"placeholder": "ANTHROPIC_API_KEY", **CODE}))
    value = TextField(widget=forms.Textarea({"rows": 1, **CODE, "class": "mono concealed"}))

    def store(
        self, request: HttpRequest, update: Callable[[dict[str, Any]], object]
    ) -> HttpResponse | None:
        """Sets the secret in the form, or removes the one whose button was pressed."""

        def save(values: dict[str, Any]) -> HttpResponse:
            try:
                update({"secrets": {values["name"]: values["value"]}})
            except Invalid as refusal:
                raise Invalid(str(refusal), "name") from None
            return done(request, f"{values['name']} is stored.", request.path)

        if name := request.POST.get("remove"):
            update({"secrets": {name: None}})
            return done(request, f"{name} is removed.", request.path)
        return self.submit(save)
