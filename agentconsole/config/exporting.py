"""An organisation's configuration, as much of it as a member may see."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from agentconsole.config import catalogue, secrets, writing
from agentconsole.config.checking import identity_of
from agentconsole.config.section import ListPart, Section, Values
from core.errors import Forbidden
from orgs.models import Member

HEADING = "# agentconsole configuration, for `agentconsole apply`. It holds no secret's value.\n"


def export(member: Member) -> str:
    found = document(member)
    return HEADING + ("".join(f"\n{writing.dump({key: found[key]})}" for key in found) or "{}\n")


def document(member: Member) -> Values:
    found = brief(catalogue.file_model(), shown_parts(member, "", member.org))
    for key, section in catalogue.lists().items():
        entries = [entry(member, section, row) for row in section.rows(member)]
        found[key] = sorted(entries, key=lambda each: identity_of(each, section.identity))
    for key, section in reversed(catalogue.lists().items()):  # Each names only earlier ones.
        if section.is_needed:
            named = set(texts_in([value for other, value in found.items() if other != key]))
            found[key] = [each for each in found[key] if section.is_needed(each, named)]
    return {key: value for key, value in found.items() if value}


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


def shown(member: Member, section: Section[Any], row: Any) -> Values:
    values = section.show(member, row)
    if "secrets" in values:
        values["secrets"] = sorted({*values["secrets"], *secrets.awaited(member.org, section, row)})
    return values


def shown_parts(member: Member, key: str, row: Any) -> Values:
    values = {}
    for part in catalogue.parts_of(key):
        with suppress(Forbidden):
            values[part.key] = part.show(member, row)
    return values


def entry(member: Member, section: Section[Any], row: Any) -> Values:
    values = shown(member, section, row) | shown_parts(member, section.key, row)
    return brief_entry(section, values)


def brief_entry(section: Section[Any], values: Values) -> Values:
    found = brief(catalogue.entry_model(section.key), values, section.defaults(values))
    if "secrets" in found:
        found["secrets"] = list(found["secrets"])
    for part in catalogue.parts_of(section.key):
        if isinstance(part, ListPart) and part.key in found:
            found[part.key] = [led_by(part.identity, item) for item in found[part.key]]
    return led_by(section.identity, found)


def led_by(keys: tuple[str, ...], values: Values) -> Values:
    return {key: values[key] for key in keys if key in values} | values


def brief(model: type[BaseModel], values: Values, defaults: Values | None = None) -> Values:
    """In the model's order, and without what is as it would be by default."""
    body, defaults = model.model_validate(values), defaults or {}
    short = body.model_dump(mode="json", exclude_defaults=True, exclude=set(defaults))
    short |= {key: values[key] for key in defaults if values[key] != defaults[key]}
    return {key: short[key] for key in model.model_fields if key in short}


def brief_part(model: type[BaseModel], key: str, value: Any) -> Values:
    """One key of an entry by itself, which is empty if it is as by default."""
    body = model.model_construct()
    model.__pydantic_validator__.validate_assignment(body, key, value)
    return body.model_dump(mode="json", include={key}, exclude_defaults=True)
