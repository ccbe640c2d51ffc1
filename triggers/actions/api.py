import pydantic
from ninja import File, Query, Router
from ninja.files import UploadedFile
from pydantic import BaseModel

from core.api import Body, Page, Paging, paged
from core.errors import NotFound
from orgs.access import ApiRequest
from orgs.models import Member
from sessions.api import Key
from triggers.actions import actions, audio, records, running, targets, transcribers
from triggers.actions.fields import SOURCE, Field
from triggers.actions.models import Action, Transcriber
from triggers.actions.targets import Target

router = Router(tags=["Quick actions"])


class QuickActionChange(Body):
    name: str = pydantic.Field("", description="By default it is made from the label.")
    label: str = ""
    prompt: str = ""
    check: str | None = pydantic.Field(None, description="One of the agent's, for its result.")
    fields: list[Field] = []


class NewQuickAction(QuickActionChange):
    agent: str
    label: str
    prompt: str


class QuickActionOut(NewQuickAction):
    id: str


class Where(Body):
    """With none of these, a new direct conversation."""

    session: str = ""
    room: str = ""
    thread: int = pydantic.Field(0, ge=0, lt=2**62)


class QuickActionRun(Where):
    values: dict[str, str] = pydantic.Field(
        {}, description="By field: an id from `POST files` for a file, the transcript for audio."
    )


class QuickActionStarted(BaseModel):
    session: str | None = pydantic.Field(description="Null if a gate kept it from the agent.")
    thread: int | None


class ToolRecord(BaseModel):
    value: str
    title: str


class ToolRecords(BaseModel):
    items: list[ToolRecord]
    count: int = pydantic.Field(description="How many match. Narrow `q` for those left out.")


class Transcribed(BaseModel):
    text: str


class TranscriptionSettings(Body):
    url: str = ""
    model: str = ""
    language: str = ""


class TranscriptionChange(TranscriptionSettings):
    key: str | None = pydantic.Field(None, description="Write-only. An empty one removes it.")


class TranscriptionOut(TranscriptionSettings):
    has_key: bool


class TranscriptionTried(BaseModel):
    detail: str


def show(member: Member, action: Action) -> QuickActionOut:
    """Only editors see the agent's tools, and so where a field's records come from."""
    hidden = () if action.is_managed_by(member) else SOURCE
    fields = [{k: v for k, v in field.items() if k not in hidden} for field in action.fields]
    return QuickActionOut(id=action.pk, **actions.settings_of(action) | {"fields": fields})


def offered(member: Member, name: str, where: Where) -> tuple[Action, Target]:
    return targets.offered(member, name, where.session, where.room, where.thread)


@router.get("quick-actions", response=Page[QuickActionOut])
def list_quick_actions(
    request: ApiRequest, paging: Query[Paging], agent: str = ""
) -> Page[QuickActionOut]:
    return paged(actions.listed(request.auth, agent), paging, lambda row: show(request.auth, row))


@router.post("quick-actions", response={201: QuickActionOut})
def create_quick_action(request: ApiRequest, body: NewQuickAction) -> QuickActionOut:
    return show(request.auth, actions.create(request.auth, body.given()))


@router.get("quick-actions/{name}", response=QuickActionOut)
def get_quick_action(request: ApiRequest, name: str) -> QuickActionOut:
    return show(request.auth, actions.access(request.auth, name))


@router.patch("quick-actions/{name}", response=QuickActionOut)
def change_quick_action(request: ApiRequest, name: str, body: QuickActionChange) -> QuickActionOut:
    action = actions.access(request.auth, name)
    return show(request.auth, actions.change(request.auth, action, body.given()))


@router.delete("quick-actions/{name}", response={204: None})
def remove_quick_action(request: ApiRequest, name: str) -> None:
    actions.remove(request.auth, actions.access(request.auth, name))


@router.post("quick-actions/{name}/runs", response={201: QuickActionStarted})
def run_quick_action(
    request: ApiRequest, name: str, body: QuickActionRun | None = None, key: Key = ""
) -> QuickActionStarted:
    body = body or QuickActionRun()
    action, target = offered(request.auth, name, body)
    message = running.run(request.auth, action, target, body.values, key)
    return QuickActionStarted(
        session=running.session_of(message, action) or None,
        thread=message.conversation_id if message.conversation.is_thread else None,
    )


@router.get("quick-actions/{name}/records/{field}", response=ToolRecords)
def list_records(
    request: ApiRequest, name: str, field: str, where: Query[Where], q: str = ""
) -> ToolRecords:
    action, _ = offered(request.auth, name, where)
    found, count = records.search(action.agent, actions.record_field(action, field), q)
    return ToolRecords(items=[ToolRecord(value=v, title=t) for v, t in found.items()], count=count)


@router.post("quick-actions/{name}/transcripts", response=Transcribed)
def transcribe_audio(
    request: ApiRequest, name: str, where: Query[Where], file: File[UploadedFile | None] = None
) -> Transcribed:
    """Nothing is stored or run. Pass the text on as the value of the audio field."""
    actions.check_takes_audio(offered(request.auth, name, where)[0])
    return Transcribed(text=audio.transcribe(request.auth, file))


def show_service(service: Transcriber) -> TranscriptionOut:
    return TranscriptionOut(has_key=bool(service.key), **transcribers.settings_of(service))


@router.get("transcription", response=TranscriptionOut)
def get_transcription(request: ApiRequest) -> TranscriptionOut:
    if not (service := transcribers.access(request.auth)):
        raise NotFound(audio.NOT_SET_UP)
    return show_service(service)


@router.patch("transcription", response=TranscriptionOut)
def change_transcription(request: ApiRequest, body: TranscriptionChange) -> TranscriptionOut:
    """Sets it up too, given `url` and `model`."""
    return show_service(transcribers.save(request.auth, body.given()))


@router.delete("transcription", response={204: None})
def remove_transcription(request: ApiRequest) -> None:
    transcribers.remove(request.auth)


@router.post("transcription/test", response=TranscriptionTried)
def test_transcription(request: ApiRequest) -> TranscriptionTried:
    return TranscriptionTried(detail=audio.test(request.auth))
