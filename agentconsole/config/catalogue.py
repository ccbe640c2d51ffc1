"""Finds the sections, and builds from them the model that a whole file must fit."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import BaseModel, create_model

from agentconsole.config import sections
from agentconsole.config.section import AnyPart, ListPart, Section, Values
from core.api import Body


@cache
def everything() -> list[Section[Any] | AnyPart]:
    """In the order of applying. Loaded on first use, so an idle server pays nothing for it."""
    names = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    modules = [import_module(f"{sections.__name__}.{name}") for name in names]
    found = [each for module in modules for each in module.SECTIONS]
    return sorted(found, key=lambda each: (each.order, each.key))


def lists() -> dict[str, Section[Any]]:
    return {each.key: each for each in everything() if isinstance(each, Section)}


def parts_of(key: str) -> list[AnyPart]:
    return [each for each in everything() if not isinstance(each, Section) and each.of == key]


def is_body(shape: Any) -> bool:
    return isinstance(shape, type) and issubclass(shape, BaseModel)


def list_of(entry: Any) -> Any:
    return list[entry]


def part_fields(key: str) -> dict[str, Any]:
    return {
        part.key: (list_of(part.entry), [])
        if isinstance(part, ListPart)
        else (part.shape, part.shape() if is_body(part.shape) else part.default)
        for part in parts_of(key)
    }


def required(section: Section[Any]) -> list[str]:
    fields = section.entry.model_fields
    return [name for name in fields if fields[name].is_required() and name not in section.identity]


@cache
def entry_model(key: str) -> type[BaseModel]:
    """With its parts. Beyond its identity it requires nothing, since the entry may be there."""
    section = lists()[key]
    fields = section.entry.model_fields
    optional: Any = {name: (fields[name].rebuild_annotation(), None) for name in required(section)}
    return create_model(section.noun, __base__=section.entry, **optional, **part_fields(key))


@cache
def file_model() -> type[BaseModel]:
    fields: Any = {key: (list_of(entry_model(key)), []) for key in lists()}
    return create_model("File", __base__=Body, **part_fields(""), **fields)


def in_full(model: type[BaseModel], values: Values) -> Values:
    """In one spelling, so that what the file says and what is stored can be compared."""
    return model.model_validate(values).model_dump(mode="json", include=set(values))


def defaults_of(model: type[BaseModel]) -> Values:
    optional = {name for name, field in model.model_fields.items() if not field.is_required()}
    return model.model_construct().model_dump(mode="json", include=optional)
