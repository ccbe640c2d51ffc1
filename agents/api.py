from datetime import datetime
from typing import Any, Literal

from django.db import transaction
from ninja import Query, Router
from pydantic import BaseModel, Field

from agents import agents, draining, machines, placement, pools, repositories
from agents.models import EDIT, Agent, Machine, Repository
from core.api import Body, Page, Paging, paged
from core.errors import Invalid, NotFound
from daemon import wire
from orgs import grants
from orgs.access import ApiRequest
from orgs.models import Member

router = Router()
SECRETS: Any = Field(
    default_factory=dict, description="Write-only. Others stay as they are; null removes one."
)


class Message(BaseModel):
    detail: str


class MachineChange(Body):
    name: str = ""
    pool: str | None = Field(None, description="For a new machine, a new name makes that pool.")
    labels: list[str] = Field([], description="Beside those of its pool.")
    max_turns: int = 4
    secrets: dict[str, str | None] = SECRETS


class NewMachine(MachineChange):
    name: str


class MachineOut(BaseModel):
    name: str
    online: bool
    runtimes: list[str] = Field(description="Those that are installed and ready.")
    runtime_details: list[wire.RuntimeInfo]
    isolation: wire.Isolation
    problems: list[str]
    version: str | None
    load: float
    max_turns: int
    secret_names: list[str]
    seen_at: datetime | None
    pool: str | None
    labels: list[str]
    draining: bool
    short_lived: bool = Field(description="Whether it enrolled with a pool token.")
    given_up: bool = Field(description="Whether its pool's sessions have been taken off it.")


class EnrolledMachine(MachineOut):
    token: str
    command: str


def show_machine(machine: Machine) -> MachineOut:
    report = machine.report
    return MachineOut(
        name=machine.name,
        online=machine.online and bool(report.runtimes),
        runtimes=[info.name for info in report.runtimes if info.state == "ready"],
        runtime_details=machine.runtimes(),
        isolation=report.isolation,
        problems=report.problems,
        version=machine.hello.get("version"),
        load=report.load,
        max_turns=machine.max_turns,
        secret_names=machine.secret_names,
        seen_at=machine.seen_at,
        pool=machine.pool.name if machine.pool else None,
        labels=machine.labels,
        draining=machine.draining,
        short_lived=bool(machine.enrolled_with_id),
        given_up=machine.is_given_up,
    )


def show_enrolled(machine: Machine, token: str) -> EnrolledMachine:
    command = machines.start_command(token)
    return EnrolledMachine(**dict(show_machine(machine)), token=token, command=command)


def with_hosts(member: Member, values: dict[str, Any]) -> dict[str, Any]:
    """With the rows in place of the names of a machine and a pool."""
    for key, access in (("machine", machines.access_machine), ("pool", pools.access_pool)):
        try:
            if key in values:
                values[key] = access(member, values[key]) if values[key] else None
        except NotFound as refusal:
            raise Invalid(str(refusal), key) from None
    return values


@router.get("machines", response=Page[MachineOut], tags=["Machines"])
def list_machines(request: ApiRequest, paging: Query[Paging]) -> Page[MachineOut]:
    return paged(
        Machine.objects.visible_to(request.auth).select_related("pool"), paging, show_machine
    )


@router.post("machines", response={201: EnrolledMachine}, tags=["Machines"])
def create_machine(request: ApiRequest, body: NewMachine) -> EnrolledMachine:
    values = body.given()
    with transaction.atomic():  # A refused machine leaves no new pool behind.
        values["pool"] = pools.find_or_create(request.auth, body.pool) if body.pool else None
        return show_enrolled(*machines.create_machine(request.auth, values))


@router.get("machines/{name}", response=MachineOut, tags=["Machines"])
def get_machine(request: ApiRequest, name: str) -> MachineOut:
    return show_machine(machines.access_machine(request.auth, name))


@router.patch("machines/{name}", response=MachineOut, tags=["Machines"])
def change_machine(request: ApiRequest, name: str, body: MachineChange) -> MachineOut:
    machine = machines.access_machine(request.auth, name)
    values = with_hosts(request.auth, body.given())
    return show_machine(machines.update_machine(request.auth, machine, values))


@router.delete("machines/{name}", response={204: None}, tags=["Machines"])
def remove_machine(request: ApiRequest, name: str) -> None:
    machines.remove_machine(request.auth, machines.access_machine(request.auth, name))


@router.post("machines/{name}/token", response=EnrolledMachine, tags=["Machines"])
def replace_machine_token(request: ApiRequest, name: str) -> EnrolledMachine:
    """Revokes the old token at once."""
    machine = machines.access_machine(request.auth, name)
    return show_enrolled(machine, machines.replace_token(request.auth, machine))


@router.post("machines/{name}/drain", response=MachineOut, tags=["Machines"])
def drain_machine(request: ApiRequest, name: str) -> MachineOut:
    """Its running turns finish, and no other starts on it."""
    machine = machines.access_machine(request.auth, name)
    draining.drain(request.auth, machine)
    return show_machine(machine)


@router.post("machines/{name}/resume", response=MachineOut, tags=["Machines"])
def resume_machine(request: ApiRequest, name: str) -> MachineOut:
    machine = machines.access_machine(request.auth, name)
    draining.resume(request.auth, machine)
    return show_machine(machine)


@router.post("machines/{name}/give-up", response=MachineOut, tags=["Machines"])
def give_up_machine(request: ApiRequest, name: str) -> MachineOut:
    """It is gone for good: its pool's sessions go on elsewhere, and it is fenced and drained."""
    machine = machines.access_machine(request.auth, name)
    draining.declare_gone(request.auth, machine)
    return show_machine(machine)


@router.post("machines/{name}/probe", response={204: None}, tags=["Machines"])
def probe_runtimes(request: ApiRequest, name: str) -> None:
    """Has the machine look again for runtimes, logins and models."""
    machines.probe_runtimes(request.auth, machines.access_machine(request.auth, name))


@router.post("machines/{name}/runtimes/{runtime}", response={204: None}, tags=["Machines"])
def install_runtime(request: ApiRequest, name: str, runtime: str) -> None:
    """Starts the installation; `runtime_details` shows how it stands."""
    machines.install_runtime(request.auth, machines.access_machine(request.auth, name), runtime)


class MachineAccess(grants.Holders):
    owner: str | None = Field(description="Null for the organisation's: admins then decide.")


class Hosted(Body):
    allowed: bool


@router.get("machines/{name}/access", response=MachineAccess, tags=["Machines"])
def get_machine_access(request: ApiRequest, name: str) -> MachineAccess:
    """Who, beside its owner, may put agents on it."""
    machine = machines.access_machine(request.auth, name)
    owner = machine.created_by.email if machine.created_by else None
    return MachineAccess(**dict(placement.allowed(machine)), owner=owner)


@router.put("machines/{name}/access", response=MachineAccess, tags=["Machines"])
def set_machine_access(request: ApiRequest, name: str, body: grants.Holders) -> MachineAccess:
    """Agents that were put on it by someone who is now left out stop running."""
    placement.allow(request.auth, machines.access_machine(request.auth, name), body)
    return get_machine_access(request, name)


@router.put("machines/{name}/agents/{agent}", response={204: None}, tags=["Machines"])
def allow_or_evict(request: ApiRequest, name: str, agent: str, body: Hosted) -> None:
    machine = machines.access_machine(request.auth, name)
    placement.set_evicted(request.auth, machine, agent, evicted=not body.allowed)


@router.delete("machines/{name}/owner", response={204: None}, tags=["Machines"])
def give_to_organisation(request: ApiRequest, name: str) -> None:
    """Admins then decide what runs on it, and it stays connected if you leave."""
    placement.give_to_organisation(request.auth, machines.access_machine(request.auth, name))


class RepositoryFields(Body):
    name: str = ""
    url: str = ""
    base_branch: str = ""
    author_name: str = ""
    author_email: str = ""
    credential_kind: Literal["machine", "token", "deploy_key", "github_app"] = "machine"
    username: str = ""
    setup_command: str = ""


class RepositoryChange(RepositoryFields):
    credential: str = Field("", description="Write-only: the token or the private key.")


class NewRepository(RepositoryChange):
    url: str


class RepositoryTest(Body):
    machine: str


def show_repository(repository: Repository) -> RepositoryFields:
    return RepositoryFields.model_validate(repository, from_attributes=True)


@router.get("repositories", response=Page[RepositoryFields], tags=["Repositories"])
def list_repositories(request: ApiRequest, paging: Query[Paging]) -> Page[RepositoryFields]:
    return paged(Repository.objects.visible_to(request.auth), paging, show_repository)


@router.post("repositories", response={201: RepositoryFields}, tags=["Repositories"])
def create_repository(request: ApiRequest, body: NewRepository) -> RepositoryFields:
    return show_repository(repositories.create_repository(request.auth, body.given()))


@router.get("repositories/{name}", response=RepositoryFields, tags=["Repositories"])
def get_repository(request: ApiRequest, name: str) -> RepositoryFields:
    return show_repository(repositories.access_repository(request.auth, name))


@router.patch("repositories/{name}", response=RepositoryFields, tags=["Repositories"])
def change_repository(request: ApiRequest, name: str, body: RepositoryChange) -> RepositoryFields:
    repository = repositories.access_repository(request.auth, name)
    return show_repository(repositories.update_repository(request.auth, repository, body.given()))


@router.delete("repositories/{name}", response={204: None}, tags=["Repositories"])
def remove_repository(request: ApiRequest, name: str) -> None:
    repositories.remove_repository(request.auth, repositories.access_repository(request.auth, name))


@router.post("repositories/{name}/test", response=Message, tags=["Repositories"])
def check_repository(request: ApiRequest, name: str, body: RepositoryTest) -> Message:
    """Answers 409 with Git's reason if the machine cannot read the repository."""
    repository = repositories.access_repository(request.auth, name)
    machine = machines.access_machine(request.auth, body.machine)
    return Message(detail=repositories.check_repository(request.auth, repository, machine))


class AgentFields(Body):
    name: str = ""
    description: str = ""
    icon: str = Field("", description="In chats: an emoji's :name:, or an image's https URL.")
    instructions: str = ""
    machine: str | None = Field(None, description="It runs on a machine or on a pool.")
    pool: str | None = None
    labels: list[str] = Field([], description="What a machine of its pool must have.")
    runtime: str = ""
    model: str = Field("", description="Empty for the runtime's default.")
    mode: str = Field("", description="Empty for the mode in which the runtime asks.")
    fallback_runtime: str = Field("", description="Takes a turn over when the quota is used up.")
    fallback_model: str = Field("", description="Empty for that runtime's default.")
    quota_wait: Literal["known", "always", "never"] = Field(
        "known", description="Whether a turn that no fallback can take waits for the quota."
    )
    repository: str | None = Field(None, description="A URL, or a registered repository's name.")
    variables: dict[str, str] = {}
    editors: list[str] = Field([], description="Those named in person; see also `access`.")
    command: str = Field("", description="What the script runtime runs.")
    ask_first: bool = Field(False, description="Whether the script runtime needs an approval.")
    trust_settings: bool = False
    max_turns: int = 4
    paused: bool = False


class AgentChange(AgentFields):
    secrets: dict[str, str | None] = SECRETS


class NewAgent(AgentChange):
    name: str
    runtime: str


class AgentOut(AgentFields):
    evicted: bool = Field(description="Whether its machine's owner has stopped it from running.")
    secret_names: list[str]


def show_agent(agent: Agent, given: Any = None) -> AgentOut:
    """A list looks up the grants of all its agents at once, and passes them as `given`."""
    given = grants.listed(Agent, [agent.pk]) if given is None else given
    return AgentOut.model_validate(
        {name: getattr(agent, name) for name in AgentOut.model_fields}
        | {
            "machine": agent.machine.name if agent.machine else None,
            "pool": agent.pool.name if agent.pool else None,
            "repository": agent.repository.url if agent.repository else None,
            "editors": given[agent.pk, EDIT].people,
        }
    )


def agent_values(member: Member, body: AgentChange) -> dict[str, Any]:
    values = with_hosts(member, body.given())
    if "repository" in values:
        given = (body.repository or "").strip()
        values["repository"] = repositories.find_or_add(member, given) if given else None
    return values


@router.get("agents", response=Page[AgentOut], tags=["Agents"])
def list_agents(request: ApiRequest, paging: Query[Paging]) -> Page[AgentOut]:
    rows = Agent.objects.visible_to(request.auth).select_related("machine", "pool", "repository")
    given = grants.listed(Agent, rows.values("pk"))
    return paged(rows, paging, lambda agent: show_agent(agent, given))


@router.post("agents", response={201: AgentOut}, tags=["Agents"])
def create_agent(request: ApiRequest, body: NewAgent) -> AgentOut:
    with transaction.atomic():  # A refused agent leaves no new repository behind.
        return show_agent(agents.create_agent(request.auth, agent_values(request.auth, body)))


@router.get("agents/{name}", response=AgentOut, tags=["Agents"])
def get_agent(request: ApiRequest, name: str) -> AgentOut:
    return show_agent(agents.access_agent(request.auth, name))


@router.patch("agents/{name}", response=AgentOut, tags=["Agents"])
def change_agent(request: ApiRequest, name: str, body: AgentChange) -> AgentOut:
    agent = agents.access_agent(request.auth, name)
    with transaction.atomic():
        values = agent_values(request.auth, body)
        return show_agent(agents.update_agent(request.auth, agent, values))


@router.delete("agents/{name}", response={204: None}, tags=["Agents"])
def remove_agent(request: ApiRequest, name: str) -> None:
    agents.remove_agent(request.auth, agents.access_agent(request.auth, name))
