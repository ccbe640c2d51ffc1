from datetime import datetime
from typing import Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.models import Member
from platforms import catalogue, chats, connections
from platforms.console import linking, overview
from platforms.contract import Check, Credential, Traits
from platforms.models import Connection

router = Router(tags=["Connections"])


class PlatformChange(Body):
    visibility_follows: bool = Field(
        description="If false, the whole organisation reads the new sessions of its group chats."
    )


class PlatformOut(PlatformChange):
    name: str
    title: str
    credentials: list[Credential]
    ways: list[str] = Field(description="What a connection's `events` may be.")
    steps: list[str] = Field(description="How to set it up, in Markdown.")


def show_platform(member: Member, traits: Traits, unfollowed: set[str]) -> PlatformOut:
    own = {name: getattr(traits, name) for name in ("name", "title", "credentials", "ways")}
    follows = traits.name not in unfollowed
    return PlatformOut(**own, steps=linking.steps(member, traits), visibility_follows=follows)


@router.get("platforms", response=Page[PlatformOut])
def list_platforms(request: ApiRequest) -> Page[PlatformOut]:
    unfollowed = overview.unfollowed(request.auth)
    known = catalogue.platforms().values()
    return Page(items=[show_platform(request.auth, traits, unfollowed) for traits in known])


@router.get("platforms/{name}", response=PlatformOut)
def get_platform(request: ApiRequest, name: str) -> PlatformOut:
    return show_platform(
        request.auth, overview.find_platform(name), overview.unfollowed(request.auth)
    )


@router.patch("platforms/{name}", response=PlatformOut)
def change_platform(request: ApiRequest, name: str, body: PlatformChange) -> PlatformOut:
    """Turning it off opens no past session, and no direct one."""
    traits = overview.find_platform(name)
    chats.set_following(request.auth, traits.name, follows=body.visibility_follows)
    return get_platform(request, name)


class ConnectionFields(Body):
    name: str = ""
    events: Literal["socket", "webhook"] = Field(
        "socket", description="Left out of a new one, `socket` if the credentials suffice for it."
    )
    default_agent: str | None = Field(None, description="Answers linked members' direct messages.")
    stranger_agent: str | None = Field(None, description="Answers everyone else's.")
    paused: bool = False


class ConnectionChange(ConnectionFields):
    credentials: dict[str, str] = Field({}, description="Write-only. Those left out stay.")


class NewConnection(ConnectionChange):
    platform: str
    name: str
    base_url: str | None = Field(None, description="For a self-hosted service. Never changed.")


class ConnectionOut(ConnectionFields):
    id: str
    platform: str
    base_url: str
    bot: str = Field(description="Its name on the platform.")
    webhook_url: str
    health: Connection.Health
    problem: str
    last_event_at: datetime | None
    checks: list[Check] = Field(description="Those of the last test.")
    checked_at: datetime | None
    credential_names: list[str]


def show_connection(connection: Connection) -> ConnectionOut:
    given: dict[str, object] = {
        "bot": connection.bot_name,
        "credential_names": connection.secret_names,
    }
    for name in ("default_agent", "stranger_agent"):
        given[name] = overview.name_if_present(getattr(connection, name)) or None
    own = {name: getattr(connection, name) for name in ConnectionOut.model_fields.keys() - given}
    return ConnectionOut(**given, **own)


@router.get("connections", response=Page[ConnectionOut])
def list_connections(request: ApiRequest, paging: Query[Paging]) -> Page[ConnectionOut]:
    return paged(overview.managed(request.auth), paging, show_connection)


@router.post("connections", response={201: ConnectionOut})
def create_connection(request: ApiRequest, body: NewConnection) -> ConnectionOut:
    """The platform is asked whose the credentials are, and the set-up is tested."""
    return show_connection(connections.create_connection(request.auth, body.given()))


@router.get("connections/{name}", response=ConnectionOut)
def get_connection(request: ApiRequest, name: str) -> ConnectionOut:
    return show_connection(connections.access_connection(request.auth, name))


@router.patch("connections/{name}", response=ConnectionOut)
def change_connection(request: ApiRequest, name: str, body: ConnectionChange) -> ConnectionOut:
    connection = connections.access_connection(request.auth, name)
    return show_connection(connections.update_connection(request.auth, connection, body.given()))


@router.delete("connections/{name}", response={204: None})
def remove_connection(request: ApiRequest, name: str) -> None:
    """With its credentials and linked accounts. Sessions of its private chats become unreadable."""
    connections.remove_connection(request.auth, connections.access_connection(request.auth, name))


@router.post("connections/{name}/test", response=ConnectionOut)
def check_connection(request: ApiRequest, name: str) -> ConnectionOut:
    connection = connections.access_connection(request.auth, name)
    return show_connection(connections.test_connection(request.auth, connection))


@router.get("connections/{name}/failures", response=Page[overview.Failure])
def list_failures(
    request: ApiRequest,
    name: str,
    paging: Query[Paging],
    of: Literal["posts", "events"] = "posts",
) -> Page[overview.Failure]:
    """What could not be posted, or else what came in and could not be handled. Never its text."""
    posts, events = overview.failures(connections.access_connection(request.auth, name))
    return paged(posts if of == "posts" else events, paging, overview.show_failure)


class Retried(BaseModel):
    retried: int


@router.post("connections/{name}/retry", response=Retried)
def retry(request: ApiRequest, name: str, post: int | None = None) -> Retried:
    """The failed post with that id, or else all failed posts and events."""
    connection = connections.access_connection(request.auth, name)
    return Retried(retried=connections.retry(request.auth, connection, post))
