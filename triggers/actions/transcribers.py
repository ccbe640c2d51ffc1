"""An admin's choice of the service that transcribes audio."""

from typing import Any

from django.db import transaction

from agents.named import MAX_VALUE_CHARS
from core import outbound
from core.errors import Invalid, check_fields
from orgs import audit, secrets
from orgs.access import check_admin
from orgs.models import Member
from triggers.actions.models import KEY, Transcriber

ROUTE = "/audio/transcriptions"
SETTINGS = ("url", "model", "language")


def of(org_id: int) -> Transcriber | None:
    return Transcriber.objects.filter(org=org_id).first()


def settings_of(service: Transcriber) -> dict[str, str]:
    return {name: getattr(service, name) for name in SETTINGS}


def access(member: Member) -> Transcriber | None:
    check_admin(member, "see or choose the transcription service, as recordings are sent to it")
    return of(member.org_id)


@transaction.atomic
def save(member: Member, values: dict[str, Any]) -> Transcriber:
    """With no `key` the stored one stays, and "" removes it. None is sent to a new address."""
    service = access(member) or Transcriber(org=member.org)
    new = {name: values[name].strip() for name in SETTINGS if name in values}
    new["url"] = checked_address(new.get("url", service.url))
    changes = audit.assign(service, new)
    check_fields(service)
    if values.get("key") is None:
        if service.key and "url" in changes:
            raise Invalid("Give the key again, since the address has changed.", "key")
    elif (key := values["key"].strip()) != service.key:
        if not (key.isascii() and key.isprintable()) or " " in key or len(key) > MAX_VALUE_CHARS:
            raise Invalid("A key is one word of ASCII characters.", "key")
        service.sealed_secrets = secrets.seal({KEY: key} if key else {})
        changes["key"] = "set" if key else "removed"
    service.save()
    if changes:
        audit.record(member, "transcription.changed", member.org.slug, **changes)
    return service


def checked_address(url: str) -> str:
    try:
        outbound.split(url)
    except Invalid as refusal:
        raise Invalid(str(refusal), "url") from None
    if "?" in url or "#" in url:
        raise Invalid("Give the base address, with no ? or # in it.", "url")
    return url.rstrip("/").removesuffix(ROUTE)


@transaction.atomic
def remove(member: Member) -> None:
    if service := access(member):
        service.delete()
        audit.record(member, "transcription.removed", member.org.slug)
