from datetime import datetime

from ninja import Query, Router
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.models import Member
from platforms.github.triggers import log, triggers, upstream, waiting
from platforms.github.triggers.models import Entry, Event, RepositoryTrigger, RuntimeRule
from platforms.github.triggers.problems import problems
from sessions.models import Session

router = Router(tags=["GitHub triggers"])
PATTERNS = "Patterns with `*` and `?`. One that begins with `!` excludes."


class RepositoryTriggerChange(Body):
    agent: str = ""
    prompt: str = Field("", description="The instruction for the agent.")
    paused: bool = False
    branches: list[str] = Field([], description=PATTERNS)
    paths: list[str] = Field([], description=PATTERNS)
    labels: list[str] = Field([], description=PATTERNS)
    authors: list[str] = Field([], description=PATTERNS)
    tags: list[str] = Field([], description=PATTERNS)
    drafts: bool = False
    prereleases: bool = False
    runtime_rules: list[RuntimeRule] = Field([], description="The first that holds decides.")
    cross_review: bool = Field(True, description="Codex reviews Claude's work, and the reverse.")
    with_secrets: bool = Field(False, description="Also for what an outsider wrote.")
    place: str = Field("", description="Where answers about a release or a push are posted.")
    upstream: str = Field("", max_length=140, description="A public repository, as `owner/name`.")


class NewRepositoryTrigger(RepositoryTriggerChange):
    agent: str = Field(description="Which is enabled in the repository.")
    event: Event


class RepositoryTriggerOut(NewRepositoryTrigger):
    id: str
    problems: list[str]


class RepositoryEventOut(BaseModel):
    id: int
    what: str
    number: int | None
    head: str
    agent: str
    trigger: str | None
    outcome: Entry.Outcome
    reason: str
    session: str | None = Field(description="Only one that you may read.")
    created_at: datetime


class UpstreamLook(BaseModel):
    new_releases: int


def show(member: Member, trigger: RepositoryTrigger) -> RepositoryTriggerOut:
    values = {name: getattr(trigger, name) for name in NewRepositoryTrigger.model_fields}
    values |= {"agent": trigger.agent.name, "place": triggers.place_name(member, trigger)}
    return RepositoryTriggerOut(id=trigger.pk, problems=problems(trigger), **values)


def show_entry(member: Member, entry: Entry) -> RepositoryEventOut:
    plain = ("id", "what", "number", "head", "outcome", "reason", "created_at")
    readable = Session.objects.visible_to(member).filter(pk=entry.session_id or "")
    return RepositoryEventOut(
        agent=entry.agent_name,
        trigger=entry.trigger_id,
        session=entry.session_id if entry.session_id and readable.exists() else None,
        **{name: getattr(entry, name) for name in plain},
    )


def given(body: RepositoryTriggerChange) -> dict[str, object]:
    return body.model_dump(include=body.model_fields_set, mode="json")


@router.get("places/{int:place}/triggers", response=Page[RepositoryTriggerOut])
def list_repository_triggers(
    request: ApiRequest, place: int, paging: Query[Paging]
) -> Page[RepositoryTriggerOut]:
    rows = triggers.of(triggers.access_repository(request.auth, place))
    return paged(rows, paging, lambda trigger: show(request.auth, trigger))


@router.post("places/{int:place}/triggers", response={201: RepositoryTriggerOut})
def create_repository_trigger(
    request: ApiRequest, place: int, body: NewRepositoryTrigger
) -> RepositoryTriggerOut:
    new = RepositoryTrigger(chat=triggers.access_repository(request.auth, place))
    return show(request.auth, triggers.save(request.auth, new, given(body)))


@router.get("places/{int:place}/triggers/{id}", response=RepositoryTriggerOut)
def get_repository_trigger(request: ApiRequest, place: int, id: str) -> RepositoryTriggerOut:
    return show(request.auth, triggers.access(request.auth, place, id))


@router.patch("places/{int:place}/triggers/{id}", response=RepositoryTriggerOut)
def update_repository_trigger(
    request: ApiRequest, place: int, id: str, body: RepositoryTriggerChange
) -> RepositoryTriggerOut:
    trigger = triggers.access(request.auth, place, id)
    return show(request.auth, triggers.save(request.auth, trigger, given(body)))


@router.delete("places/{int:place}/triggers/{id}", response={204: None})
def remove_repository_trigger(request: ApiRequest, place: int, id: str) -> None:
    triggers.remove(request.auth, triggers.access(request.auth, place, id))


@router.post("places/{int:place}/triggers/{id}/look", response=UpstreamLook)
def look_upstream(request: ApiRequest, place: int, id: str) -> UpstreamLook:
    """Asks for upstream's releases now, and not within five minutes."""
    trigger = triggers.access(request.auth, place, id)
    return UpstreamLook(new_releases=upstream.look_now(request.auth, trigger))


@router.get("places/{int:place}/events", response=Page[RepositoryEventOut])
def list_repository_events(
    request: ApiRequest, place: int, paging: Query[Paging]
) -> Page[RepositoryEventOut]:
    """Why each did or did not start work. Only for those who read the repository."""
    entries = log.readable(request.auth, triggers.access_repository(request.auth, place))
    return paged(entries, paging, lambda entry: show_entry(request.auth, entry))


@router.post("places/{int:place}/events/{int:id}/allow", response=RepositoryEventOut)
def allow_repository_event(request: ApiRequest, place: int, id: int) -> RepositoryEventOut:
    """Starts the work that waits on an outsider's issue or commit."""
    chat = triggers.access_repository(request.auth, place)
    return show_entry(request.auth, waiting.allow_in_console(request.auth, chat, id))
