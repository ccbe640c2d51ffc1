"""A file names secrets, and may say where their values are. It remembers those yet to be set."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from agentconsole.config.models import AwaitedSecrets
from agentconsole.config.section import Applying, Section
from core.api import Body
from core.errors import Invalid
from orgs.models import Organisation

MAX_NAMES, MAX_NAME_CHARS = 100, 128
NAME = re.compile(r"[^\s=:]+")
SUBSTITUTION = re.compile(r"\$\{[^{}]*\}|\$\{\{|\A\$[A-Z_][A-Z0-9_]*\Z")


class Source(Body):
    env: str = ""
    value: str = ""


def as_sources(given: Any) -> Any:
    """From a list of names, or from a mapping in which a bare text is the value."""
    given = {} if given is None else given
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not isinstance(given, dict):
        raise ValueError("Give a list of names, or a mapping such as `NAME: {env: VARIABLE}`")
    if len(given) > MAX_NAMES or not all(0 < len(name) <= MAX_NAME_CHARS for name in given):
        raise ValueError(f"Name up to {MAX_NAMES} secrets, in {MAX_NAME_CHARS} characters each")
    if not all(map(NAME.fullmatch, given)):  # `NAME=value` would be exported as a name.
        raise ValueError("A name is one word. To set a secret, write `NAME: {env: VARIABLE}`")
    if any(isinstance(source, str) and SUBSTITUTION.search(source) for source in given.values()):
        raise ValueError(
            "A variable is not filled in. Write `NAME: {env: VARIABLE}`, or for just this text "
            "`NAME: {value: TEXT}`"
        )
    return {
        name: source if isinstance(source, dict) else {} if source is None else {"value": source}
        for name, source in given.items()
    }


Secrets = Annotated[dict[str, Source], BeforeValidator(as_sources)]


def values_of(sources: dict[str, Any], environment: Mapping[str, str] | None) -> dict[str, str]:
    """A page has no environment to give, so there such a secret is only named."""
    values = {}
    for name, source in sources.items():
        variable = source.get("env")
        if variable and environment is not None and not environment.get(variable):
            cause = f"The environment variable {variable[:100]} is not set where apply runs."
            raise Invalid(cause, f"secrets.{name}")
        if value := (environment or {}).get(variable) if variable else source.get("value"):
            values[name] = value
    return values


def only(name: str, applying: Applying, values: dict[str, Any]) -> dict[str, Any]:
    """For what has one secret, which its action takes as a field."""
    given: dict[str, str] = values.pop("secrets", {})
    if {*given, *applying.awaited} - {name}:
        raise Invalid(f"Its one secret is named {name}.", "secrets")
    return values | given


def awaited(org: Organisation, section: Section[Any], row: Any) -> list[str]:
    found = AwaitedSecrets.objects.filter(org=org, section=section.key, holder=row.pk).first()
    return found.names if found else []


def note_awaited(org: Organisation, section: Section[Any], row: Any, names: set[str]) -> None:
    where = {"org": org, "section": section.key, "holder": row.pk}
    if names:
        AwaitedSecrets.objects.update_or_create({"names": sorted(names)}, **where)
    else:
        AwaitedSecrets.objects.filter(**where).delete()
