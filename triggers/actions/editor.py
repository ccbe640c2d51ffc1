"""The form in which editors define a quick action. Each of its fields is a form of its own."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from agents.mcp.models import McpTool
from agents.models import Agent
from core.errors import Refusal
from core.pages import Form, number, text_area
from triggers.actions import actions, records
from triggers.actions.fields import KINDS, MAX_FIELDS, MAX_LINE_CHARS, Field

ARGUMENT = "argument-"


def line(label: str, help_text: str = "", **attrs: str) -> forms.CharField:
    widget = forms.TextInput({"maxlength": MAX_LINE_CHARS, "autocomplete": "off", **attrs})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def parts_of(kind: str) -> dict[str, forms.Field]:
    parts: dict[str, forms.Field] = {
        "label": line("Label"),
        "name": line("Name in the prompt", **{"class": "mono"}),
        "help": line("Hint"),
        "required": forms.BooleanField(label="Required", required=False),
    }
    if kind == "text":
        parts["multiline"] = forms.BooleanField(label="Several lines", required=False)
    elif kind == "choice":
        parts["options"] = text_area("Options", 3, "One on each line.")
    elif kind == "record":
        parts["list_key"] = line("The list is at", placeholder="The only list")
        parts["value_key"] = line("Identified by", placeholder="id")
        parts["title_key"] = line("Shown by", placeholder="name or title")
    return parts


def properties_of(tool: McpTool | None) -> dict[str, dict[str, Any]]:
    found = tool.input_schema.get("properties") if tool else None
    given = found.items() if isinstance(found, dict) else ()
    return {name: about if isinstance(about, dict) else {} for name, about in given}


def from_text(text: str, about: dict[str, Any]) -> Any:
    """A number, a truth value or a list, unless the tool wants text there."""
    kinds = str([about.get("type"), about.get("anyOf")])
    with suppress(ValueError, RecursionError):
        return text if "'string'" in kinds and "'array'" not in kinds else json.loads(text)
    return text


def as_text(value: Any, about: dict[str, Any]) -> str:
    is_plain = isinstance(value, str) and from_text(value, about) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def posted(request: HttpRequest, at: int, tools: dict[str, McpTool]) -> Field:
    prefix = f"field{at}-"
    sent = {
        k.removeprefix(prefix): v for k, v in request.POST.dict().items() if k.startswith(prefix)
    }
    kind = sent["kind"] if sent.get("kind") in KINDS else "text"
    values: dict[str, Any] = {
        name: name in sent if isinstance(part, forms.BooleanField) else sent.get(name, "").strip()
        for name, part in parts_of(kind).items()
    }
    if kind == "choice":
        values["options"] = values["options"].splitlines()
    elif kind == "record":
        values["server"], _, values["tool"] = sent.get("tool", "").partition("/")
        known = properties_of(tools.get(sent.get("tool", "")))
        is_same_tool = sent.get("tool") == sent.get("shown_tool")
        values["arguments"] = {
            name: from_text(text, known.get(name, {}))
            for key, text in sent.items()
            if is_same_tool and text and (name := key.removeprefix(ARGUMENT)) != key
        }
    return Field.model_validate(values | {"kind": kind})


class FieldForm(forms.Form):
    """Only draws a field. `posted` reads it back, and `actions.change` checks it."""

    def __init__(self, at: int, field: Field, tools: dict[str, McpTool]) -> None:
        self.at, self.kind, self.title = at, field.kind, KINDS[field.kind]
        self.problem, self.sample = "", ""
        self.source = f"{field.server}/{field.tool}" if field.tool else ""
        initial = field.model_dump() | {"options": "\n".join(field.options), "tool": self.source}
        super().__init__(prefix=f"field{at}", initial=initial)
        self.fields.update(parts_of(field.kind))
        if field.kind == "record":
            self.add_tool(field, tools)

    def add_tool(self, field: Field, tools: dict[str, McpTool]) -> None:
        choices = {"": "Choose…"} | {key: key.replace("/", " · ", 1) for key in tools}
        choices.setdefault(self.source, f"{field.server} · {field.tool} (no longer allowed)")
        about = "Those that only read, and that are set to Allow on the Tools tab."
        widget = forms.Select({"data-redraws": True})
        self.fields["tool"] = forms.ChoiceField(
            choices=list(choices.items()), required=False, help_text=about, widget=widget
        )
        known = properties_of(tools.get(self.source))
        for name in known | field.arguments:
            description = records.one_line(str(known.get(name, {}).get("description", "")))
            self.fields[ARGUMENT + name] = argument = line(name, description)
            del argument.widget.attrs["maxlength"]
            if name in field.arguments:
                argument.initial = as_text(field.arguments[name], known.get(name, {}))

    def arguments(self) -> list[forms.BoundField]:
        return [part for part in self if part.name.startswith(ARGUMENT)]


class ActionForm(Form):
    label = forms.CharField(max_length=60, help_text="What the button says.")
    name = forms.CharField(
        max_length=64, required=False, help_text="For the API. Empty takes it from the label."
    )
    prompt = text_area(
        "Prompt",
        6,
        "What the agent is asked. {{ name }} stands for a field's value. Fields that you do not "
        "name are added at the end.",
    )

    def __init__(self, request: HttpRequest, agent: Agent, stored: dict[str, Any]) -> None:
        names = [check.name for check in actions.checks_of(agent)]
        choices = {"": "None"} | {name: name for name in names}
        check = forms.ChoiceField(
            choices=list(choices.items()), required=False, help_text="What its result must pass."
        )
        # `fields` is never drawn. It makes the stamp notice someone else's change to them.
        super().__init__(
            request, editing=stored, fields={"check": check, "fields": forms.Field(required=False)}
        )
        self.agent = agent
        self.tools = {f"{t.server.name}/{t.name}": t for t in records.tools_of(agent)}
        self.rows = [Field.model_validate(field) for field in stored.get("fields", [])]
        self.notes: dict[int, tuple[str, str]] = {}
        if self.is_bound:
            count = min(number(request.POST.get("count")), MAX_FIELDS)
            self.rows = [posted(request, at, self.tools) for at in range(count)]

    def rearrange(self, order: str) -> None:
        """Does what a button other than Save asks for, and keeps all that was typed."""
        self.initial, self.is_bound = self.data.dict(), False  # type: ignore[attr-defined]
        self.stamp = self.data.get("stamp", self.stamp)
        verb, _, subject = order.partition(" ")
        rows, at = self.rows, number(subject)
        if verb == "add" and subject in KINDS and len(rows) < MAX_FIELDS:
            names = [subject, *(f"{subject}_{n}" for n in range(2, MAX_FIELDS + 2))]
            name = next(name for name in names if name not in {row.name for row in rows})
            rows.append(Field.model_validate({"name": name, "kind": subject}))
        elif at >= len(rows):
            return
        elif verb == "remove":
            del rows[at]
        elif verb == "raise" and at:
            rows.insert(at - 1, rows.pop(at))
        elif verb == "try":
            self.notes[at] = self.trial(rows[at])

    def trial(self, field: Field) -> tuple[str, str]:
        if not field.tool:
            return "Choose a tool first.", ""
        try:
            found = records.fetch(self.agent, field)
        except Refusal as refusal:
            return str(refusal), ""
        first = ", ".join(f"{title} ({value})" for value, title in list(found.items())[:3])
        return "", f"It lists {len(found):,}" + (f", starting with {first}." if found else ".")

    def submit_with_fields(
        self, save: Callable[[dict[str, Any]], HttpResponse]
    ) -> HttpResponse | None:
        """A refusal that concerns one of the fields lands in its card."""

        def attempt(values: dict[str, Any]) -> HttpResponse:
            try:
                return save(values | {"fields": [row.stored() for row in self.rows]})
            except Refusal as refusal:
                if (refusal.field or "").startswith("fields."):
                    self.notes[int((refusal.field or "").split(".")[1])] = str(refusal), ""
                raise

        return self.submit(attempt)

    def field_forms(self) -> list[FieldForm]:
        drawn = [FieldForm(at, row, self.tools) for at, row in enumerate(self.rows)]
        for at, note in self.notes.items():
            drawn[at].problem, drawn[at].sample = note
        return drawn
