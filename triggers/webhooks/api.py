from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from core.errors import Invalid
from orgs.access import ApiRequest
from orgs.models import Member
from triggers import runs, triggers
from triggers.models import Run
from triggers.webhooks import deliveries, webhooks
from triggers.webhooks.deliveries import Entry
from triggers.webhooks.models import Delivery, Webhook
from triggers.webhooks.payloads import as_text

router = Router(tags=["Webhooks"])


class WebhookChange(Body):
    name: str = ""
    agent: str = ""
    place: str | None = Field(None, description="With none, only the agent's editors read along.")
    mapping: Literal["plain", "alertmanager", "grafana"] = Field(
        "plain", description="Fills the templates that you neither give nor have edited."
    )
    filter: str = Field("", description="Conditions, one a line, such as `status is firing`.")
    prompt: str = Field("", description="With `{{ path }}` placeholders, or none for all of it.")
    headline: str = Field("", description="A template. Posted in the place, and a session's title.")
    key: str = Field("", description="A template. Deliveries with one key share a conversation.")
    ends_when: str = Field("", description="Conditions for the last delivery of a key.")
    check: str | None = Field(None, description="One of the agent's, which each result must pass.")
    key_hours: int = Field(168, description="How long a key outlives its last delivery.")
    repeat_minutes: int = Field(0, description="For this long, a repeat with no id is a duplicate.")
    max_kb: int = 1024
    per_minute: int = 120
    paused: bool = False


class NewWebhook(WebhookChange):
    name: str
    agent: str


class WebhookOut(WebhookChange):
    url: str
    problem: str = Field(description="Why no delivery can start until someone changes something.")
    failures: int = Field(description="Runs that failed in a row.")


class WebhookWithSecret(WebhookOut):
    secret: str = Field(description="Shown only this once.")


class DeliveryOut(BaseModel):
    id: int
    created_at: datetime
    state: Delivery.Outcome
    reason: str
    count: int = Field(description="Refusals and duplicates in quick succession share an entry.")
    size: int
    replay_of: int | None
    run: Literal[*Run.State.values] | None  # type: ignore[valid-type]
    session: str | None = Field(description="If you may read it.")
    headline: str = Field(description="If you may read its place.")
    readable: bool = Field(description="Whether its payload is kept, and you may read it.")


class DeliveryInFull(DeliveryOut):
    payload: Any = Field(description="Null unless `readable`. Text is one string.")
    headers: dict[str, str]


class WebhookTest(Body):
    payload: Any = Field(None, description="JSON, or a body as a string.")
    headers: dict[str, str] = {}
    delivery: int | None = Field(None, description="An earlier one, instead of a payload.")


class WebhookReading(BaseModel):
    passes: bool
    unmet: str = Field(description="The line of the filter that keeps it out.")
    key: str
    ends_key: bool
    headline: str
    prompt: str


def describe(member: Member, webhook: Webhook) -> dict[str, Any]:
    values = {name: getattr(webhook, name) for name in (*WebhookChange.model_fields, "url")}
    values |= {"agent": webhook.agent.name, "place": triggers.place_name(member, webhook)}
    values["check"] = webhook.check_name
    return values | {"problem": runs.obstacle(webhook), "failures": webhook.failures}


def describe_entry(entry: Entry) -> dict[str, Any]:
    delivery, run = entry.delivery, entry.delivery.run
    return {name: getattr(delivery, name) for name in ("id", "created_at", "size", "replay_of")} | {
        "state": delivery.outcome,
        "reason": delivery.reason or (run.reason if run else ""),
        "count": delivery.tally or 1,
        "run": run and run.state,
        "session": entry.session,
        "headline": entry.headline,
        "readable": entry.is_readable,
    }


@router.get("webhooks", response=Page[WebhookOut])
def list_webhooks(request: ApiRequest, paging: Query[Paging], agent: str = "") -> Page[WebhookOut]:
    rows = webhooks.listed(request.auth, agent)
    return paged(rows, paging, lambda webhook: WebhookOut(**describe(request.auth, webhook)))


@router.post("webhooks", response={201: WebhookWithSecret})
def create_webhook(request: ApiRequest, body: NewWebhook) -> WebhookWithSecret:
    """A delivery is a POST to `url` with `Authorization: Bearer SECRET` or a signature."""
    webhook = webhooks.create(request.auth, body.given())
    return WebhookWithSecret(**describe(request.auth, webhook), secret=webhook.secret)


@router.get("webhooks/{name}", response=WebhookOut)
def get_webhook(request: ApiRequest, name: str) -> WebhookOut:
    return WebhookOut(**describe(request.auth, webhooks.access(request.auth, name)))


@router.patch("webhooks/{name}", response=WebhookOut)
def change_webhook(request: ApiRequest, name: str, body: WebhookChange) -> WebhookOut:
    webhook = webhooks.change(request.auth, webhooks.access(request.auth, name), body.given())
    return WebhookOut(**describe(request.auth, webhook))


@router.delete("webhooks/{name}", response={204: None})
def remove_webhook(request: ApiRequest, name: str) -> None:
    """With its deliveries. Its sessions stay."""
    webhooks.remove(request.auth, webhooks.access(request.auth, name))


@router.post("webhooks/{name}/secret", response=WebhookWithSecret)
def renew_webhook_secret(request: ApiRequest, name: str) -> WebhookWithSecret:
    """The old one stops working at once."""
    webhooks.renew_secret(request.auth, webhook := webhooks.access(request.auth, name))
    return WebhookWithSecret(**describe(request.auth, webhook), secret=webhook.secret)


@router.post("webhooks/{name}/test", response=WebhookReading)
def test_webhook(request: ApiRequest, name: str, body: WebhookTest) -> WebhookReading:
    """What a payload would give. It stores nothing and wakes nobody."""
    webhook = webhooks.access_managed(request.auth, name)
    if (body.payload is None) == (body.delivery is None):
        raise Invalid("Give either a payload or an earlier delivery.", "payload")
    if body.delivery is None:
        found = deliveries.try_text(request.auth, webhook, as_text(body.payload), body.headers)
    else:
        found = deliveries.try_earlier(request.auth, webhook, body.delivery)
    return WebhookReading(passes=not found.unmet, **vars(found))


@router.get("webhooks/{name}/deliveries", response=Page[DeliveryOut])
def list_deliveries(
    request: ApiRequest, name: str, paging: Query[Paging], state: Delivery.Outcome | None = None
) -> Page[DeliveryOut]:
    rows = deliveries.log(request.auth, webhooks.access(request.auth, name), state or "")
    return paged(rows, paging, lambda row: DeliveryOut(**describe_entry(deliveries.entry(row))))


@router.get("webhooks/{name}/deliveries/{int:id}", response=DeliveryInFull)
def get_delivery(request: ApiRequest, name: str, id: int) -> DeliveryInFull:
    entry = deliveries.access(request.auth, webhooks.access(request.auth, name), id)
    payload = deliveries.payload_of(entry) if entry.is_readable else None
    data, headers = (payload.data, payload.headers) if payload else (None, {})
    return DeliveryInFull(**describe_entry(entry), payload=data, headers=headers)


@router.post("webhooks/{name}/deliveries/{int:id}/replay", response={202: DeliveryOut})
def replay_delivery(request: ApiRequest, name: str, id: int) -> DeliveryOut:
    """As a new delivery, under the present settings. You must be able to read its payload."""
    webhook = webhooks.access(request.auth, name)
    again = deliveries.replay(request.auth, webhook, id)
    return DeliveryOut(**describe_entry(deliveries.access(request.auth, webhook, again.pk)))
