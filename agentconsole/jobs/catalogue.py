"""The shipped templates: configuration files with a head that says what to ask for."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from core.api import Body
from core.errors import NotFound

FOLDER = Path(__file__).parent / "templates"
Picked = Literal["machine", "runtime", "repository", "place", "mcp_server", "group", "choice"]
Typed = Literal["name", "text", "command", "upstream", "time", "timezone"]


class Input(Body):
    kind: Picked | Typed
    label: str
    help: str = ""
    default: str = ""
    optional: bool = False
    choices: dict[str, str] = {}
    # These narrow what is offered: the first for a repository, the others for a place.
    github: bool = False
    platforms: list[str] = []
    kinds: list[str] = []


class Template(Body):
    key: str
    title: str
    summary: str
    icon: str
    order: int
    name: str
    own_inputs: dict[str, Input] = Field(alias="inputs")
    # These, and the document, still hold placeholders.
    may: list[Any]
    may_not: list[Any]
    afterwards: list[Any] = []
    document: dict[str, Any]

    @property
    def inputs(self) -> dict[str, Input]:
        """The machine comes before any runtime, whose choices depend on it."""
        return {
            "name": Input(kind="name", label="Name", default=self.name),
            "machine": Input(kind="machine", label="Machine"),
            "runtime": Input(kind="runtime", label="Runtime"),
            **self.own_inputs,
        }


@cache
def every_template() -> list[Template]:
    found = []
    for path in FOLDER.glob("[!_]*.yaml"):
        document = read(path)
        found.append(Template(**document.pop("template"), key=path.stem, document=document))
    return sorted(found, key=lambda template: template.order)


def access_template(key: str) -> Template:
    for template in every_template():
        if template.key == key:
            return template
    known = ", ".join(template.key for template in every_template())
    raise NotFound(f"There is no such template. There are: {known}.")


def read(path: Path) -> Any:
    import yaml

    text = path.read_text(encoding="utf-8")
    return with_includes(yaml.safe_load(text)) if path.suffix == ".yaml" else text


def with_includes(value: Any) -> Any:
    if isinstance(value, list):
        return spliced([with_includes(item) for item in value])
    if not isinstance(value, dict):
        return value
    if value.keys() == {"include"}:
        return read(FOLDER / value["include"])
    return {key: with_includes(item) for key, item in value.items()}


def spliced(items: list[Any]) -> list[Any]:
    """No section has a list of lists, so an inner one stands for its items."""
    return [one for item in items for one in (item if isinstance(item, list) else [item])]
