"""The routes import what does the work only when they are called, to keep an idle server small."""

from datetime import datetime
from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from agentconsole.config.outcome import Outcome
from agents import agents
from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest

router = Router(tags=["Configuration"])


class ConfigurationFile(Body):
    text: str = Field(description="YAML.")


class ConfigurationToApply(ConfigurationFile):
    name: str = Field("The file", min_length=1, max_length=200, description="For errors.")
    dry_run: bool = False
    exact: bool = Field(False, description="Reset what the file leaves out of an entry it names.")
    environment: dict[str, str] | None = Field(
        None, description="For `{env: NAME}`. Without it, such secrets are only named."
    )


class AgentVersionOut(BaseModel):
    number: int
    author: str
    note: str
    created_at: datetime
    changed: list[str] = Field(description="The keys that differ from the version before.")


class AgentVersionInFull(AgentVersionOut):
    text: str = Field(description="As YAML.")
    diff: list[str] = Field(description="From the version before.")


def describe(reading: Any, shape: type[BaseModel]) -> dict[str, Any]:
    return {
        name: getattr(reading.version if hasattr(reading.version, name) else reading, name)
        for name in shape.model_fields
    }


@router.get("configuration", response=ConfigurationFile)
def export_configuration(request: ApiRequest) -> ConfigurationFile:
    """As much of it as you may see, and no secret's value."""
    from agentconsole.config import exporting

    return ConfigurationFile(text=exporting.export(request.auth))


@router.post("configuration", response=Outcome)
def apply_configuration(request: ApiRequest, body: ConfigurationToApply) -> Outcome:
    """All of it or nothing, with your own rights. A refusal names the line."""
    from agentconsole.config import applying

    return applying.apply(request.auth, **body.model_dump())


@router.get("agents/{name}/versions", response=Page[AgentVersionOut])
def list_agent_versions(
    request: ApiRequest, name: str, paging: Query[Paging]
) -> Page[AgentVersionOut]:
    from agentconsole.config import history

    rows = history.versions_of(request.auth, agents.access_agent(request.auth, name))
    page = paged(rows, paging, lambda version: version)
    readings = history.read(request.auth, page.items)
    items = [AgentVersionOut(**describe(each, AgentVersionOut)) for each in readings]
    return Page(items=items, next=page.next)


@router.get("agents/{name}/versions/{int:number}", response=AgentVersionInFull)
def get_agent_version(request: ApiRequest, name: str, number: int) -> AgentVersionInFull:
    """Places and agents that you cannot see are left out."""
    from agentconsole.config import history

    version = history.access_version(request.auth, agents.access_agent(request.auth, name), number)
    [reading] = history.read(request.auth, [version])
    return AgentVersionInFull(**describe(reading, AgentVersionInFull))


@router.post("agents/{name}/versions/{int:number}/roll-back", response={201: AgentVersionOut})
def roll_agent_back(request: ApiRequest, name: str, number: int) -> AgentVersionOut:
    """Makes a new version. The agent keeps its name and its secrets."""
    from agentconsole.config import history

    version = history.roll_back(request.auth, agents.access_agent(request.auth, name), number)
    return AgentVersionOut(**describe(history.read(request.auth, [version])[0], AgentVersionOut))
